"""The parts that are built for a large genome or cohort, against plain versions of them."""

import pickle
import types

import numpy as np
import pytest

from gpfdask.caller.rearrangements import Footprints, Marks, Rearranged, false_at_junctions
from gpfdask.formats.samplesheet import Sample
from gpfdask.reads.genome import Spans
from gpfdask.structural import depth_events, pairs
from gpfdask.structural.breakends import right_of
from gpfdask.structural.depth.findings import PackedSegments
from gpfdask.structural.depth.segments import Edge, Segment
from gpfdask.structural.evidence import Discordant
from gpfdask.workflows import estimates
from gpfdask.workflows.settings import Settings


@pytest.mark.parametrize(("count", "reach"), [(0, 700), (1, 700), (400, 700), (400, 40)])
def test_the_pairs_that_agree_are_all_found_in_bounded_blocks(count, reach, monkeypatch):
    monkeypatch.setattr(pairs, "AT_ONCE", 500)
    rng = np.random.default_rng(count)
    own, mate = right_of(0, rng.integers(0, 3000, (2, count))) * rng.choice([-1, 1], (2, count))
    own.sort()
    reads = Discordant(own, own - 100, mate, np.arange(count), 0 * own)
    blocks = [np.column_stack(block).tolist() for block in pairs._agreeing(reads, reach)]
    is_near = [abs(one[:, None] - one) <= reach for one in (own, mate, own + mate)]
    found = sorted(pair for block in blocks for pair in block)
    assert found == np.argwhere(np.all(is_near, axis=0)).tolist()
    assert max(map(len, blocks)) <= 500 + count
    assert sum(len({one for one, _ in block}) for block in blocks) == count


def test_the_estimate_of_disk_counts_the_evidence_and_the_depth(monkeypatch):
    monkeypatch.setattr(
        estimates.glance, "reads_in", lambda *_: estimates.glance.Amount(6e8, 9e10, 4e10, 0)
    )
    monkeypatch.setattr(estimates.glance, "bases_in", lambda _: 3.1e9)
    monkeypatch.setattr(estimates, "_unbuilt", lambda *_: (0, 0))
    works = (estimates.Work(surveys=True, structural=is_on) for is_on in (False, True))
    without, with_it = (
        estimates.needs_of(__file__, [Sample("s")], Settings(), work).disk[1] for work in works
    )
    assert with_it.results - without.results == pytest.approx(2.4e9)
    assert (without.depth, with_it.depth) == (0, pytest.approx(160e6, rel=0.05))


def test_overlapping_spans_are_all_found_in_their_order():
    rng = np.random.default_rng(1)
    starts = rng.integers(0, [2, 5000], (300, 2)).tolist()
    spans = [(contig, at, at + int(rng.choice([1, 20, 2000]))) for contig, at in starts]
    overlaps = depth_events._Overlaps(spans)
    for contig, start, end in spans:
        plain = [n for n, x in enumerate(spans) if x[0] == contig and x[1] < end and x[2] > start]
        assert overlaps.of((contig, start, end)) == plain


def test_packed_segments_come_back_as_they_were():
    last = 2**31 - 1
    segments = [Segment(70_000, Edge(5, 0, 9, False), Edge(last, 7, last), 1 / 3, 31.7, True)] * 2
    assert list(PackedSegments(segments)) == segments
    assert not list(PackedSegments([]))


def test_each_sample_gets_its_own_footprints_from_one_copy():
    rng, length, count = np.random.default_rng(1), 2000, 19
    start = rng.integers(0, length - 40, 60)
    end = start + rng.integers(1, 40, 60)
    start[0], end[0] = 100, 1500  # which starts long before what is asked for
    has_it, origin = rng.random((60, count)) < 0.3, 1 << 32
    halves = (
        Marks.of(origin + start[rows], origin + end[rows], np.packbits(has_it[rows], axis=1))
        for rows in (slice(30), slice(30, None))
    )
    empty = Footprints._make(Marks(carriers=np.empty((0, 3), np.uint8)) for _ in Footprints._fields)
    whole = Footprints.along_with(*(empty._replace(misread=half) for half in halves))
    samples = [Rearranged(whole, number) for number in range(count)]
    assert len(pickle.dumps(samples)) < 1.5 * len(pickle.dumps(whole))

    at = np.arange(length)
    is_marked = ((start <= at[:, None]) & (at[:, None] < end)) @ has_it
    asked, within = at[1200:1800], Spans(*np.array([[1], [1200], [1800]]))
    records = [types.SimpleNamespace(contig=1, pos=pos, alleles=("A", "C")) for pos in asked]
    assert (false_at_junctions(records, samples) == is_marked[asked] | is_marked[asked + 1]).all()
    doubted = np.array([one.doubted(within).contain(np.ones_like(at), at) for one in samples]).T
    assert (doubted == is_marked & np.isin(at, asked)[:, None]).all()

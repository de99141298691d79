"""The task of a contig keeps within a worker's memory, or refuses."""

import dataclasses

import numpy as np
import pytest

from gpfdask.caller.ploidy import Ploidy
from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.structural import joining, records
from gpfdask.structural.breakends import Junction, right_of
from gpfdask.structural.depth import Depth
from gpfdask.structural.depth.segments import Edge, Segment
from gpfdask.structural.libraries import Cohort, Sample
from gpfdask.structural.molecules import CountedJunction
from gpfdask.structural.room import Room
from gpfdask.structural.support import Support, narrowed
from gpfdask.workflows import simulation
from tests.caller.people import genome

SAMPLES = 30
STARTS = range(2000, 40_000, 4000)


def supports_of(spanning, molecules=()):
    packed, split = narrowed(np.array(spanning)).tobytes(), np.array(molecules, np.int64)
    return [Support(end, 3, 3, packed, packed, b"", b"", split, split[:0]) for end in (0, 1)]


def deletion(start):
    return Junction(-right_of(0, start), right_of(0, start + 1000))


@pytest.mark.parametrize(("count", "size"), [(0, 1), (127, 1), (128, 2), (32767, 2), (32768, 4)])
def test_counts_take_few_bytes_and_do_not_overflow(count, size):
    ends = supports_of([count, 5])
    assert len(ends[0].spanning_reads) == 2 * size
    counts = CountedJunction.of(deletion(2000), ends, 2).counts
    assert counts.tolist() == [[count, 5], [0, 0]] * 2 and counts.itemsize == size


@pytest.fixture(scope="module")
def contig(tmp_path_factory):
    """The supports of ten deletions, and a job whose depth shows ten more."""
    fasta = tmp_path_factory.mktemp("room") / "ref.fa"
    reference = Reference.open(simulation.write_fasta(fasta, genome(1, chr1=45_000)))
    contigs, names = reference.header.contigs, [f"s{number}" for number in range(SAMPLES)]
    edges = ([Edge(pos, pos, pos) for pos in (at + 2000, at + 3000)] for at in STARTS)
    lossy = Depth(segments=[Segment(0, *own, 0.5, 50, True) for own in edges])
    samples = [
        Sample(name, Ploidy.of(2), lossy if name == "s1" else Depth(), True) for name in names
    ]
    cohort = Cohort(samples, np.arange(SAMPLES), np.full(SAMPLES, 400), np.full(SAMPLES, 800))
    info, header = PartitionInfo.of(contigs, 100_000), records.header(contigs, names)
    rows = [
        ((*deletion(at), *support), 0)
        for at in STARTS
        for support in supports_of([10] * SAMPLES, np.arange(at, at + 15) << 24)
    ]
    supports = joining._addressed(rows, joining.SUPPORTS).select(joining.SUPPORTS.names)
    return supports, joining.Job(info, reference, cohort, header, None, 1e12)


def called(contig, events, spare=0):
    """The records, from a worker with the memory for so many events."""
    supports, job = contig
    memory = Room(supports, len(STARTS), SAMPLES, "chr1", 0).needed(events) + spare
    return joining._call(supports, 0, dataclasses.replace(job, memory=memory))[0]


def test_a_contig_that_just_fits_has_all_its_records(contig):
    assert len(whole := called(contig, 10**6)) == 20 and called(contig, 20).equals(whole)


@pytest.mark.parametrize("events", [0, 10, 20])
def test_a_contig_whose_evidence_or_events_do_not_fit_is_refused(contig, events):
    with pytest.raises(InputError, match=r"of chr1 need at least 0.01 GB more .* Raise --memory"):
        called(contig, events, spare=-1)

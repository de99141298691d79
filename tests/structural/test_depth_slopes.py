"""The depth of growing bacteria, and depths that lie between a haploid's numbers of copies."""

import numpy as np
import pytest

from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.sample_columns import MISSING
from gpfdask.structural.depth_events import with_segments
from gpfdask.structural.events import WEAK_DEPTH
from gpfdask.structural.footprints import footprints
from gpfdask.structural.libraries import Cohort, Sample
from tests.structural.depths import Genome
from tests.structural.test_depth_segments import assert_found

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module", params=[100, 400, 7000])
def circle(request, tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("circle"), {"c": request.param})


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("small"), {"c": 400})


def sloped(genome, peak, origin):
    position = np.arange(len(genome.gc)) / len(genome.gc)
    return peak ** (2 * abs((position - origin) % 1 - 0.5) - 0.5)


@pytest.mark.parametrize("peak", [1, 1.1, 1.5, 2, 4])
def test_a_slope_gives_no_event(circle, peak):
    for seed, (depth, origin, ploidy) in enumerate([(5, 0.3, 1), (15, 0, 1), (200, 0.85, 2)]):
        found = circle.judge(sloped(circle, peak, origin), ploidy, depth=depth, seed=seed)
        assert not circle.sure(found)
        if depth > 5 and peak != 1.1:
            assert ("origin of replication" in found.remark) == (peak > 1)


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize(("peak", "origin"), [(1, 0), (1.5, 0.5), (4, 0.1)])
def test_events_on_a_slope_are_found(circle, peak, origin, ratio):
    length = 1000 * len(circle.gc)
    for size in (8000, length // 3):
        events = [("c", length // 3, length // 3 + size, ratio)]
        found = circle.judge(circle.ratios(*events) * sloped(circle, peak, origin), 1, depth=40)
        assert_found(circle.sure(found), events, 2000, 0.15)


def test_each_contig_of_a_draft_has_its_own_part_of_the_slope(tmp_path):
    lengths = [900, 39, 40, 400, 10, 150, 700, 60]
    draft = Genome(tmp_path, {f"NODE_{at}": length for at, length in enumerate(lengths)})
    events = [("NODE_0", 100_000, 130_000, 2), ("NODE_6", 200_000, 400_000, 0)]
    found = draft.judge(draft.ratios(*events) * sloped(draft, 4, 0.25), 1, depth=60)
    assert_found(draft.sure(found), events, 1000)
    assert len(list(found.segments)) == len(events)


def events_of(genome, *ratios, ploidy=1, is_tumour=False):
    samples = []
    for at, ratio in enumerate(ratios):
        planted = genome.ratios(("c", 100_000, 160_000, ratio))
        depth = genome.judge(planted, ploidy, is_tumour, number=at, depth=100, seed=at)
        samples.append(Sample("s", Ploidy.of(ploidy), depth, True, is_tumour))
    return with_segments([], Cohort(samples, *np.zeros((3, 0), int)), np.arange(1)), samples


@pytest.mark.parametrize(
    ("ratio", "copies", "passes"),
    [
        *[(ratio, 1, True) for ratio in (0, 0.2, 1.75, 2.5)],
        *[(ratio, 1, False) for ratio in (0.35, 1.6)],
        *[(ratio, MISSING, False) for ratio in (0.77, 1.28)],
    ],
)
def test_a_haploid_is_not_sure_of_a_part_of_a_copy(small, ratio, copies, passes):
    (event,), samples = events_of(small, ratio)
    assert event.filters == (() if passes else (WEAK_DEPTH,))
    assert event.genotypes.copies[0] == copies and (event.genotypes.quality[0] >= 20) == passes
    lost = footprints([event], samples).lost.near(0, 0, 400_000)
    assert len(lost.start) == (ratio < 0.5)


@pytest.mark.parametrize("length", [2500, 4000])
def test_a_haploids_loss_is_whole_though_it_ends_within_bins(small, length):
    event = "c", 100_300, 100_300 + length, 0
    assert_found(small.sure(small.judge(small.ratios(event), 1, depth=100)), [event], 1000, 0.4)


def test_a_sure_carrier_does_not_make_a_mixed_one_sure(small):
    (event,), _ = events_of(small, 0.7, 0, 1)
    assert not event.filters and event.genotypes.copies.tolist() == [MISSING, 1, 0]


@pytest.mark.parametrize(("ploidy", "is_tumour"), [(2, False), (1, True)])
def test_mosaic_diploids_and_tumours_pass(small, ploidy, is_tumour):
    (event,), _ = events_of(small, 0.7, ploidy=ploidy, is_tumour=is_tumour)
    assert not event.filters and event.genotypes.copies[0] == 1

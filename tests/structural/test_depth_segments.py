"""Losses and gains in the counts of shotgun libraries, and what must not be taken for them."""

import numpy as np
import pytest

from gpfdask.caller.ploidy import Ploidy
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Spans
from gpfdask.structural.depth.baselines import SHARED, UNJUDGED, Baselines
from gpfdask.structural.depth_events import with_segments
from gpfdask.structural.genotypes import copy_numbers
from gpfdask.structural.libraries import Cohort, Sample
from tests.structural.depths import Genome

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MB = 1_000_000
LENGTHS = {"chr1": 5000, "chr2": 3000, "chr3": 1000, "chrX": 2000, "chrY": 500, "chrM": 17}
LENGTHS |= {"chr1_KI270706v1_random": 170, "chr6_GL000250v2_alt": 300}


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    gaps = slice(0, 10), slice(2400, 2700), slice(6000, 6001)
    return Genome(tmp_path_factory.mktemp("genome"), LENGTHS, gaps)


@pytest.fixture(scope="module")
def bacterium(tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("bacterium"), {"NC_1": 4000, "NC_2": 90, "NC_3": 8})


def whole(contig, ratio):
    return contig, 0, 1000 * LENGTHS[contig], ratio


def assert_found(found, events, bases, ratio=0.1):
    assert [row[0] for row in found] == [row[0] for row in events], found
    for (_, start, end, seen), (_, true_start, true_end, planted) in zip(
        found, events, strict=True
    ):
        assert max(abs(start - true_start), abs(end - true_end)) <= bases, found
        assert abs(seen - planted) <= ratio * max(planted, 1), found


@pytest.mark.parametrize(("ratio", "length"), [(0, 3000), (0.5, 5000), (1.5, 10_000), (3, 3000)])
@pytest.mark.parametrize("reads", [30, 400])
def test_short_events_are_found_within_their_intervals(genome, ratio, length, reads):
    starts = 100_000 + 55_370 * np.arange(40)
    depth = genome.judge(
        genome.ratios(*(("chr1", at, at + length, ratio) for at in starts)), depth=reads
    )
    found = [one for one in depth.segments if one.is_sure]
    nearest = [starts[abs(starts - one.start.pos).argmin()] for one in found]
    assert len(set(nearest)) == len(found) >= 38
    edges = [(one.start, at) for one, at in zip(found, nearest, strict=True)]
    edges += [(one.end, at + length) for one, at in zip(found, nearest, strict=True)]
    assert np.mean([edge.lowest <= pos <= edge.highest for edge, pos in edges]) >= 0.93
    assert np.median([abs(edge.pos - pos) for edge, pos in edges]) < 400


@pytest.mark.parametrize("depth", [0.05, 1, 5, 30, 200])
def test_a_trisomy_is_one_event_at_any_depth(genome, depth):
    found = genome.sure(genome.judge(genome.ratios(whole("chr2", 1.5)), depth=depth))
    assert_found(found, [whole("chr2", 1.5)], 0, 0.15)


@pytest.mark.parametrize("depth", [0.02, 0.3, 2, 10, 30, 100, 400])
def test_a_man_has_no_events(genome, depth):
    others = [
        whole(name, ratio)
        for name, ratio in zip(list(LENGTHS)[3:], (0.5, 0.5, 300, 4, 0), strict=True)
    ]
    for seed in range(3):
        found = genome.judge(genome.ratios(*others), depth=depth, seed=seed)
        assert found is not None and not genome.sure(found)


def test_a_woman_has_not_lost_y_and_events_on_x_are_found(genome):
    events = [("chrX", 500_000, 530_000, 0.5)]
    assert_found(
        genome.sure(genome.judge(genome.ratios(whole("chrY", 0.01), *events))), events, 1000
    )


def test_high_waves_are_measured_and_not_called(genome):
    for seed in range(3):
        assert not genome.sure(genome.judge(genome.ratios(), seed=seed, waves=0.05))


@pytest.mark.parametrize("purity", [0.2, 0.4, 0.7, 1])
def test_a_tumour_has_its_gains_and_losses_at_any_purity(genome, purity):
    changes = ("chr1", 0, 1_500_000, -1), ("chr1", 4 * MB, 4_100_000, 12), ("chr2", MB, 3 * MB, 1)
    events = [(*place, 1 + purity * change / 2) for *place, change in (*changes, whole("chr3", -1))]
    found = genome.sure(genome.judge(genome.ratios(*events), is_tumour=True))
    assert_found(found, events, 20_000 / purity, 0.04)


def test_an_event_within_another_leaves_it_whole(genome):
    events = [("chr1", MB, 2 * MB, 0.5), ("chr1", 1_400_000, 1_420_000, 0.5)]
    found = genome.sure(genome.judge(genome.ratios(*events)))
    assert_found(found, [events[0], (*events[1][:3], 0)], 1000)


def test_an_event_between_repeats_ends_in_them(genome):
    ambiguous = 1 - genome.ratios(*(("chr2", at, at + 12_000, 0) for at in (500_000, 560_000)))
    depth = genome.judge(genome.ratios(("chr2", 502_000, 562_000, 0.5)), ambiguous=ambiguous)
    (one,) = depth.segments
    assert one.start.lowest < 502_000 < one.start.highest and one.start.is_hidden
    assert abs(one.end.pos - one.start.pos - 60_000) < 2000
    repeat = depth.profile.evidence(Spans(*np.array([[1], [501_000], [511_000]])))
    assert np.isnan(repeat.ratio).all() and not repeat.likelihoods(np.arange(5) / 2).any()


def test_reads_that_were_cut_from_a_genome_do_not_lose_the_rest(genome):
    ratios = 1 - genome.ratios(("chr1", 3 * MB, 3_400_000, 0), ("chr1", 3_100_000, 3_120_000, 1.5))
    assert_found(genome.sure(genome.judge(ratios)), [("chr1", 3_100_000, 3_120_000, 0.5)], 1000)


def test_an_exome_is_not_taken_for_a_genome(genome):
    rng = np.random.default_rng(1)
    for background in (0, 0.01, 0.05):
        on_target = (rng.random(len(genome.gc)) < 0.07) * rng.lognormal(0, 0.5, len(genome.gc))
        assert genome.judge(background + on_target) is None


def test_likelihoods_give_the_copies_of_any_span(genome):
    events = [("chr1", 100_000 * n + 300, 100_000 * n + 8300, n / 2) for n in range(1, 7)]
    events.append(("chr1", 900_300, 908_300, 0))
    profile = genome.judge(genome.ratios(*events)).profile
    rows = [(0, start, end) for _, start, end, _ in events] + [(1, 0, 3 * MB)]
    likeliest = profile.evidence(Spans(*np.array(rows).T)).likelihoods(np.arange(9) / 2).argmax(1)
    assert likeliest.tolist() == [1, 2, 3, 4, 5, 6, 0, 2]
    nothing = (0, 2_450_000, 2_600_000), (0, 5100, 5100), (0, 50_200, 50_900), (5, 0, 17_000)
    assert not profile.evidence(Spans(*np.array(nothing).T)).expected.any()


@pytest.mark.parametrize("ploidy", [1, 2])
@pytest.mark.parametrize(("peak", "origin"), [(1, 0), (1.2, 0.3), (2, 0.85), (4, 0)])
def test_a_growing_bacterium_has_only_its_true_events(bacterium, ploidy, peak, origin):
    events = [("NC_1", MB, 1_030_000, 0), ("NC_1", 2 * MB, 2_040_000, 2)]
    ratios = bacterium.ratios(*events, ("NC_2", 0, 90_000, 0.7), ("NC_3", 0, 8000, 40))
    ratios[:4000] *= peak ** (2 * abs((np.arange(4000) / 4000 - origin) % 1 - 0.5))
    depth = bacterium.judge(ratios, ploidy, depth=60)
    assert_found(bacterium.sure(depth), events, 1000)
    assert peak < 2 or "origin of replication" in depth.remark


@pytest.mark.parametrize(("ploidy", "depth"), [(1, 60), (1, 8), (2, 30)])
def test_a_lost_plasmid_is_a_deletion_of_all_its_copies(bacterium, ploidy, depth):
    lost = [("NC_2", 0, 90_000, 0), ("NC_3", 0, 8000, 0)]
    ratios, ambiguous = bacterium.ratios(*lost), np.zeros(4098)
    ambiguous[4040:4042] = 1  # an insertion sequence that the chromosome has too
    without = bacterium.judge(ratios, ploidy, depth=depth, ambiguous=ambiguous)
    assert_found(bacterium.sure(without), lost, 0)
    with_it = bacterium.judge(bacterium.ratios(), ploidy, number=1, depth=depth)
    samples = [Sample("s", Ploidy.of(ploidy), one, True) for one in (without, with_it)]
    events = with_segments([], Cohort(samples, *np.zeros((3, 0), int)), np.arange(1, 3))
    assert [(one.filters, *one.genotypes.copies) for one in events] == [((), ploidy, 0)] * 2


def test_the_reads_of_one_plasmid_do_not_lose_the_other_contigs(bacterium):
    ratios = bacterium.ratios(("NC_1", 0, 4 * MB, 0), ("NC_3", 0, 8000, 0))
    assert not bacterium.sure(bacterium.judge(ratios, 1))


def test_steps_are_not_taken_for_a_slope(bacterium):
    events = [("NC_1", 0, 900_000, 0.7), ("NC_1", 2_900_000, 4 * MB, 1.3)]
    assert_found(bacterium.sure(bacterium.judge(bacterium.ratios(*events))), events, 10_000)


@pytest.mark.parametrize(
    ("ploidy", "lengths", "kinds"),
    [
        (2, {"1": 9e7, "21": 5e6, "X": 9e7, "MT": 2e4, "GL000192.1": 6e5, "hs37d5": 3e7}, "ssouuu"),
        (1, {"chrI": 23e4, "chrIV": 15e5, "chrIX": 44e4, "chrX": 75e4, "2micron": 6e3}, "sssso"),
        (1, {"NC_003062.2": 28e5, "NC_003064.2": 54e4}, "oo"),
        (2, {"a": 1e6, "b": 1e5, "c": 99_999, "pXO1": 2e5, "scaffold_1": 9e5}, "ssooo"),
        (2, {"NW_1": 1e6, "NW_2": 1e6}, "oo"),
    ],
)
def test_which_contigs_share_a_baseline(ploidy, lengths, kinds):
    contigs = Contigs(tuple(lengths), np.array([*lengths.values()], np.int64))
    found = Baselines.of(contigs, Ploidy.of(ploidy)).by_contig
    assert "".join({SHARED: "s", UNJUDGED: "u"}.get(one, "o") for one in found) == kinds


def test_the_pseudo_autosomal_regions_go_with_the_autosomes():
    contigs = Contigs(("NC_000001.11", "NC_000023.11"), np.array([248_956_422, 156_040_895]))
    spans = Spans(*np.array([(1, MB, MB), (1, 3 * MB, 3 * MB)]).T)
    assert (Baselines.of(contigs, Ploidy.of(2)).at(spans) == SHARED).tolist() == [True, False]


def test_any_counts_are_judged_without_an_error(tmp_path):
    rng = np.random.default_rng(1)
    for number in range(60):
        (folder := tmp_path / str(number)).mkdir()
        names = rng.choice([*LENGTHS, "a", "b"], rng.integers(1, 4), replace=False)
        genome = Genome(folder, {name: rng.choice([1, 3, 8, 12, 40, 300]) for name in names})
        count = len(genome.gc)
        ratios = rng.choice([0, 0.5, 1, 1, 1, 50], count).repeat(rng.choice([1, 3, 30]))[:count]
        library = {"depth": rng.choice([0.5, 30, 900]), "ambiguous": rng.choice([0, 0, 0.2, 1])}
        depth = genome.judge(ratios, rng.choice([1, 2, 6]), **library)
        for one in depth.segments if depth else ():
            assert 0 <= one.start.lowest <= one.start.pos < one.end.pos <= one.end.highest
            assert one.end.highest <= genome.grid.contigs.lengths[one.contig]


def test_a_loss_in_part_of_a_tumour_is_somatic_and_a_shared_one_is_one_event(genome):
    shared, own = ("chr1", 300_000, 320_000, 0.5), ("chr2", MB, 2 * MB, 0.85)
    normal, tumour = genome.ratios(shared), genome.ratios(shared, own)
    samples = [
        Sample("normal", Ploidy.of(2), genome.judge(normal, seed=2, number=1), True),
        Sample("tumour", Ploidy.of(2), genome.judge(tumour, is_tumour=True), True, True, 0),
    ]
    events = with_segments([], Cohort(samples, *np.zeros((3, 0), int)), np.arange(3))
    events = [event for event in events if not event.filters]
    assert [event.genotypes.is_somatic(samples) for event in events] == [False, True]
    numbers = [copy_numbers(event.genotypes, event.depth, -1).tolist() for event in events]
    assert numbers == [[1, 1], [2, 1]]

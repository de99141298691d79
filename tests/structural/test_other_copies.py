"""Reads of copies that the reference lacks, and losses that only one bin's depth shows."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.caller.other_copies import Excess, most_pl
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.rearrangements import UNSURE, Rearranged, limited_by_rearrangements
from gpfdask.caller.sites import SURE, Site
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Spans
from gpfdask.structural.breakends import Junction, right_of
from gpfdask.structural.depth import Evidence, Grid
from gpfdask.structural.depth import Sample as DepthSample
from gpfdask.structural.depth.counting import ROW
from gpfdask.structural.depth.edges import NO_STACKS, between, count_edges, edges_among
from gpfdask.structural.depth.measuring import judge_alone
from gpfdask.structural.depth.outliers import AS_TARGETS, Outliers
from gpfdask.structural.depth.piles import Binned
from gpfdask.structural.events import Event
from gpfdask.structural.footprints import footprints, share_of
from gpfdask.structural.genotypes import Genotypes
from gpfdask.structural.libraries import Sample
from gpfdask.workflows.simulation import write_fasta
from tests.caller.people import callable_in, genome, records
from tests.structural.depths import Genome
from tests.structural.rearranged import Planted, haplotype, matches, passing, sequence

PARTS = genome(3, chr1=40_000, plasmid=2000, other=500)
CHR1 = PARTS["chr1"]
TRANSITIONS = bytes.maketrans(b"ACGT", b"GTAC")


def with_snps(bases, places):
    changed = bytearray(bases)
    for pos in places:
        changed[pos] = TRANSITIONS[changed[pos]]
    return bytes(changed)


def run(client, folder, contigs, molecules, depth, **settings):
    reads, out = sequence(folder, "a", molecules, depth), folder / "out"
    reference = write_fasta(folder / "ref.fa", contigs)
    gpf.germline(reference, *reads, output=out, skip=["quality"], **settings).run(client)
    return records(out / "variants.vcf.gz"), callable_in(out, contigs)["chr1"]


def is_sure(record):
    return "PASS" in record.filter and record.samples[0]["GQ"] >= SURE


def test_a_plasmid_that_the_reference_lacks_gives_the_chromosome_no_variants(client, tmp_path):
    contigs = {"chr1": CHR1, "pKnown": PARTS["plasmid"], "chrM": PARTS["other"] * 2}
    own = with_snps(CHR1, [5000, 20_645, 20_845])
    foreign = with_snps(own, [*range(20_400, 21_400, 200), 20_845])
    foreign = PARTS["other"][::-1] + foreign[20_300:21_100] + foreign[21_103:21_500]
    known = with_snps(PARTS["plasmid"], [1000])
    molecules = [own, *[foreign + PARTS["other"][::-1], known] * 6]
    found, is_callable = run(client, tmp_path, contigs, molecules, 25, ploidy=1)
    true = {("chr1", 5000), ("chr1", 20_645), ("pKnown", 1000)}
    assert {place for place, one in found.items() if "PASS" in one.filter} == true
    assert all(is_sure(found[place]) for place in true)
    assert [list(one.filter) for place, one in found.items() if place not in true] == [
        ["LowQD"]
    ] * 6
    assert not is_callable[20_845], "the plasmid has REF, and outvotes the chromosome"
    assert is_callable[1000:19_000].mean() > 0.99


def test_nor_does_one_so_diverged_that_the_chromosomes_reads_fit_no_haplotype(client, tmp_path):
    own = with_snps(CHR1, [5000, 10_510])
    foreign = with_snps(own, [*range(10_020, 11_000, 25), *range(25_010, 26_000, 11)])
    copies = [PARTS["other"] + foreign[at : at + 1000] + PARTS["other"] for at in (10_000, 25_000)]
    found, _ = run(client, tmp_path, {"chr1": CHR1}, [own, *copies * 5], 30, ploidy=1)
    assert [pos for (_, pos), record in found.items() if is_sure(record)] == [5000, 10_510]


def test_other_copies_leave_a_tetraploid_no_sure_dosage_but_its_own_do(client, tmp_path):
    places, tandem = range(10_200, 11_200, 200), Planted("DUP", 25_000, 28_000, 4)
    own = [with_snps(CHR1, [*places] * (copy < 2) + [26_500] * (copy < 1)) for copy in range(4)]
    copies = [PARTS["other"] + own[0][10_000:11_400] + PARTS["other"]] * 12
    molecules = [haplotype(one, [tandem]) for one in own] + copies
    found, is_callable = run(client, tmp_path, {"chr1": CHR1}, molecules, 12, ploidy=4)
    assert all(found["chr1", pos].samples[0]["GQ"] < 10 for pos in places)
    assert is_sure(found["chr1", 26_500]) and found["chr1", 26_500].qual > 200
    assert not is_callable[10_000:11_400].any()


def test_one_more_copy_is_seen_by_its_edges_and_a_target_is_none(client, tmp_path):
    places, target = range(10_200, 14_000, 400), range(25_300, 26_000, 300)
    own = [with_snps(CHR1, [*places, *target] * (copy < 2)) for copy in range(4)]
    copy = PARTS["other"] + with_snps(CHR1, range(10_400, 14_000, 400))[10_000:14_000]
    molecules = [*own, copy + PARTS["other"], *[one[24_800:26_400] for one in own] * 2]
    found, is_callable = run(client, tmp_path, {"chr1": CHR1}, molecules, 16, ploidy=4)
    sure = {pos for (_, pos), record in found.items() if is_sure(record)}
    assert sure == set(target) and is_callable[25_000:26_000].all()


@pytest.mark.full
def test_a_plasmid_with_most_of_the_reads_does_not_make_a_library_targeted(client, tmp_path):
    foreign = with_snps(CHR1, range(20_200, 22_000, 200))[20_000:22_000]
    molecules = [with_snps(CHR1, [5000]), *[PARTS["other"] + foreign + PARTS["other"]] * 60]
    found, _ = run(client, tmp_path, {"chr1": CHR1}, molecules, 20, ploidy=1)
    assert [pos for (_, pos), one in found.items() if "PASS" in one.filter] == [5000]


def test_edges_are_large_stacks_of_distinct_molecules_on_one_side_of_a_cut(tmp_path):
    grid = Genome(tmp_path, {"chr1": 60}).grid
    stacks = {1000: 2, 1005: 1, -3000: 3, 1500: 2, -2000: 9, 1990: 9, 4000: 3, -4500: 30}
    stacks |= {10_000: 5, -30_000: 5, 31_000: 5, -51_001: 5, 55_000: 5, -56_000: 5}
    clips = [(np.sign(at) * right_of(0, abs(at)), n) for at in stacks for n in range(stacks[at])]
    counts = NO_STACKS
    for owned in ([[0], [0], [1003]], [[0], [1003], [55_000]]):  # two partitions, with halos
        counts += count_edges(*np.array(sorted(2 * clips)).T, Spans(*np.array(owned)), grid)
    reads = np.where(np.arange(60) == 4, 9000, 200)
    found = np.column_stack(between(edges_among(counts, reads, grid)).merged()[1:])
    assert found.tolist() == [[1000, 4500], [10_000, 30_000]]


def test_a_deletion_between_an_insertion_and_its_origin_is_not_stretched(client, tmp_path):
    element = PARTS["plasmid"][:1200]
    chr1 = CHR1[:10_000] + element + CHR1[10_000:]
    events = [Planted("DEL", 11_900, 15_500, 2), Planted("INS", 18_000, 18_000, 1, element)]
    run(client, tmp_path, {"chr1": chr1}, [haplotype(chr1, events, copy) for copy in (0, 1)], 15)
    found = passing(tmp_path / "out/structural.vcf.gz")
    assert len(found) == 2 and all(map(matches, found, events))


def test_a_loss_without_a_junction_is_not_callable(client, tmp_path):
    repeat = PARTS["plasmid"][:700]
    chr1 = CHR1[:19_200] + repeat + CHR1[19_200:20_400] + repeat + CHR1[20_400:]
    lost = chr1[:19_200] + chr1[21_100:]
    _, is_callable = run(client, tmp_path, {"chr1": chr1}, [chr1, lost], 20)
    assert not passing(tmp_path / "out/structural.vcf.gz")
    assert not is_callable[19_900:21_100].any() and is_callable[1000:19_000].mean() > 0.99


@pytest.mark.parametrize(
    ("spread", "ratio", "is_own"), [(0, 9, True), (99, 2, True), (99, 9, False)]
)
def test_a_few_pairs_do_not_make_a_pile_the_samples_own_duplication(spread, ratio, is_own):
    called = Genotypes.of(np.array([[-9.0, 0]]), np.array([1]))
    junction = Junction(right_of(0, 1000), -right_of(0, 3000), spread=spread)
    depth = Evidence.of(np.array([100.0 * ratio]), np.array([100.0]))
    event = Event("DUP", 0, 1000, 3000, called, 99, depth=depth, junctions=(junction,))
    marks = footprints([event], [Sample("a", None, None, True)])
    excess = Excess(Spans(*np.array([[0], [500], [3500]])), np.ones(1), np.array([ratio]))
    assert len(share_of(0, marks, Outliers(excess=excess)).excess.usual) == (not is_own)


def test_a_heterozygote_stays_sure_where_only_depth_suggests_a_loss():
    shallow = [Rearranged(shallow=Spans(*np.array([[0], [1000], [3000]])))]
    given = np.array([[[90, 0, 90]], [[90, 60, 0]]])
    sites = [Site(0, 2000, ["A", "C"], 90, np.array([2]), pl, None, None) for pl in given]
    found = [site.pl[0].tolist() for site in limited_by_rearrangements(sites, shallow)]
    assert found == [[90, 0, 90], [90, UNSURE, 0]]


@pytest.mark.parametrize(
    ("ad", "ploidy", "around", "possible"),
    [
        ([27, 120], 1, 150, [0, 1]),
        ([20, 30], 1, 60, [0, 1]),
        ([1, 150], 1, 150, [1]),
        ([5, 495], 1, 3000, [0, 1]),  # of which 500 reads were used
        ([2, 200], 1, 3000, [0, 1]),  # or fewer
        ([0, 30], 1, 3000, [1]),  # beside that pile
        ([15, 15], 2, 60, []),  # the usual depth, so no other copies
        ([10, 100], 2, 120, [1, 2]),
        ([0, 16, 100], 2, 120, [2, 4, 5]),
    ],
)
def test_other_copies_can_hide_a_genotype_whose_alleles_have_their_reads(
    ad, ploidy, around, possible
):
    assert np.flatnonzero(most_pl(np.array(ad), ploidy, 30, around) < SURE).tolist() == possible


@pytest.mark.parametrize("depth", [2, 10, 30, 200])
def test_only_short_changes_of_depth_on_a_chromosome_are_outliers(tmp_path, depth):
    made = Genome(tmp_path, {"chr1": 2000, "pBig": 60, "chrM": 17})
    even = ("chr1", 100_000, 160_000, 3), ("pBig", 0, 60_000, 10), ("chrM", 3000, 9000, 50)
    ratios = made.ratios(*even, ("chr1", 500_000, 501_000, 8), ("chr1", 900_000, 901_000, 0.5))
    shallow, excess, _ = made.judge(ratios, depth=depth).outliers
    ((contig, start, end),) = np.column_stack(excess.hiding.merged())
    assert (contig, start) == (0, 499_500) and 501_500 <= end <= 502_500  # mates spill over
    assert len(excess.usual) <= 2 and (shallow.end - shallow.start).sum() <= 10_000
    assert depth < 30 or shallow.contain(np.array([0]), np.array([900_500])).all()


def test_the_foot_of_a_tall_pile_makes_no_gain_of_what_follows(tmp_path):
    made = Genome(tmp_path, {"chr1": 100})
    depth = made.judge(made.ratios(("chr1", 13_900, 16_000, 100)), ploidy=1)
    assert [(round(start, -3), round(end, -3)) for _, start, end, _ in made.sure(depth)] == [
        (14_000, 16_000)
    ]


@pytest.mark.parametrize(
    ("piles", "kb", "remark"),
    [(19, 1, ""), (24, 1, ""), (26, 1, AS_TARGETS), (150, 2, AS_TARGETS), (150, 5, "")],
)
def test_the_exons_of_a_blended_genome_are_no_other_copies(tmp_path, piles, kb, remark):
    made, starts = Genome(tmp_path, {"chr1": 5000}), 30_000 * np.arange(1, piles + 1)
    depth = made.judge(made.ratios(*(("chr1", at, at + 1000 * kb, 2.5) for at in starts)))
    is_marked = depth.outliers.excess.spans.contain(np.zeros(piles, int), starts + 500)
    assert depth.remark == remark and set(is_marked) == {remark != AS_TARGETS}


@pytest.mark.parametrize(("framed", "is_marked"), [(5, False), (7, True)])
def test_many_transposons_are_no_exons(tmp_path, framed, is_marked):
    made, starts = Genome(tmp_path, {"chr1": 1000}), 30_000 * np.arange(1, 31)
    ratios = made.ratios(*(("chr1", at, at + 2000, 2.5) for at in starts))
    depth = judged_with_edges(made, ratios, [(at, at + 2000) for at in starts[:framed]])
    assert bool(len(depth.outliers.excess.usual)) == is_marked != bool(depth.remark)


@pytest.mark.parametrize(
    ("ratio", "ploidy", "is_marked"),
    [(1, 4, False), (1.25, 4, True), (1.1, 2, False), (1.5, 2, True)],
)
def test_edges_count_only_around_the_depth_of_a_further_copy(tmp_path, ratio, ploidy, is_marked):
    made = Genome(tmp_path, {"chr1": 500})
    ratios = made.ratios(("chr1", 100_300, 106_300, ratio), ("chr1", 201_000, 202_000, 3))
    depth = judged_with_edges(made, ratios, [(100_300, 106_300), (200_000, 210_000)], ploidy)
    framed = np.column_stack(depth.outliers.excess.framed[1:]).tolist()
    assert framed == [[100_300, 106_300]] * is_marked


@pytest.mark.parametrize(("rest", "is_shotgun"), [(1, True), (0.02, False)])
def test_a_tall_pile_is_a_target_if_the_rest_has_hardly_any_reads(tmp_path, rest, is_shotgun):
    made = Genome(tmp_path, {"chr1": 40})
    ratios = made.ratios(("chr1", 19_500, 22_000, 60 / rest)) * rest
    assert made.judge(ratios) is None
    assert bool(judged_with_edges(made, ratios, [(19_500, 22_000)], clipped=30)) == is_shotgun


def judged_with_edges(made, ratios, stretches, ploidy=2, clipped=20):
    edges = [right_of(0, np.array(stretches)[:, end]) * sign for end, sign in enumerate((1, -1))]
    rows = np.array([(edge, clipped) for edge in np.concatenate(edges)], NO_STACKS.rows.dtype)
    counts, stacks = made.counts(ratios, depth=15 * ploidy), NO_STACKS.with_rows(rows)
    sample = DepthSample("s", counts, Ploidy.of(ploidy), stacks=stacks)
    return judge_alone(0, sample, made.grid, made.reference)


@pytest.mark.parametrize("sign", [None, "edge", "ambiguous", "tandem", "gap", "end"])
def test_a_pile_is_put_down_to_copies_only_where_their_reads_can_go_on(tmp_path, sign):
    middle = {"tandem": with_snps(CHR1[19_000:20_000], range(0, 1000, 40)), "gap": b"N" * 100}
    bases = CHR1[:20_000] + middle.get(sign, b"") + CHR1[20_000 : 20_900 if sign == "end" else None]
    reference = Reference.open(write_fasta(tmp_path / "ref.fa", {"chr1": bases}))
    grid = Grid.of(reference.header.contigs, tmp_path)
    usual = np.full(grid.bin_count, 200)
    ambiguous = (np.arange(grid.bin_count) == 18) * (9 if sign == "ambiguous" else 3)
    edges = right_of(0, np.array([18_500 if sign == "edge" else 17_500]))
    pile, bases = Spans(*np.array([[0], [19_000], [20_000]])), reference.genome_for(grid.contigs)
    assert Binned(usual, ambiguous, edges, grid).may_be_copies(pile, usual, bases) == bool(sign)


@pytest.mark.parametrize(("on_target", "is_marked"), [(250, True), (450, False)])
def test_nor_are_the_given_targets_of_a_panel(tmp_path, on_target, is_marked):
    made = Genome(tmp_path, {"chr1": 500})
    counts = made.counts(made.ratios(("chr1", 100_000, 101_000, 2.2)))
    grid = Grid.of(made.grid.contigs, tmp_path, Spans(*np.array([[0], [100_000], [101_000]])))
    counts = counts.with_rows(np.array([(grid.bin_count, (on_target, 0, 0, 200))], ROW))
    sample = DepthSample("s", counts, Ploidy.of(2), False)
    assert len(judge_alone(0, sample, grid, made.reference).outliers.excess.usual) == is_marked


@pytest.mark.parametrize(
    ("lengths", "ploidy", "is_marked"),
    [
        ({"virus": 35}, 2, False),
        ({"virus": 35, "host": 100}, 1, False),
        ({"virus": 36}, 1, True),
        ({"virus": 35, "host": 100}, 2, True),  # as a scaffold of a diploid is
    ],
)
def test_nor_are_the_transcripts_of_an_rna_virus(tmp_path, lengths, ploidy, is_marked):
    made = Genome(tmp_path, lengths)
    depth = made.judge(made.ratios(("virus", 26_000, 30_000, 3)), ploidy, depth=100)
    assert bool(len(depth.outliers.excess.hiding.contig)) == is_marked


def test_nor_is_the_deepest_of_some_long_amplicons_that_were_sheared(tmp_path):
    made, amplicons = Genome(tmp_path, {"chr1": 2000}), np.zeros(2000)
    amplicons[500:560] = np.repeat([1, 1.2, 3, 1, 0.9, 1], 10)
    depth = made.judge(amplicons, depth=100)
    assert depth.profile.is_shotgun and not len(depth.outliers.excess.usual)

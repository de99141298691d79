"""Other libraries and organisms than a diploid's paired shotgun reads, and real reads."""

import shutil

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.workflows import simulation
from gpfdask_widgets.figures.structural import passing_events
from tests.caller.assays import write_fragments
from tests.caller.people import genome
from tests.structural.rearranged import (
    Planted,
    copies,
    haplotype,
    matches,
    passing,
    records,
    sequence,
    sheet,
    turned,
)
from tests.support import copy_reference, shared, tool

CONTIGS = genome(2, chr1=16_000, chr2=6000)
CHR1, CHR2 = CONTIGS.values()
DELETION, DUPLICATION = Planted("DEL", 3000, 5000), Planted("DUP", 9000, 11_000)


@pytest.fixture
def reference(tmp_path):
    return simulation.write_fasta(tmp_path / "ref.fa", CONTIGS)


def run(client, reference, *reads, skip=(), **settings):
    """The path of the structural variants, and the run's notes."""
    out = reference.parent / "out"
    pipeline = gpf.germline(reference, *reads, output=out, skip=["quality", *skip], **settings)
    return out / "structural.vcf.gz", "\n".join(pipeline.run(client).notes)


def test_a_bacterium_has_haploid_events_and_none_at_its_origin(client, reference, tmp_path):
    circles = haplotype(CHR1, [DELETION, DUPLICATION]), CHR2
    reads = sequence(tmp_path, "a", [circle * 3 for circle in circles], 10)
    deletion, duplication = records(run(client, reference, *reads, ploidy=1)[0])
    assert matches(deletion, DELETION) and matches(duplication, DUPLICATION)
    calls = [record.samples[0] for record in (deletion, duplication)]
    assert [(call["GT"], call["CN"]) for call in calls] == [((1,), 0), ((1,), 2)]


def test_a_lost_plasmid_is_one_deletion(client, tmp_path):
    contigs = genome(3, chromosome=20_000, plasmid=5000)
    reference = simulation.write_fasta(tmp_path / "ref.fa", contigs)
    reads = sequence(tmp_path, "a", [contigs["chromosome"] * 3], 10)
    (record,) = passing(run(client, reference, *reads, ploidy=1)[0])
    assert (record.contig, record.pos, record.stop, *record.alts) == ("plasmid", 1, 5000, "<DEL>")
    assert (record.samples[0]["GT"], record.samples[0]["CN"]) == ((1,), 0)


def test_single_reads_find_junctions_and_say_what_they_cannot(client, reference, tmp_path):
    first, _ = sequence(tmp_path, "a", [haplotype(CHR1, [DELETION]), CHR1, CHR2, CHR2], 40)
    path, notes = run(client, reference, first)
    (record,) = records(path)
    assert matches(record, DELETION) and copies(record) == 1 and "Without pairs" in notes


@pytest.mark.parametrize("skip", [[], ["markdup"]])
def test_the_chimeras_of_amplicons_are_no_events(client, tmp_path, skip):
    amplicons = [CHR1[start : start + 300] for start in range(1000, 15_000, 2000)]
    chimera = amplicons[0][:90] + amplicons[3][100:]
    files = write_fragments(tmp_path, CONTIGS, [*amplicons, chimera] * 60)
    path, notes = run(client, *files, skip=skip)
    assert records(path) == []
    if not skip:  # stacks are known by their duplicates
        assert "Structural variants are not looked for" in notes
        (shown,) = passing_events([path])
        assert "No junctions were looked for" in str(shown)


def test_a_library_full_of_chimeras_has_only_its_true_event(client, tmp_path):
    rng, copies_of_chr1 = np.random.default_rng(0), (CHR1, haplotype(CHR1, [DELETION]))

    def piece(length):
        bases = copies_of_chr1[rng.integers(2)]
        start = rng.integers(len(bases) - length)
        return (turned if rng.random() < 0.5 else bytes)(bases[start : start + length])

    sizes = rng.normal(400, 50, 6000).astype(int)
    fragments = [piece(n // 3) + piece(n - n // 3) if n % 10 == 0 else piece(n) for n in sizes]
    (record,) = records(run(client, *write_fragments(tmp_path, {"chr1": CHR1}, fragments))[0])
    assert matches(record, DELETION) and copies(record) == 1


def test_long_reads_that_overlap_their_mates_show_short_inversions(client, reference, tmp_path):
    events = [
        Planted("INV", 3000 * n, 3000 * n + size, 2) for n, size in enumerate((74, 173, 289), 1)
    ]
    reads = sequence(tmp_path, "a", [haplotype(CHR1, events), CHR2], 20, length=250)
    called = records(run(client, reference, *reads)[0])
    assert len(called) == 3 and all(map(matches, called, events))


def test_junctions_that_the_depth_belies_are_filtered(client, tmp_path):
    (bases,) = (contigs := genome(3, chr1=50_000)).values()
    pseudogene = bases[5000:5600] + bases[13_000:13_600]
    collapsed = bases[30_000:35_000], bases[30_000:32_500] + turned(bases[42_000:42_600])
    reads = sequence(tmp_path, "a", [bases, bases, pseudogene, *collapsed * 6], 12)
    path, _ = run(client, simulation.write_fasta(tmp_path / "ref.fa", contigs), *reads)
    assert [(r.info["SVTYPE"], r.filter.keys()) for r in records(path) if "SR" in r.format] == [
        ("DEL", ["DepthDisagrees"]),
        *[("BND", ["HighDepth"])] * 2,
    ]


def test_a_lone_distant_junction_passes_only_with_a_partner_or_a_step_in_depth(client, tmp_path):
    one, other = (parts := genome(4, chr1=90_000, chr2=70_000)).values()
    # An element of which one side has no reads; a balanced translocation,
    # with lost bases; and a third copy of both contigs' ends.
    element = one[:15_000] + other[15_000:15_600]
    changed = element, one[15_300:40_000] + other[35_000:], other[:34_000] + one[40_500:]
    extra = turned(one[75_000:]) + other[55_000:]
    reads = sequence(tmp_path, "a", [one, other, *changed, extra], 8)
    path, _ = run(client, simulation.write_fasta(tmp_path / "ref.fa", parts), *reads)
    ends = [r for r in records(path) if r.contig == "chr1" and r.info["SVTYPE"] == "BND"]
    assert [(round(r.pos, -2), *r.filter.keys()) for r in ends] == [
        (15_000, "DepthDisagrees"),
        (40_000, "PASS"),
        (40_500, "PASS"),
        (75_000, "PASS"),
    ]


def test_a_shotgun_library_of_short_contigs_is_not_said_to_lie_on_targets(client, tmp_path):
    contigs = genome(3, **{f"contig{number}": 1200 for number in range(12)})
    paths = [tmp_path / f"a_{side}.fq" for side in (1, 2)]
    simulation.write_reads(np.random.default_rng(0), paths, contigs, [])
    _, notes = run(client, simulation.write_fasta(tmp_path / "ref.fa", contigs), *paths)
    assert "contigs of under 10 kb" in notes and "targets" not in notes


@pytest.mark.full
@pytest.mark.parametrize("folder", ["real/na12878_exome", "real/hg002", "assays/mitochondrion"])
def test_real_reads_without_events_have_no_junction(client, tmp_path, folder):
    reads = (shared(f"data/{folder}/reads_{side}.fq.gz") for side in (1, 2))
    path, notes = run(client, copy_reference(f"data/{folder}/ref.fa", tmp_path), *reads)
    assert passing(path) == [] and ("lie on targets" in notes) == ("exome" in folder)


@pytest.mark.full
def test_the_poor_ends_of_real_reads_are_no_subclones(client, tmp_path):
    folder = shared("data/real/na12878_250kb")
    row = f"tumour,1,{folder}/reads_1.fq.gz,{folder}/reads_2.fq.gz"
    (tmp_path / "alone.csv").write_text(f"sample,status,fastq_1,fastq_2\n{row}\n")
    reference = copy_reference(folder / "ref.fa", tmp_path)
    assert passing(run(client, reference, samplesheet=tmp_path / "alone.csv")[0]) == []


def test_a_tumours_events_are_somatic_at_a_tenth_of_its_molecules(client, reference, tmp_path):
    inherited = haplotype(CHR1, [DELETION])
    fused = CHR1[:13_000] + turned(CHR2[:3000])
    sequence(tmp_path, "normal", [inherited, CHR1, CHR2, CHR2], 15)
    sequence(tmp_path, "tumour", [inherited] * 5 + [CHR1] * 4 + [fused] + [CHR2] * 9, 12)
    path, _ = run(client, reference, samplesheet=sheet(tmp_path, normal=0, tumour=1))
    assert [
        (r.info["SVTYPE"], "SOMATIC" in r.info, copies(r, "normal"), copies(r, "tumour"))
        for r in passing(path)
    ] == [("DEL", False, 1, 1), *[("BND", True, 0, 1)] * 2]
    assert passing(path.with_name("somatic.vcf.gz")) == []

    path, _ = run(client, reference, samplesheet=sheet(tmp_path, normal=0, tumour=0))
    assert [r.filter.keys() for r in records(path)] == [["PASS"], *[["LowFraction"]] * 2]


def test_three_people_have_their_known_copy_numbers(client, tmp_path):
    folder, names = "data/assays/copy_number", ("NA12878", "NA12889", "NA12890")
    rows = (
        f"{n},{shared(f'{folder}/{n}_1.fq.gz')},{shared(f'{folder}/{n}_2.fq.gz')}" for n in names
    )
    (tmp_path / "people.csv").write_text("\n".join(["sample,fastq_1,fastq_2", *rows]))
    reference = copy_reference(f"{folder}/ref.fa", tmp_path)
    called = passing(run(client, reference, samplesheet=tmp_path / "people.csv")[0])
    assert [(r.contig, r.alts[0], [r.samples[n]["CN"] for n in names]) for r in called] == [
        ("chr4_window", "<DEL>", [1, 0, 1]),
        ("chrX_window", "<DUP>", [3, 2, 2]),
    ]
    assert (called[0].pos, called[0].stop) == pytest.approx((6406, 9560), abs=10)


@pytest.mark.full
def test_a_real_tumour_has_mantas_translocations(client, tmp_path):
    folder = shared("data/assays/translocations")
    tool("tar", "-xf", folder / "ref.fa.tar.bz2", "-C", tmp_path)
    rows = f"p,normal,0,{folder}/normal.bam\np,tumour,1,{folder}/tumor.bam\n"
    (tmp_path / "pair.csv").write_text(f"patient,sample,status,bam\n{rows}")
    path, _ = run(client, next(tmp_path.glob("*.fa")), samplesheet=tmp_path / "pair.csv")
    ours, mantas = (
        [(r.pos, r.alts[0], "SOMATIC" in r.info) for r in passing(one) if r.contig == "8"]
        for one in (path, folder / "manta_calls.vcf.gz")
    )
    shutil.rmtree(tmp_path)  # the reference is large
    assert ours == mantas and len(ours) == 2

"""A human reference, that is mostly N, with reads on a few stretches."""

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.caller.sex import Depths, Karyotype, Zygosity
from gpfdask.formats.human import ASSEMBLIES, Human
from gpfdask.structural import joining
from tests.caller.people import genome, records, sequence, snp

GRCH38 = ASSEMBLIES[1]
LENGTHS = {"chr1": 20_000, "chrX": GRCH38.x_length, "chrY": GRCH38.y_length, "chrM": 16_569}
PLACES = {
    "autosome": ("chr1", 0),
    "par": ("chrX", 1_000_000),
    "x": ("chrX", 50_000_000),
    "y": ("chrY", 10_000_000),
    "mitochondrion": ("chrM", 0),
}
STRETCHES = genome(**dict.fromkeys(PLACES, 16_000))
COPIES = {"XX": (2, 2, 2, 0, 2), "XY": (2, 2, 1, 1, 2), "XXY": (2, 2, 2, 1, 2)}
# Panels, whose probes catch X badly or well. The woman has some stray reads on Y.
COPIES |= {"shallow XX": (2, 2, 1, 0.05, 2), "deep XY": (2, 2, 2, 1, 2)}
ON_X = range(1000, 15_000, 900)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    contigs = {name: bytearray(b"N") * length for name, length in LENGTHS.items()}
    for name, (contig, start) in PLACES.items():
        contigs[contig][start : start + 16_000] = STRETCHES[name]
    path = tmp_path_factory.mktemp("human") / "ref.fa"
    with path.open("wb") as fasta:
        for name, bases in contigs.items():
            fasta.writelines([f">{name}\n".encode(), bases, b"\n"])
    return path


def call(client, reference, folder, karyotype, x_snps=(), **settings):
    """The ploidy of the call in each stretch, and the record of the run.

    `x_snps` tells for each of X's copies whether it has SNPs at `ON_X`.
    """
    contigs = [{"SN": name, "LN": length} for name, length in LENGTHS.items()]
    header = pysam.AlignmentHeader.from_dict({"SQ": contigs, "RG": [{"ID": "a", "SM": "p"}]})
    with (folder / "reads.sam").open("w") as sam:
        sam.write(str(header))
        for (name, (contig, start)), copies in zip(PLACES.items(), COPIES[karyotype], strict=True):
            bases = STRETCHES[name]
            bases = (bases[:5000] + snp(STRETCHES, name, 5000).event.bases + bases[5001:]).decode()
            other = list(bases)
            for pos in ON_X:
                other[pos] = snp(STRETCHES, name, pos).event.bases.decode()
            own = [("".join(other) if has else bases) for has in x_snps if name == "x"] or [bases]
            for number, at in enumerate(np.linspace(0, 15_900, int(1500 * copies), dtype=int)):
                fields = f"{name}{number}", 16 * (number % 2), contig, start + at + 1, 60, "100M"
                print(
                    *fields,
                    "*",
                    0,
                    0,
                    own[number // 2 % len(own)][at : at + 100],
                    "F" * 100,
                    "RG:Z:a",
                    sep="\t",
                    file=sam,
                )
    settings["partition_length"] = 100_000_000
    record = gpf.call(reference, folder / "reads.sam", folder / "out.vcf", **settings).run(client)
    found = records(folder / "out.vcf")
    calls = [found.get((contig, start + 5000)) for contig, start in PLACES.values()]
    return [len(call.samples[0]["GT"]) if call else 0 for call in calls], record


@pytest.mark.parametrize(("sex", "expected"), [("XX", [2, 2, 2, 0, 1]), ("XY", [2, 2, 1, 1, 1])])
def test_sex_is_inferred_and_sets_the_ploidy(client, reference, tmp_path, sex, expected):
    ploidies, record = call(client, reference, tmp_path, sex)
    assert ploidies == expected
    assert (record.counts["sex"]["p"]["inferred"], record.notes) == (sex, [])


def test_a_wrong_sex_is_reported_and_loses_no_variant(client, reference, tmp_path):
    ploidies, record = call(client, reference, tmp_path, "XY", sex="XX")
    assert ploidies == [2, 2, 2, 1, 1]
    assert "given as XX, but the reads show a Y" in record.notes[0]


def test_an_unusual_karyotype_is_not_forced_into_a_sex(client, reference, tmp_path):
    ploidies, record = call(client, reference, tmp_path, "XXY")
    assert ploidies == [2, 2, 2, 1, 1]
    assert "cannot be told" in record.notes[0]


def genotypes_on_x(folder):
    found, (contig, start) = records(folder / "out.vcf"), PLACES["x"]
    return {tuple(found[contig, start + pos].samples[0]["GT"]) for pos in ON_X}


@pytest.mark.parametrize(
    ("karyotype", "sex", "note"),
    [
        ("XXY", "XY", "given as XY, but the reads show two X"),
        ("XXY", "XX", "given as XX, but the reads show a Y"),
        ("shallow XX", None, "cannot be told"),
    ],
)
def test_a_heterozygous_x_is_never_haploid(client, reference, tmp_path, karyotype, sex, note):
    ploidies, record = call(client, reference, tmp_path, karyotype, (False, True), sex=sex)
    assert genotypes_on_x(tmp_path) == {(0, 1)}
    assert ploidies[3] == 1 or karyotype != "XXY"
    assert note in record.notes[0]


@pytest.mark.parametrize(("sites", "is_swap"), [(1, False), (4, False), (5, True)])
def test_a_few_heterozygous_sites_show_no_second_x(sites, is_swap):
    """The man's depth shows one X, and he has one homozygous SNP there."""
    human = Human(GRCH38, 1, 2, -1)
    contig, pos = np.repeat([0, 1, 2], [4000, 2000, 2000]), np.arange(8000) % 20 * 1000 + 10**7
    shown = Karyotype.of(Depths.of(contig, pos, human), Zygosity(sites, 1), human)
    assert (shown.copies_of_x, shown.objection("XY")) == (2, "two X" if is_swap else None)


def test_a_mosaic_site_on_a_mans_x_is_kept_and_makes_no_swap(
    client, reference, tmp_path, monkeypatch
):
    monkeypatch.setitem(globals(), "ON_X", [2000])
    _, record = call(client, reference, tmp_path, "XY", (False, True, False), sex="XY")
    assert genotypes_on_x(tmp_path) == {(0, 1)}
    (note,) = record.notes
    assert "too few to tell a second X from a mosaic site" in note and "swapped" not in note


def test_structural_and_small_variants_have_one_ploidy(client, reference, tmp_path, monkeypatch):
    """By depth alone this woman would be a man."""
    jobs, join = [], joining.join
    monkeypatch.setattr(joining, "join", lambda *given: jobs.append(given[1]) or join(*given))
    events = {"structural": tmp_path / "events.vcf"}
    ploidies, _ = call(client, reference, tmp_path, "shallow XX", (False, True), **events)
    assert jobs[0].cohort.samples[0].ploidy.at(1, PLACES["x"][1]) == ploidies[2] == 2


def test_a_deep_x_without_heterozygous_sites_is_a_mans(client, reference, tmp_path):
    _, record = call(client, reference, tmp_path, "deep XY", (True,))
    assert (genotypes_on_x(tmp_path), record.notes) == ({(1,)}, [])


@pytest.mark.parametrize(("genotype", "is_noted"), [((0, 1), True), ((1, 1), False)])
def test_a_ploidy_of_one_that_the_reads_contradict_is_reported(
    client, tmp_path, genotype, is_noted
):
    contigs = genome(c=6000)
    variants = [snp(contigs, "c", pos, genotype) for pos in range(700, 5300, 400)]
    record = gpf.germline(*sequence(tmp_path, contigs, variants), ploidy=1).run(client)
    assert any("look heterozygous" in note for note in record.notes) == is_noted

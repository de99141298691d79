"""Consequences against `bcftools csq` on the whole file, and the most severe of them."""

import gzip
import random
import re
import time

import psutil
import pysam
import pytest

import gpfdask as gpf
from gpfdask.annotation import csq as running
from gpfdask.errors import InputError
from tests.annotation import files
from tests.annotation.files import annotate, declare, infos, lines_of, write_vcf
from tests.support import shared

FIRST, LAST = 5_000_000, 5_600_000  # of chromosome 21, which has real genes there


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A stretch of GRCh38 under two names, with Ensembl's genes moved along."""
    folder = tmp_path_factory.mktemp("real")
    with pysam.FastxFile(shared("data/genomes/grch38_chr20_21_first10Mb.fa.gz")) as fasta:
        text = next(one.sequence for one in fasta if one.name == "chr21")[FIRST:LAST].upper()
    with gzip.open(shared("data/genomes/grch38_chr21.ensembl.gff.gz"), "rt") as file:
        rows = [line.split("\t") for line in file if not line.startswith("#")]
    rows = [
        [*row[:3], str(int(row[3]) - FIRST), str(int(row[4]) - FIRST), *row[5:]]
        for row in rows
        if int(row[3]) > FIRST and int(row[3 if "ID=gene" in row[8] else 4]) < LAST
    ]
    (folder / "genes.gff").write_text("".join(map("\t".join, rows)))
    rng = random.Random(1)
    exons = [(int(row[3]) - 10, int(row[4]) + 10) for row in rows if row[2] in ("exon", "CDS")]
    places = [rng.randint(*rng.choice(exons)) for _ in range(2500)]
    places += rng.sample(range(1, len(text) - 50), 500)
    return files.write_fasta(folder / "ref.fa", {"21": text}), folder / "genes.gff", text, places


@pytest.mark.parametrize(("samples", "length"), [("abc", 20_000), ("a", None), ("", 50_000)])
def test_they_are_those_of_csq_on_the_whole_file(client, real, tmp_path, samples, length):
    reference, genes, text, places = real
    records = files.random_records(len(samples), "21", text, places, samples)
    given = write_vcf(
        tmp_path / "in.vcf", {"21": text}, records, [declare("END", 1, "Integer")], samples
    )
    output, _ = annotate(client, reference, given, genes=genes, partition_length=length)
    theirs = files.csq(reference, genes, given)
    wanted = [info.get("BCSQ") for info in infos(theirs)]
    assert [info.get("BCSQ") for info in infos(output)] == wanted
    assert [cells[8:] for cells in lines_of(output)] == [cells[8:] for cells in lines_of(theirs)]
    assert sum("@" in (one or "") for one in wanted) > 50
    assert {info.get("severity") for info in infos(output)} >= {"HIGH", "MODERATE", "LOW"}


def test_real_genes_of_another_assembly_are_refused(client, real, tmp_path):
    _, genes, text, _ = real
    reference = files.write_fasta(tmp_path / "ref.fa", {"21": text[7000:]})
    given = write_vcf(tmp_path / "in.vcf", {"21": text[7000:]}, [])
    with pytest.raises(InputError, match=r"genes of another assembly .* stop codons"):
        annotate(client, reference, given, genes=genes)
    assert not list(tmp_path.glob("annotated*"))


@pytest.fixture(scope="module")
def gene(tmp_path_factory):
    """One gene from base 101 on: Met, and then Leu (TTA), Gln (CAA) and Gly (GGC) in turn."""
    folder, rng = tmp_path_factory.mktemp("gene"), random.Random(2)
    text = files.bases(rng, 100) + "ATG" + "TTACAAGGC" * 30 + "TAA" + files.bases(rng, 100)
    (folder / "genes.gff").write_text(
        "c\t.\tgene\t101\t376\t.\t+\t.\tID=gene:G;Name=ABC;biotype=protein_coding\n"
        "c\t.\tmRNA\t101\t376\t.\t+\t.\tID=transcript:T;Parent=gene:G;biotype=protein_coding\n"
        "c\t.\tCDS\t101\t376\t.\t+\t0\tParent=transcript:T\n"
    )
    return files.write_fasta(folder / "ref.fa", {"c": text}), folder / "genes.gff", {"c": text}


def summaries(client, gene, folder, records, samples):
    reference, genes, contigs = gene
    given = write_vcf(folder / "in.vcf", contigs, records, samples=samples)
    return infos(annotate(client, reference, given, genes=genes, partition_length=1)[0])


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        ("0|1:5", "0|1:5", ["3Q>3Y", "3Q>3Y"]),
        ("1/1:.", "1/1:.", ["3Q>3Y", "3Q>3Y"]),
        ("0/1:.", "1/1:.", ["3Q>3Y", "3Q>3H"]),
        ("1/1:.", "0/1:.", ["3Q>3*", "3Q>3Y"]),
        ("0/1:.", "0/1:.", ["3Q>3*", "3Q>3H"]),
        ("0|1:5", "0|1:6", ["3Q>3*", "3Q>3H"]),
        ("0|1:5", "1|0:5", ["3Q>3*", "3Q>3H"]),
        ("0/0/1:.", "0/0/1:.", ["3Q>3*", "3Q>3H"]),
        ("./1:.", "0/0:.", ["3Q>3*", "3Q>3H"]),
    ],
)
def test_two_changes_of_a_codon_count_together_only_if_their_phase_is_known(
    client, gene, tmp_path, first, second, wanted
):
    records = [f"c 107 C T . GT:PS {first}", f"c 109 A C . GT:PS {second}"]
    found = summaries(client, gene, tmp_path, records, ["s"])
    assert [info["protein_change"] for info in found] == wanted
    assert found[0]["severity"] == ("HIGH" if "*" in wanted[0] else "MODERATE")
    assert (found[0]["gene"], found[0]["transcript"]) == ("ABC", "T")


def test_a_frameshift_hides_nothing_and_is_undone_only_on_its_own_haplotype(client, gene, tmp_path):
    def consequences(*genotypes):
        sites = "c 110 GG G", "c 112 C CA", "c 202 C T"
        records = [f"{site} . GT {one}" for site, one in zip(sites, genotypes, strict=True)]
        found = summaries(client, gene, tmp_path, records, ["s"])
        return [info["consequence"].partition("&")[0] for info in found]

    assert consequences("0/1", "0/1", "0/1") == ["frameshift", "frameshift", "synonymous"]
    assert consequences("0|1", "0|0", "0|1") == ["frameshift", "frameshift", "synonymous"]
    assert consequences("0|1", "0|1", "0|1") == ["missense", "missense", "synonymous"]


def test_a_polyploid_record_gets_its_consequences_and_no_masks(client, gene, tmp_path):
    records = ["c 107 C T . GT 0/0/1 0/1", "c 109 A C . GT 0/1 0/1"]
    assert summaries(client, gene, tmp_path, records, "ab")[0]["BCSQ"].startswith("stop_gained")
    assert [cells[8] for cells in lines_of(tmp_path / "annotated.vcf.gz")] == ["GT", "GT:BCSQ"]


def test_breakends_and_blocks_get_none_and_a_symbolic_allele_no_severity(client, gene, tmp_path):
    records = ["c 107 C C[c:300[", "c 108 A <NON_REF>", "c 109 A <DEL>", "c 110 G ."]
    breakend, block, deletion, plain = summaries(client, gene, tmp_path, records, [])
    assert not (breakend or block or plain)
    assert "feature_truncation" in deletion["consequence"] and "severity" not in deletion


def test_a_crash_of_csq_is_an_error_that_the_worker_outlives(client, gene, tmp_path):
    with pytest.raises(InputError, match="bcftools csq failed on c"):
        summaries(client, gene, tmp_path, ["c 107 C T . GT 0/7"], ["s"])
    assert summaries(client, gene, tmp_path, ["c 107 C T . GT 0/1"], ["s"])[0]["gene"] == "ABC"


def test_cancelling_ends_csq(client, gene, tmp_path, monkeypatch):
    (note := tmp_path / "pid").touch()
    program = f"import os, time; open({str(note)!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    monkeypatch.setattr(running, "PROGRAM", program)
    given = write_vcf(tmp_path / "in.vcf", gene[2], ["c 107 C T"])
    handle = gpf.annotate(gene[0], given, tmp_path / "out.vcf", genes=gene[1]).start(client)

    def eventually(holds):
        return any(holds() or time.sleep(0.05) for _ in range(600))

    assert eventually(note.read_text)
    handle.cancel()
    assert eventually(lambda: not psutil.pid_exists(int(note.read_text())))
    assert eventually(lambda: handle.is_done) and not (tmp_path / "out.vcf").exists()


def test_annotating_again_replaces_the_consequences(client, gene, tmp_path):
    reference, genes, contigs = gene
    records = ["c 50 " + contigs["c"][49] + " N . GT 0/1 0/0", "c 107 C T . GT:PS 0|1:107 1/1"]
    given = write_vcf(tmp_path / "in.vcf", contigs, records, samples="ab")
    first = lines_of(once := annotate(client, reference, given, genes=genes)[0])
    assert first[1][8:] == ["GT:PS:BCSQ", "0|1:107:2", "1/1:.:3"]
    twice, notes = annotate(client, reference, once.rename(tmp_path / "once.vcf.gz"), genes=genes)
    assert lines_of(twice) == first and "BCSQ are replaced" in notes
    assert len(re.findall(rb"ID=BCSQ", gzip.decompress(twice.read_bytes()))) == 2

"""Calls and genes on which csq alone would give a wrong consequence, or fail."""

import random

import pytest

from gpfdask.annotation.genes import load_genes
from gpfdask.formats.fasta import Reference
from tests.annotation.files import SENSE, annotate, infos, orf, write_fasta, write_vcf


def line(contig, kind, start, end, strand, text):
    return f"{contig}\t.\t{kind}\t{start}\t{end}\t.\t{strand}\t0\t{text}\n"


def loaded(folder, contigs, lines):
    (path := folder / "genes.gff").write_text("".join(lines))
    genes = load_genes(path, Reference.open(write_fasta(folder / "ref.fa", contigs)), folder)
    return genes, "\n".join(genes.notes)


def test_only_what_a_sample_surely_has_counts(client, tmp_path):
    contigs = dict.fromkeys("abcdef", "C" * 50 + "ATGCAA" + "GCT" * 20 + "TAA" + "C" * 50)
    lines = [line(name, "CDS", 51, 119, "+", f"ID={name}") for name in contigs]
    (genes := tmp_path / "genes.gff").write_text("".join(lines))
    cases = [
        ("a 54 C T . GT 1/1", "2Q>2Y"),
        ("a 56 A T . GT 1/1", "2Q>2Y"),
        ("b 54 C T . GT 1/1", "2Q>2*"),
        ("b\t56\t.\tA\tT\t3\tLowQual\t.\tGT\t1/1", "2Q>2H"),
        ("c 54 C T,G . GT:PS 0|2:1", "2Q>2E"),
        ("d 54 C G,T,* . GT 0/0", "2Q>2*"),
        ("e 54 C <*> . GT 0/0", None),
        ("f 54 C G,T . GT 1/2", "2Q>2*"),
    ]
    records, wanted = zip(*cases, strict=True)
    given = write_vcf(tmp_path / "in.vcf", contigs, records, samples=["s"])
    output, _ = annotate(client, write_fasta(tmp_path / "ref.fa", contigs), given, genes=genes)
    assert tuple(one.get("protein_change") for one in infos(output)) == wanted


def test_a_start_that_becomes_another_start_is_not_lost(client, tmp_path):
    contigs = dict.fromkeys("ab", "C" * 50 + "ATA" + "GCT" * 20 + "TAA" + "C" * 50)
    lines = [line(name, "CDS", 51, 116, "+", f"ID={name};transl_table=2") for name in contigs]
    (genes := tmp_path / "genes.gff").write_text("".join(lines))
    records = ["a 53 A G . GT 0/1", "b 52 T C . GT 0/1"]
    given = write_vcf(tmp_path / "in.vcf", contigs, records, samples=["s"])
    output, _ = annotate(client, write_fasta(tmp_path / "ref.fa", contigs), given, genes=genes)
    assert [one["consequence"] for one in infos(output)] == ["start_retained", "start_lost"]


def test_a_deletion_that_runs_into_a_gene_from_the_left_takes_its_end(client, tmp_path):
    forward, backward = "ATG" + "GCT" * 20 + "TAA", "TTA" + "AGC" * 20 + "CAT"
    cases = {  # the strand, the deleted bases, and the consequence
        "start": ("+", 45, 51, "start_lost"),
        "whole": ("+", 40, 130, "start_lost"),
        "stop": ("-", 45, 52, "stop_lost"),
        "utr": ("+", 45, 60, "5_prime_utr&start_lost"),
        "beside": ("+", 45, 50, None),
        "start_made_up_for": ("+", 47, 51, None),
        "stop_made_up_for": ("-", 47, 51, None),
    }
    contigs, lines, records = {}, [], []
    for name, (strand, start, end, _) in cases.items():
        gene = forward if strand == "+" else backward
        contigs[name] = text = "C" * 46 + gene[0] + "CGC" + gene + "G" * 50
        if name == "utr":
            lines.append(line(name, "mRNA", 21, 140, "+", "ID=rna"))
            lines.append(line(name, "exon", 21, 140, "+", "Parent=rna"))
        lines.append(
            line(name, "CDS", 51, 116, strand, f"ID={name}" + ";Parent=rna" * (name == "utr"))
        )
        records.append(f"{name} {start} {text[start - 1 : end]} {text[start - 1]} . GT 1")
    (genes := tmp_path / "genes.gff").write_text("".join(lines))
    given = write_vcf(tmp_path / "in.vcf", contigs, records, samples=["s"])
    output, _ = annotate(client, write_fasta(tmp_path / "ref.fa", contigs), given, genes=genes)
    assert [one.get("consequence") for one in infos(output)] == [x[-1] for x in cases.values()]


def test_a_duplication_across_an_exons_edge_is_not_just_intronic(client, tmp_path):
    intron = "GT" + "ACGGATTC" * 3 + "GATACAGCATTGACCTTTCTCTGCAG"
    text = "C" * 20 + "ATG" + "GCT" * 9 + intron + "GAACTGAAGCGTATCGGCACCTAA" + "G" * 40
    edge = 50 + len(intron)
    cases = {  # the duplicated bases, from the exon's start
        (-14, 10): ("coding_sequence&intron", "MODERATE"),
        (-13, 1): ("coding_sequence&intron", "MODERATE"),
        (-14, 0): ("intron", "MODIFIER"),
        (-14, -6): ("intron", "MODIFIER"),
    }
    contigs, lines, records = {}, [], []
    for number, (first, last) in enumerate(cases):
        contigs[name := f"c{number}"] = text
        lines.append(line(name, "mRNA", 21, edge + 24, "+", f"ID={name}"))
        for kind in "exon", "CDS":
            lines.append(line(name, kind, 21, 50, "+", f"Parent={name}"))
            lines.append(line(name, kind, edge + 1, edge + 24, "+", f"Parent={name}"))
        alt = text[edge + first - 1 : edge + last]
        records.append(f"{name} {edge + first} {alt[0]} {alt} . GT 0/1")
    (genes := tmp_path / "genes.gff").write_text("".join(lines))
    given = write_vcf(tmp_path / "in.vcf", contigs, records, samples=["s"])
    output, _ = annotate(client, write_fasta(tmp_path / "ref.fa", contigs), given, genes=genes)
    assert [(one["consequence"], one["severity"]) for one in infos(output)] == [*cases.values()]


def test_transcripts_that_cannot_be_read_along_a_strand_are_left_out(tmp_path):
    places = (1, 30), (61, 90)
    lines = [
        line("c", "mRNA", 1, 90, "+", "ID=rna7;Name=NM_1.2"),
        line("c", "mRNA", 1, 90, "?", "ID=unknown"),
        line("c", "CDS", 1, 30, "+", "Parent=unknown"),
    ]
    for place, strand in zip(places, "+-", strict=True):
        lines += [
            line("c", "CDS", *place, "+", "Parent=rna7"),
            line("c", "CDS", *place, strand, "ID=turned"),
            line("c", "CDS", *place, "-", "ID=trans;exception=trans-splicing"),
            line("c", "mRNA", *place, "+", "ID=twice"),
            line("c", "CDS", *place, "+", "Parent=twice"),
            line("c", "CDS", *place, "+", 'transcript_id "copy";'),
            line("c", "stop_codon", place[1] + 1, place[1] + 3, "+", 'transcript_id "copy";'),
        ]
    genes, notes = loaded(tmp_path, {"c": "GCT" * 40}, lines)
    assert list(genes.preferences([0])) == ["NM_1.2"]
    assert "trans-spliced or share an ID are left out: unknown, turned, trans and 2 more" in notes


@pytest.mark.parametrize("shift", [0, 2])
def test_a_mitochondrion_is_checked_by_itself(tmp_path, shift):
    """These genes have TGG but no TGA, as fission yeast's, which use the standard code."""
    rng = random.Random(1)
    text = "".join(orf(rng, 200, choices=[*SENSE, "AGA"]) for _ in range(20)) + "CC"
    lines = [
        line(name, "CDS", 600 * at + 1, 600 * at + 600, "+", f"ID={name}{at}")
        for name, count in [("chr1", 20), ("chrM", 6)]
        for at in range(count)
    ]
    genes, notes = loaded(tmp_path, {"chr1": text, "chrM": "C" * shift + text}, lines)
    assert [(group.contigs, group.code) for group in genes.groups] == [
        (["chr1", "chrM"][: 1 if shift else 2], 0)
    ]
    assert ("the genes on chrM are left out" in notes) == bool(shift)

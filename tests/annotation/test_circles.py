"""Genes across an origin, against csq on the same circle cut elsewhere."""

import random
import re

import pytest

from gpfdask.annotation.genes import load_genes
from gpfdask.formats.fasta import Reference
from tests.annotation import files
from tests.annotation.files import annotate, bases, infos, lines_of, orf, reverse, write_vcf

LENGTH, ORIGIN = 1000, 500  # where the circle is cut for us, in the text that csq gets
OVERLAPPING = 17  # genes beside the one that crosses: more than one number of FORMAT/BCSQ holds


def gene(name, strand, *spans):
    """Ensembl's lines."""
    whole = f"{spans[0][0]}\t{spans[0][1]}\t.\t{strand}\t."
    lines = [
        f"gene\t{whole}\tID=gene:{name};Name={name};biotype=protein_coding",
        f"mRNA\t{whole}\tID=transcript:{name};Parent=gene:{name};biotype=protein_coding",
        *(f"CDS\t{a}\t{b}\t.\t{strand}\t0\tParent=transcript:{name}" for a, b in spans),
    ]
    return "".join(f"c\t.\t{line}\n" for line in lines)


def by_haplotype(path, shift):
    """By position: the entries with their positions shifted, and which haplotypes have each."""

    def moved(text):
        return (int(text) + shift - 1) % LENGTH + 1

    found = {}
    for cells, info in zip(lines_of(path), infos(path), strict=True):
        text = re.sub(
            r"(?<=@)\d+|\d+(?=[ACGT]+>[ACGT]+(\+\d+[ACGT]+>[ACGT]+)*(,|$))",
            lambda at: str(moved(at[0])),
            info.get("BCSQ", ""),
        )
        masks = [cell.split(":")[-1].split(",") for cell in cells[9:] if "BCSQ" in cells[8]]
        found[moved(cells[1])] = {
            (entry, tuple(int((own + ["0"] * 9)[at // 15]) >> 2 * (at % 15) & 3 for own in masks))
            for at, entry in enumerate(text.split(","))
        }
    return found


@pytest.mark.parametrize(("strand", "is_split"), [("+", False), ("-", True), ("+", True)])
def test_they_get_what_csq_gives_on_a_linear_contig(client, tmp_path, strand, is_split):
    rng, coding = random.Random(1), orf(random.Random(2), 200)
    text = bases(rng, 200) + (coding if strand == "+" else reverse(coding)) + bases(rng, 200)
    places = [*rng.sample(range(150, 850), 60), ORIGIN, ORIGIN + 1]
    changes = {
        pos: f"{text[pos - 1]} {reverse(text[pos - 1])} . GT {rng.choice(['0|1', '1|0'])} 1|1"
        for pos in sorted(places)
    }

    def written(name, shift, *spans):
        (folder := tmp_path / name).mkdir()
        contigs, first = {"c": text[shift:] + text[:shift]}, 561 - shift
        others = (gene(f"N{n}", strand, (first, first + 209)) for n in range(OVERLAPPING))
        (genes := folder / "genes.gff").write_text(gene("X", strand, *spans) + "".join(others))
        moved = sorted(((pos - shift - 1) % LENGTH + 1, rest) for pos, rest in changes.items())
        given = write_vcf(
            folder / "in.vcf", contigs, [f"c {at} {rest}" for at, rest in moved], (), "ab"
        )
        return files.write_fasta(folder / "ref.fa", contigs), genes, given

    theirs = files.csq(*written("linear", 0, (201, 800)))
    spans = [(701, LENGTH), (1, 300)] if is_split else [(701, LENGTH + 300)]
    reference, genes, given = written("circle", ORIGIN, *spans)
    ours, notes = annotate(client, reference, given, genes=genes, partition_length=100)
    assert by_haplotype(ours, ORIGIN) == by_haplotype(theirs, 0) and "left out" not in notes
    summaries = [info.get("gene") for info in infos(ours)]
    assert summaries.count("X") == sum(200 < pos <= 800 for pos in changes)


def test_a_spliced_gene_that_fills_its_contig_stays_linear(tmp_path):
    coding = "ATG" + "CAA" * 8 + "TGA" + "CAA" * 20 + "TAA"
    text = coding[:30] + "C" * 100 + coding[30:]
    (genes := tmp_path / "genes.gff").write_text(gene("M2", "+", (1, 30), (131, len(text))))
    reference = Reference.open(files.write_fasta(tmp_path / "ref.fa", {"c": text}))
    assert [group.circles for group in load_genes(genes, reference, tmp_path).groups] == [{}]

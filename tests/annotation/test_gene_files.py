"""The same genes, as each provider writes them, give the same consequences."""

import gzip
import random

import pytest

from gpfdask.annotation.gene_checks import FEWEST_BROKEN
from gpfdask.annotation.genes import load_genes
from gpfdask.errors import InputError
from gpfdask.formats import line_blocks
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gene_models import read_gene_models
from tests.annotation import files
from tests.annotation.files import annotate, bases, infos, orf, reverse, write_vcf

LENGTH = 900
EXONS, CDS = [(101, 220), (321, 420), (521, 700)], [(151, 220), (321, 420), (521, 521)]
# The stop codon is split by an intron in one gene, and whole in the other.
CODING = {"+": CDS, "-": [*CDS[:2], (521, 620)]}


def line(contig, kind, span, strand, text, phase="."):
    start, end = span if strand != "-" else (2 * LENGTH + 1 - span[1], 2 * LENGTH + 1 - span[0])
    return f"{contig}\tsource\t{kind}\t{start}\t{end}\t.\t{strand}\t{phase}\t{text}\n"


def cds_lines(contig, spans, strand, text):
    before = [sum(end - start + 1 for start, end in spans[:at]) for at in range(len(spans))]
    return [
        line(contig, "CDS", s, strand, text, -n % 3) for s, n in zip(spans, before, strict=True)
    ]


def ensembl(strand, gene, name):
    parent, last = f"Parent=transcript:{name}", CODING[strand][-1][1]
    return [
        line(1, "gene", (101, 700), strand, f"ID=gene:E{gene};Name={gene};biotype=protein_coding"),
        line(
            1,
            "mRNA",
            (101, 700),
            strand,
            f"ID=transcript:{name};Parent=gene:E{gene};biotype=protein_coding",
        ),
        *(line(1, "exon", span, strand, parent) for span in EXONS),
        *cds_lines(1, CODING[strand], strand, parent),
        line(1, "five_prime_UTR", (101, 150), strand, parent),
        line(1, "three_prime_UTR", (last + 1, 700), strand, parent),
    ]


def gencode(strand, gene, name):
    facts = f"gene_id=E{gene};gene_type=protein_coding;gene_name={gene}"
    own = f"{facts};transcript_id={name};transcript_type=protein_coding;tag=basic,MANE_Select"
    return [
        line("chr1", "gene", (101, 700), strand, f"ID=E{gene};{facts}"),
        line("chr1", "transcript", (101, 700), strand, f"ID={name};Parent=E{gene};{own}"),
        *(
            line("chr1", "exon", span, strand, f"ID=exon:{span[0]};Parent={name};{own}")
            for span in EXONS
        ),
        *cds_lines("chr1", CODING[strand], strand, f"ID=CDS:{name};Parent={name};{own}"),
        line("chr1", "five_prime_UTR", (101, 150), strand, f"ID=UTR5:{name};Parent={name};{own}"),
    ]


def refseq(strand, gene, name):
    contig, parent = "NC_000001.11", f"Parent=rna-{name};gene={gene}"
    return [
        line(contig, "region", (1, LENGTH), "+", f"ID={contig}:1..9;Name=1;chromosome=1"),
        line(
            contig,
            "gene",
            (101, 700),
            strand,
            f"ID=gene-{gene};Name={gene};gene_biotype=protein_coding",
        ),
        line(
            contig,
            "mRNA",
            (101, 700),
            strand,
            f"ID=rna-{name};Parent=gene-{gene};Name={name};gene={gene}",
        ),
        *(line(contig, "exon", span, strand, f"ID=exon-{span[0]};{parent}") for span in EXONS),
        *cds_lines(contig, CODING[strand], strand, f"ID=cds-NP{gene};{parent};Note=a%3B b"),
        line("NT_187361.1", "gene", (1, 50), "+", f"ID=gene-X{gene};Name=X"),
        line("NT_187361.1", "lnc_RNA", (1, 50), "+", f"ID=rna-X{gene};Parent=gene-X{gene}"),
    ]


def gtf(strand, gene, name):
    text = f'gene_id "E{gene}"; transcript_id "{name}"; gene_name "{gene}"; level 2;'
    cds, stops = [*CDS[:2], (521, 617)], [(618, 620)]
    if strand == "+":
        cds, stops = [CDS[0], (321, 418)], [(419, 420), (521, 521)]
    return [
        line("chr1", "gene", (101, 700), strand, f'gene_id "E{gene}"; transcript_id "";'),
        *(line("chr1", "exon", span, strand, text) for span in EXONS),
        *cds_lines("chr1", cds, strand, text),
        *(line("chr1", "stop_codon", span, strand, text, 0) for span in stops),
        line("chr1", "UTR", (stops[-1][0], 700), strand, text),
    ]


def written(path, dialect):
    path.write_text(
        "##gff-version 3\n" + "".join(dialect("+", "AA", "T1") + dialect("-", "BB", "T2"))
    )
    return path


@pytest.fixture(scope="module")
def spliced(tmp_path_factory):
    """A gene on each strand, a SNP at every base, and what csq says by Ensembl's file."""
    folder, rng, halves = tmp_path_factory.mktemp("spliced"), random.Random(3), []
    for spans in CODING.values():
        half, places = list(bases(rng, LENGTH)), [at for a, b in spans for at in range(a - 1, b)]
        for at, base in zip(places, orf(rng, len(places) // 3), strict=True):
            half[at] = base
        halves.append("".join(half))
    contigs = {"1": (text := halves[0] + reverse(halves[1]))}
    records = [f"1 {at} {base} {reverse(base)}" for at, base in enumerate(text, 1)]
    reference = files.write_fasta(folder / "ref.fa", contigs)
    given = write_vcf(folder / "in.vcf", contigs, records)
    return reference, given, infos(files.csq(reference, written(folder / "e.gff", ensembl), given))


@pytest.mark.parametrize("dialect", [ensembl, gencode, refseq, gtf])
def test_each_providers_file(client, spliced, tmp_path, dialect):
    reference, given, wanted = spliced
    found = infos(annotate(client, reference, given, genes=written(tmp_path / "genes", dialect))[0])
    assert [set(one.get("BCSQ", "").split(",")) for one in found] == [
        set(one.get("BCSQ", "").split(",")) for one in wanted
    ]
    terms = {term for one in found for term in one.get("consequence", "").split("&")}
    assert terms >= {"5_prime_utr", "3_prime_utr", "splice_donor", "stop_lost", "start_lost"}


@pytest.mark.parametrize(
    ("holders", "kind", "own_id"),
    [
        (["gene"], "CDS", "ID=c{};"),
        (["gene"], "CDS", ""),
        (["gene", "mRNA"], "CDS", "ID=c{};"),
        (["mRNA"], "cds", ""),
        ([], "CDS", "ID=c{};"),
    ],
    ids=["no mRNA", "no mRNA or IDs", "one ID for both", "lower case", "no parent"],
)
def test_a_draft_annotation_keeps_its_cds_spliced(tmp_path, holders, kind, own_id):
    lines = [line(1, "CDS", (1, 90), "+", "ID=other")]
    for strand, spans in CODING.items():
        lines += [line(1, one, (101, 700), strand, f"ID=g{strand}") for one in holders]
        pieces = enumerate(cds_lines(1, spans, strand, f"@Parent=g{strand}"))
        lines += [x.replace("@", own_id.format(n)).replace("CDS", kind) for n, x in pieces]
    (path := tmp_path / "genes.gff").write_text("".join(lines))
    transcripts, parts = read_gene_models(path)
    pieces = parts[parts.type == "CDS"].groupby("transcript").size()
    assert dict(zip(transcripts["name"][pieces.index], pieces, strict=True)) == {
        "other": 1,
        "g+": 3,
        "g-": 3,
    }


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: ("# \xe9\n\n" + text.rstrip()).encode("latin-1"),
        lambda text: (
            text.replace('"', '""')
            .replace("\tgene_id", '\t"gene_id')
            .replace(";\n", ';"\n')
            .encode()
        ),
    ],
    ids=["gzip", "windows", "latin-1", "spreadsheet"],
)
def test_a_file_as_users_save_it(spliced, tmp_path, saved):
    def loaded(path):
        return load_genes(path, Reference.open(spliced[0]), tmp_path).groups[0].gff.read_text()

    clean = written(tmp_path / "clean.gtf", gtf)
    (other := tmp_path / "other.gtf").write_bytes(saved(clean.read_text()))
    assert loaded(other) == loaded(clean)


@pytest.mark.parametrize("dialect", [refseq, gtf])
def test_a_transcript_may_lie_in_several_blocks_of_its_file(
    spliced, tmp_path, monkeypatch, dialect
):
    def loaded():
        path = written(tmp_path / "genes", dialect)
        genes = load_genes(path, Reference.open(spliced[0]), tmp_path)
        return genes.notes, [group.gff.read_text() for group in genes.groups]

    whole = loaded()
    monkeypatch.setattr(line_blocks, "BLOCK", 400)
    assert loaded() == whole


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1\t100\t200\tBRCA1\n", "line 1 .* 9 columns"),
        (line(1, "region", (1, 9), "+", "ID=a"), "no transcripts"),
        (line(1, "CDS", (9, 1), "+", "ID=a"), "after its own end"),
        (line("other", "CDS", (1, 9), "+", "ID=a"), "another assembly.* names other, against 1"),
        (line(1, "CDS", (5001, 5009), "+", "ID=a"), "another assembly.* past the ends"),
        (line(1, "CDS", (1, 9), "+", "ID=a;transl_table=7"), "no genetic code"),
    ],
)
def test_a_bad_file_is_refused(spliced, tmp_path, text, message):
    (genes := tmp_path / "genes.gff").write_text(text)
    with pytest.raises(InputError, match=message):
        load_genes(genes, Reference.open(spliced[0]), tmp_path)


def test_a_contigs_name_may_be_escaped(tmp_path):
    (path := tmp_path / "genes.gff").write_text(
        line("HG002%231%23chr1", "CDS", (1, 9), "+", "ID=a")
    )
    assert read_gene_models(path).transcripts.contig.tolist() == ["HG002#1#chr1"]


def test_a_transcript_may_go_past_a_contigs_end_unless_its_cds_does(client, tmp_path):
    contigs = {"c": "C" * 100}
    lines = [
        line("c", "lnc_RNA", (51, 500), "+", "ID=long"),
        line("c", "CDS", (11, 100), "+", "ID=fits", 0),
        line("c", "CDS", (12, 101), "+", "ID=cut", 0),
    ]
    given = write_vcf(tmp_path / "in.vcf", contigs, ["c 90 C A"])
    reference, genes = files.write_fasta(tmp_path / "ref.fa", contigs), tmp_path / "genes.gff"
    for chosen, gene in (lines[::2], "long"), (lines[1:], "fits"):
        genes.write_text("".join(chosen))
        output, notes = annotate(client, reference, given, genes=genes)
        assert infos(output)[0]["gene"] == gene and "left out: cut" in notes


def test_a_few_broken_frames_are_noted_and_more_refused(tmp_path):
    reference = Reference.open(files.write_fasta(tmp_path / "ref.fa", {"c": "ATGTAA" * 200}))

    def load(count):
        lines = (line("c", "CDS", (30 * n + 1, 30 * n + 30), "+", f"ID={n}") for n in range(count))
        (genes := tmp_path / "genes.gff").write_text("".join(lines))
        return load_genes(genes, reference, tmp_path)

    assert "another assembly" in load(FEWEST_BROKEN - 1).notes[0]
    with pytest.raises(InputError, match="another assembly"):
        load(FEWEST_BROKEN)


BACTERIA = {
    "NCBI": [
        ("gene", "ID=gene-b1;Name=dnaA;gene_biotype=protein_coding;locus_tag=b1"),
        ("CDS", "ID=cds-WP_1.1;Parent=gene-b1;Name=WP_1.1;gene=dnaA;transl_table=11"),
    ],
    "NCBI's GTF": [("CDS", 'gene_id "b1"; transcript_id ""; gene "dnaA"; transl_table "11";')],
    "a GTF with a note": [("CDS", 'gene_id "dnaA"; note "short; gene is cut"; transl_table "11";')],
    "Prokka": [("CDS", "ID=P_1;Name=dnaA;gene=dnaA;locus_tag=P_1;product=Initiator, putative")],
    "Prokka's compliant": [
        ("gene", "ID=P_1_gene;Name=dnaA;gene=dnaA"),
        ("mRNA", "ID=P_1_mRNA;Name=dnaA;gene=dnaA"),
        ("CDS", "ID=P_1;Parent=P_1_gene,P_1_mRNA;gene=dnaA"),
    ],
    "Bakta": [("CDS", "ID=B_5;Name=Replication initiator protein;locus_tag=B_5;gene=dnaA")],
}


@pytest.mark.parametrize("annotator", BACTERIA)
def test_a_bacteriums_genes(client, tmp_path, annotator):
    rng = random.Random(4)
    text = "C" * 50 + "GTGCAA" + orf(rng, 98) + "C" * 150
    lines = [line("c", kind, (51, 350), "+", own, 0) for kind, own in BACTERIA[annotator]]
    lines.append(line("c", "tRNA", (401, 470), "+", "ID=t1;gene=trnA;product=tRNA-Ala"))
    (genes := tmp_path / "genes.gff").write_text("".join(lines) + f"##FASTA\n>c\n{text}\n")
    reference = files.write_fasta(tmp_path / "ref.fa", {"c": text})
    records = ["c 52 T C . GT 1", "c 54 C T . GT 1", "c 420 C T . GT 1", "c 490 C T . GT 1"]
    given = write_vcf(tmp_path / "in.vcf", {"c": text}, records, samples="s")
    output, notes = annotate(client, reference, given, genes=genes)
    assert [(one.get("gene"), one.get("consequence")) for one in infos(output)] == [
        ("dnaA", "start_lost"),
        ("dnaA", "stop_gained"),
        ("trnA", "non_coding"),
        (None, None),
    ]
    assert "genetic code 11" in notes


def test_a_mitochondrion_has_its_own_code_beside_the_nucleus(client, tmp_path):
    text = "C" * 50 + "ATGTGGAGC" + orf(random.Random(5), 97) + "C" * 50
    contigs = {"chr1": text, "chrM": text}
    lines = [line(name, "CDS", (51, 350), "+", f"ID=in{name}", 0) for name in ("1", "MT")]
    (genes := tmp_path / "genes.gff").write_text("".join(lines))
    records = [f"{name} {change}" for name in contigs for change in ("56 G A", "59 C A")]
    given = write_vcf(tmp_path / "in.vcf", contigs, records)
    output, notes = annotate(
        client, files.write_fasta(tmp_path / "ref.fa", contigs), given, genes=genes
    )
    found = [one["consequence"] for one in infos(output)]
    assert found == ["stop_gained", "missense", "synonymous", "stop_gained"]
    assert "genetic code 2, of vertebrate mitochondria, is used for chrM" in notes


@pytest.mark.parametrize(
    ("name", "length", "further", "code"),
    [
        ("chrM", 16_569, ["TGA"], 2),
        ("mitochondrion_genome", 19_000, ["TGA", "AGA"], 5),
        ("Mito", 85_000, ["TGA", *["AGA"] * 40], 3),
        ("Mt", 360_000, ["AGA"], 0),
        ("Pt", 150_000, [], 11),
        ("mycoplasma", 50_000, ["TGA"], 4),
    ],
)
def test_the_code_that_genes_show(tmp_path, name, length, further, code):
    text = orf(random.Random(6), 3000, choices=files.SENSE + further).ljust(length, "C")
    (genes := tmp_path / "genes.gff").write_text(line(name, "CDS", (1, 9000), "+", "ID=a", 0))
    reference = Reference.open(files.write_fasta(tmp_path / "ref.fa", {name: text}))
    assert load_genes(genes, reference, tmp_path).groups[0].code == code

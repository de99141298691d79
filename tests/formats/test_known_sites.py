import numpy as np
import pysam
import pytest

from gpfdask import InputError
from gpfdask.formats import bgzf, known_sites, text, vcf_text
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Spans
from tests.support import scanned, shared, tool

COLUMNS = "#CHROM POS ID REF ALT\n"


def load(path, reference):
    """The tables of a file's chunks, and the note on it."""
    survey, file = scanned(vcf_text.VcfSurvey(path), path.parent)
    known_sites.check_header(survey, reference)
    chunks = [
        known_sites.read_chunk(one, file, reference, survey.contig_lengths) for one in survey.chunks
    ]
    summaries, tables = zip(*chunks, strict=True)
    return tables, known_sites.check_sites(survey, summaries, reference)


@pytest.fixture
def load_text(tmp_path):
    def load_text(content, store=bytes):
        (tmp_path / "ref.fa").write_text(">chr1\nACGTACGTAC\n")
        (tmp_path / "sites.vcf").write_bytes(store(content.replace(" ", "\t").encode()))
        return load(tmp_path / "sites.vcf", Reference.open(tmp_path / "ref.fa"))

    return load_text


def test_the_sites_of_a_stretch_are_those_that_pysam_finds(sample, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 500)
    monkeypatch.setattr(text, "PIECE", 100)
    monkeypatch.setattr(vcf_text, "CHUNK_BYTES", 900)
    monkeypatch.setattr(vcf_text, "SLICE_BYTES", 200)
    reference = Reference.open(sample.reference)
    tables, note = load(sample.known_sites, reference)
    spans = {"chr1": (9_000, 36_000), "chr2": (0, 7_000)}
    edges = np.array(list(spans.values())).T
    sites = known_sites.select(tables, reference.genome, Spans(np.arange(2), *edges))
    with pysam.VariantFile(str(sample.known_sites)) as file:
        near = [r for r in file if r.chrom in spans]
    near = [r for r in near if r.stop > spans[r.chrom][0] and r.start < spans[r.chrom][1]]
    found = sites.contig, sites.start, sites.end, sites.alt.to_strings().to_pylist()
    assert list(zip(*found, strict=True)) == [(r.rid, r.start, r.stop, r.alts[0]) for r in near]
    assert len(near) > 20 and len(tables) > 2 and note == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("##contig=<ID=1,length=9>\n" + COLUMNS, "'1' has 9 bases there, against 10"),
        (COLUMNS + "X 1 . A C\n", "its contigs are 'X', against 'chr1'; .*--rename-chrs"),
        (COLUMNS + "chr1 1 . G C\n", "REF differs from it at 1 of 1 sites, first on line 2"),
        (COLUMNS + "chr1 99 . G C\n", "line 2 .*: the site lies past its contig's end"),
        ("##contig=<ID=chr1,length=9>\n" + COLUMNS, "'chr1' has 9 bases there, against 10"),
        (f"##contig=<ID=chr1,length={'9' * 5000}>\n" + COLUMNS, "bases there, against 10"),
        (COLUMNS + "chr1 one . A C\n", "line 2 .*: POS is not a position"),
        (COLUMNS + "chr1 1\n", "should have 5 columns"),
        (COLUMNS, "holds no sites"),
        (COLUMNS.replace("\n", "\r") + "chr1 1 . A C\r", "its lines end in CR alone"),
        ("chr1 0 10\n", "not a VCF file"),
        ('"##INFO=<ID=A,Number=1>"\n' + COLUMNS, "a spreadsheet has put quotes"),
        (COLUMNS + 'chr1 1 . A "C,G"\n', "line 2 .*: a spreadsheet has put quotes"),
    ],
)
def test_unusable_sites_are_refused(load_text, content, message):
    with pytest.raises(InputError, match=message):
        load_text(content)


def test_lines_keep_their_numbers_across_slices(load_text, monkeypatch):
    monkeypatch.setattr(text, "PIECE", 10)
    monkeypatch.setattr(vcf_text, "SLICE_BYTES", 30)
    with pytest.raises(InputError, match=r"line 42 .*: POS is not a position"):
        load_text(COLUMNS + "chr1 1 . A C\n\n" * 20 + "chr1 one . A C")


def test_bgzf_that_is_cut_between_blocks_is_refused(load_text):
    with pytest.raises(InputError, match="cut short"):
        load_text(COLUMNS + "chr1 1 . A C\n", bgzf.compress)


def by_htslib(path):
    try:
        with pysam.VariantFile(str(path)) as file:
            return [(r.chrom, r.pos, r.id or ".", r.ref, ",".join(r.alts or ".")) for r in file]
    except (OSError, ValueError):
        return None


def test_valid_files_are_parsed_as_by_htslib(tmp_path):
    files = {path: by_htslib(path) for path in shared("data/formats/vcf").glob("*/passed/*.vcf")}
    parsed = {path: records for path, records in files.items() if records is not None}
    assert len(parsed) > 60
    for path, records in parsed.items():
        survey, file = scanned(vcf_text.VcfSurvey(path), tmp_path)
        chunks = [chunk.read(file).columns(5) for chunk in survey.chunks]
        rows = [zip(*(column.to_pylist() for column in chunk), strict=True) for chunk in chunks]
        assert [row for some in rows for row in some] == records, path


def test_sites_on_further_contigs_are_noted(load_text):
    _, note = load_text(COLUMNS + "chr1 1 . A C\ndecoy 1 . A C\n")
    assert note == ["sites.vcf: 1 sites are on contigs that the reference lacks: 'decoy'"]


@pytest.mark.parametrize("name", ["1", "Chr01", "NC_000001.11"])
def test_sites_under_another_name_are_matched(load_text, name):
    (table,), notes = load_text(f"{COLUMNS}{name} 3 rs1 G C\n")
    assert table.select(["start", "id"]).to_pylist() == [{"start": 8, "id": "rs1"}]
    assert notes == [f"sites.vcf: chromosome names differ, and are matched: '{name}' as 'chr1'"]


def test_an_id_keeps_its_letters_beside_another_encoding(load_text):
    latin = b"chr1\t2\t.\tC\tA\t.\t.\tNOTE=caf\xe9\n"
    (table,), _ = load_text(COLUMNS + "chr1 1 ΔF508 A C\n", lambda content: content + latin)
    assert table["id"].to_pylist() == ["ΔF508", "."]


def test_a_mitochondrion_of_another_length_is_left_out(tmp_path):
    (tmp_path / "ref.fa").write_text(">chr1\nACGT\n>chrM\nACGTAC\n")
    content = f"##contig=<ID=MT,length=5>\n{COLUMNS}1 1 . A C\nMT 1 . A C\n"
    (tmp_path / "sites.vcf").write_text(content.replace(" ", "\t"))
    (table,), notes = load(tmp_path / "sites.vcf", Reference.open(tmp_path / "ref.fa"))
    assert len(table) == 1 and "'MT' has 5 bases there, against 6 of 'chrM'; lift" in notes[1]


@pytest.mark.parametrize("kind", ["b", "u"])
def test_bcf_gives_the_sites_of_its_vcf(sample, tmp_path, kind):
    tool("bcftools", "view", f"-O{kind}", "-o", path := tmp_path / "sites", sample.known_sites)
    reference = Reference.open(sample.reference)
    (table,), _ = load(path, reference)
    assert len(table) > 20 and [table] == list(load(sample.known_sites, reference)[0])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="sites: the file is cut short"):
        load(path, reference)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_named(load_text, encoding):
    with pytest.raises(InputError, match=r"sites\.vcf: this is UTF-16"):
        load_text(COLUMNS + "chr1 1 . A C\n", lambda content: content.decode().encode(encoding))

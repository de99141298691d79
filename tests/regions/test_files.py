"""Files as users bring them, and folders as they are written."""

import codecs
import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask.regions as gl
from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.regions.recognition import parser_for
from gpfdask.regions.storage.joining import spell_numbers
from gpfdask.regions.storage.words import WINDOW
from tests.formats.bed_dialects import BED_DIALECTS
from tests.support import shared

BED = "chr1\t100000\t100500\tgène 1\t0.5\t+\nchrUn_KI270302v1\t0\t7\tb\t.\t.\nchr1\t5\t5\tc\t3\t-\n"
ROWS = [
    ["chr1", 100_000, 100_500, "+", "gène 1", 0.5],
    ["chrUn_KI270302v1", 0, 7, "*", "b", None],
    ["chr1", 5, 5, "-", "c", 3],
]
FORMS = {
    "clean": BED,
    "crlf": BED.replace("\n", "\r\n"),
    "added to crlf lines": BED.replace("\t+", "\r\t+"),
    "no last newline": BED.rstrip(),
    "byte-order mark": codecs.BOM_UTF8.decode() + BED,
    "blank lines": "\n" + BED.replace("\n", "\n \n\t\t\t\t\t\n"),
    "preamble": 'browser position chr1:1-9\ntrack name="a b c d e f"\n# note\n' + BED,
    "header": "chrom\tchromStart\tchromEnd\tname\tscore\tstrand\n" + BED,
    "padding": BED.replace("\t", " \t "),
    "written by R": BED.replace("100000", "1e+05").replace("\t.\t", "\tNA\t"),
    "written by pandas": BED.replace("100500", "100500.0").replace("\t.\t", "\t\t"),
    "quoted": "".join('"' + line.replace("\t", '"\t"') + '"\n' for line in BED.splitlines()),
    "texts quoted": BED.replace("gène 1", '"gène 1"').replace("\t-", '\t"-"'),
    "joined by cat": BED.replace("\nchr1", "\n\ufeffchr1"),
    "ragged": BED.replace("b\t.\t.", "b"),
    "spaces": BED.replace("chr1\t5\t5\tc\t3\t-", "chr1  5 5   c 3 - "),
}


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rows(dataset):
    regs = dataset.materialize().regs
    return regs.astype(object).where(regs.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_bed_file_gives_the_same(form, tmp_path):
    content = FORMS[form].encode()
    assert rows(gl.load_from_file(saved(tmp_path / "é [1].BED", content))) == ROWS
    assert rows(gl.load_from_file(saved(tmp_path / "a.bed.gz", gzip.compress(content)))) == ROWS
    gl.set_partition_size(2)
    assert rows(gl.load_from_file(saved(tmp_path / "cut.bed", content))) == ROWS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"chr1\t9\t5", "in that order, but are '9' and '5'"),
        (b"chr1\t-1\t5", "whole numbers from 0"),
        (b"chr1\t1.5\t5", "whole numbers"),
        (b"chr1\t1.000\t5.000", "whole numbers"),
        (b"chr1\t1.23E+08\t1.24E+08", "spreadsheet may have rounded"),
        (b"chr1\t1,000\t5,000", "whole numbers"),
        (b"chr1\t1\t99999999999999999999", "whole numbers"),
        (b"chrom\tstart\tend", "whole numbers"),
        (b"\t1\t5", "chromosome .* is empty"),
        (b"Total\t1\t5", "row of totals"),
        (b"chr1:1-5", "3 or more columns"),
        (b"chr1\t1\t5\tx\thigh", r"score \(column 5\) is to be of type double, but is 'high'"),
        (b"chr1\t1\t5\tg\xe8ne", "not UTF-8"),
    ],
)
def test_a_bad_line_is_named(line, cause, tmp_path):
    gl.set_partition_size(10)
    path = saved(tmp_path / "bad.bed", BED.encode() * 20 + line + b"\n" + BED.encode())
    parser = parser_for([str(saved(tmp_path / "good.bed", BED))])
    with pytest.raises(InputError, match=f"bad.bed, line 61 .*{cause}"):
        gl.load_from_file(path, parser).materialize(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(BED.encode() * 99)[:-20], "cut short"),
        (bgzf.compress(BED.encode()), "cut short"),
        (BED.encode("utf-16"), "this is UTF-16"),
        (BED.replace("\n", "\r"), "CR alone"),
        ("# title\n" + BED.replace("\n", "\r"), "CR alone"),
        (BED * 30_000 + BED.replace("\n", "\r"), "CR alone"),
        (BED.replace("\n", "\n\r"), "CR alone"),
        (BED.replace("\n", "\r "), "CR alone"),
    ],
    ids=[
        "cut",
        "cut between blocks",
        "utf-16",
        "cr",
        "cr after a title",
        "late cr",
        "lf cr",
        "indented cr",
    ],
)
def test_a_bad_file_is_named(content, cause, tmp_path):
    with pytest.raises(InputError, match=f"bad.bed: .*{cause}"):
        gl.load_from_file(saved(tmp_path / "bad.bed", content)).materialize()


def test_whole_bgzip_is_read(tmp_path):
    path = saved(tmp_path / "a.bed.gz", bgzf.compress(BED.encode()) + bgzf.EOF)
    assert rows(gl.load_from_file(path)) == ROWS


@pytest.mark.parametrize("dialect", BED_DIALECTS)
def test_bed_as_other_programs_write_it(dialect, tmp_path):
    dataset = gl.load_from_file(saved(tmp_path / "a.bed", BED_DIALECTS[dialect]))
    assert [row[:3] for row in rows(dataset)] == [["chr1", 999, 1200], ["chr2", 0, 4]]


@pytest.mark.parametrize(
    "header", ['"chr"\t"start"\t"end"', "\tchr\tstart\tend", "V1\tV2\tV3", "\t0\t1\t2"]
)
def test_row_numbers_are_not_taken_for_chromosomes(header, tmp_path):
    path = saved(tmp_path / "a.bed", f"{header}\n1\t7\t100\t200\n")
    assert rows(gl.load_from_file(path)) == [["7", 100, 200, "*"]]
    with pytest.raises(InputError, match="line 1 "):
        rows(gl.load_from_file(path, gl.parsers.BasicParser()))


def test_a_table_of_r_keeps_its_strands_and_headings(tmp_path):
    text = "seqnames start end width strand gene_id\nBRCA1 17 11 20 10 - 672\n"
    dataset = gl.load_from_file(saved(tmp_path / "a.bed", text))
    assert dataset.schema[:3] == ["row_name", "width", "gene_id"]
    assert rows(dataset) == [["17", 10, 20, "-", "BRCA1", 10, 672]]
    saved(tmp_path / "b.bed", BED)
    with pytest.raises(InputError, match=r"b\.bed: its columns or separators differ"):
        gl.load_from_path(tmp_path)


@pytest.mark.parametrize("line", ["chr1\t9\t5", "chr1\t\t", "1\t#REF!\t#REF!", "s1:1-5", "s1 5"])
def test_a_faulty_first_line_is_no_title(line, tmp_path):
    with pytest.raises(InputError, match="line 1 "):
        rows(gl.load_from_file(saved(tmp_path / "a.bed", f"{line}\n{BED}")))


@pytest.mark.parametrize("last", ["", "x,c,1,2\n"])
def test_rows_with_words_for_positions_are_no_headers(last, tmp_path):
    path = saved(tmp_path / "a.csv", f"trait,c,NR,NR\nother,c,NR,NR\n{last}")
    parser = gl.parsers.RegionParser(None, 1, 2, 3, None, None, ",")
    with pytest.raises(InputError, match="whole numbers"):
        rows(gl.load_from_file(path, parser))


@pytest.mark.parametrize(
    ("header", "sixths", "strands"),
    [
        ("", ["1", "-1", "0"], "+-*"),
        ("", ["1.0", "-1.0", ""], "+-*"),
        ("chr start end name score strand\n", ["1", "+1"], "++"),
        ("", ["1", "1"], "**"),
        ("", ["1", "-1", "2"], "***"),
    ],
)
def test_biomarts_strands_are_told_from_counts(header, sixths, strands, tmp_path):
    path = saved(tmp_path / "a.bed", header + "".join(f"c\t1\t9\tx\t0\t{s}\n" for s in sixths))
    dataset = gl.load_from_file(path)
    assert "".join(row[3] for row in rows(dataset)) == strands
    assert ("5" in dataset.schema) == (set(strands) == {"*"})


def test_biomarts_strands_by_a_parser_and_in_a_frame(tmp_path):
    frame = pd.DataFrame({"chr": "c", "start": 1, "stop": 9, "strand": [1, -1, None]})
    frame.to_csv(path := tmp_path / "mart.csv", index=False)
    by_parser = gl.load_from_file(path, gl.parsers.RegionParser(None, 0, 1, 2, 3, None, ","))
    for dataset in by_parser, gl.from_pandas(frame).to_GMQLDataset():
        assert [row[3] for row in rows(dataset)] == ["+", "-", "*"]


@pytest.mark.parametrize("quote", ["", '"'])
def test_cells_end_anywhere_in_a_window_and_positions_have_any_length(quote, tmp_path):
    lengths = range(1, 3 * WINDOW)
    starts = [int("12345678901"[: 1 + length % 11]) for length in lengths]
    rows = [["chr1", at, at + 9, "n" * size] for at, size in zip(starts, lengths, strict=True)]
    text = "\n".join(f"{one}\t{a}\t{b}\t{quote}{name}{quote}" for one, a, b, name in rows)
    (path := tmp_path / "a.bed").write_text(text)
    dataset = gl.load_from_file(path)
    assert dataset.materialize().regs.drop(columns="strand").to_numpy().tolist() == rows
    assert dataset.project([]).materialize().regs.start.tolist() == starts


def test_quotes_within_values_are_kept(tmp_path):
    path = saved(tmp_path / "a.csv", '"say ""a"", b",c,1,2\n')
    parser = gl.parsers.RegionParser(None, 1, 2, 3, None, [(0, "name", "string")], ",")
    assert rows(gl.load_from_file(path, parser)) == [["c", 1, 2, "*", 'say "a", b']]
    dataset = gl.load_from_file(saved(tmp_path / "a.bed", 'c\t1\t2\t"open\t5\t-\n'))
    written = dataset.reg_project(new_field_dict={"new": '"a"'}).materialize(
        tmp_path / "out", all_load=False
    )
    assert rows(written) == [["c", 1, 2, "-", '"open', 5, '"a"']]


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"lineterminator": "\r\n", "quoting": csv.QUOTE_NONNUMERIC},
        {"quoting": csv.QUOTE_NONNUMERIC, "doublequote": False, "escapechar": "\\"},
    ],
    ids=["pandas", "all texts", "R"],
)
def test_a_quoted_tab_shifts_no_column(style, tmp_path):
    names = ["a\tb", 'a 5" b\t7\t+', '"a" b\t"c"', "plain"]
    table = [["c", start, 9, name, 5, "-", name] for start, name in enumerate(names)]
    pd.DataFrame(table).to_csv(tmp_path / "a.bed", sep="\t", header=False, index=False, **style)
    expected = [["c", start, 9, "-", name, 5, name] for start, name in enumerate(names)]
    assert rows(gl.load_from_file(tmp_path / "a.bed")) == expected


def test_quotes_that_enclose_no_cell_hide_no_tab(tmp_path):
    path = saved(tmp_path / "a.bed", 'c\t1\t2\t"open\t5\t-\t"x"\nc\t3\t4\t"a" b\t6\t+\t5"\n')
    assert rows(gl.load_from_file(path)) == [
        ["c", 1, 2, "-", '"open', 5, "x"],
        ["c", 3, 4, "+", '"a" b', 6, '5"'],
    ]


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("name", ["HLA-A, x", "ATP synthase 5", "a; b"])
@pytest.mark.parametrize("heading", ["name", "Gene % name"])
def test_a_first_column_of_free_text_does_not_decide_the_separator(
    heading, name, separator, tmp_path
):
    frame = pd.DataFrame({heading: [name, "b"], "chr": "7", "start": [10, 30], "end": 50, "n": 2})
    frame.to_csv(tmp_path / "a.bed", sep=separator, index=False)
    expected = [["7", 10, 50, "*", name, 2], ["7", 30, 50, "*", "b", 2]]
    assert rows(gl.load_from_file(tmp_path / "a.bed")) == expected


@pytest.mark.parametrize("separator", "\t,;")
def test_separators_in_texts_move_no_column_under_an_index(separator, tmp_path):
    name = "a,;\tb\tc"
    frame = pd.DataFrame({"end": [50], "chr": "7", "start": 10, "name": name, "note": "d\te\tf"})
    frame.to_csv(tmp_path / "a.bed", sep=separator)
    assert rows(gl.load_from_file(tmp_path / "a.bed")) == [["7", 10, 50, "*", name, "d\te\tf"]]


def test_row_numbers_without_headings_are_never_taken_for_chromosomes(tmp_path):
    frame = pd.DataFrame({"chr": ["7", "X"], "start": [100, 300], "end": 500, "name": "a"})
    frame.to_csv(path := tmp_path / "a.bed", sep="\t", header=False)
    assert rows(gl.load_from_file(path)) == [["7", 100, 500, "*", "a"], ["X", 300, 500, "*", "a"]]
    frame.assign(chr="7").to_csv(path, sep="\t", header=False)
    with pytest.raises(InputError, match=r"a\.bed: .* row numbers of R or pandas"):
        gl.load_from_file(path)
    ploidies = saved(path, "1\t1\t500\t2\n2\t1\t400\t3\n")
    assert rows(gl.load_from_file(ploidies)) == [["1", 1, 500, "*", "2"], ["2", 1, 400, "*", "3"]]


@pytest.mark.parametrize("name", ["a.bed", "mart_export.txt", "a.csv"])
@pytest.mark.parametrize(
    "headings",
    [
        "chromosome_name,start_position,other,end_position",
        "Chromosome/scaffold name,Gene start (bp),Transcript end (bp),Gene end (bp)",
        "Chr,Start,Length,End",
    ],
)
def test_tables_whose_headings_show_that_they_count_from_one(headings, name, tmp_path):
    path = saved(tmp_path / name, f"{headings}\n7,11,40,50\n")
    assert rows(gl.load_from_file(path)) == [["7", 10, 50, "*", 40]]


def test_another_table_needs_a_parser_to_say_how_it_counts(tmp_path):
    with pytest.raises(InputError, match="from 0 or 1"):
        gl.load_from_file(saved(tmp_path / "a.csv", "chr,start,end\n7,11,50\n"))


def test_a_gtf_from_pandas_without_quoting_keeps_its_values(tmp_path):
    line = ["c", "s", "gene", 1, 9, ".", "+", ".", 'gene_id "a;b"; tag "x"; tag "y";']
    style = {"quoting": csv.QUOTE_NONE, "escapechar": "\\"}
    pd.DataFrame([line]).to_csv(tmp_path / "a.gtf", sep="\t", header=False, index=False, **style)
    assert rows(gl.load_from_file(tmp_path / "a.gtf"))[0][-2:] == ["a;b", "x,y"]


def test_further_columns_of_a_bed_file_are_kept(tmp_path):
    ds = gl.load_from_file(saved(tmp_path / "a.bed", "c\t1\t9\t7\thigh\t-\t0.5\t3,4,\t\n"))
    assert ds.schema[:-4] == ["name", "score", "6", "7"]
    assert rows(ds) == [["c", 1, 9, "-", "7", "high", 0.5, "3,4,"]]


def test_gtf_counts_from_one_and_has_its_attributes_as_fields(tmp_path):
    text = (
        "##format: gtf\n"
        'chr1\tHAVANA\tgene\t11\t20\t.\t-\t.\tmy_gene_id "no"; gene_id "a;b"; level 2;\n'
        'chr1\tHAVANA\texon\t1\t1\t7\t+\t0\tGene_ID "c"\n'
    )
    path = saved(tmp_path / "genes.gtf", text)
    assert gl.load_from_file(path).schema[4:7] == ["my_gene_id", "gene_id", "level"]
    assert rows(
        gl.load_from_file(path, gl.parsers.GTFParser({"gene_id": "string", "level": "int"}))
    ) == [
        ["chr1", 10, 20, "-", "HAVANA", "gene", None, ".", "a;b", 2],
        ["chr1", 0, 1, "+", "HAVANA", "exon", 7, "0", "c", None],
    ]


def test_a_variant_is_the_base_at_its_position_for_gmqls_parser(tmp_path):
    text = "##fileformat=VCFv4.2\n#CHROM\tPOS\n1\t9\t.\tAT\tA\t.\tPASS\tDP=3\n"
    path = saved(tmp_path / "sites.vcf.gz", gzip.compress(text.encode()))
    assert rows(gl.load_from_file(path, gl.parsers.VCFParser())) == [
        ["1", 8, 9, "*", ".", "AT", "A", None, "PASS", "DP=3", None]
    ]


def test_a_variant_spans_its_record(tmp_path):
    ends = {
        "A C .": 9,
        "ATT A CIEND=50": 11,
        "A ATT SVLEN=2": 9,
        "A <NON_REF> END=30": 30,
        "A <DEL> SVTYPE=DEL;END=109;SVLEN=-100": 109,
        "A <DUP:TANDEM> SVLEN=100": 109,
        "A <INS> SVLEN=100;END=9": 9,
        "A A[2:500[ END=500": 9,
        "A <TRA> CHR2=2;END=500": 9,
    }
    lines = ("1\t9\t.\t{}\t{}\t.\t.\t{}\n".format(*record.split()) for record in ends)
    dataset = gl.load_from_file(saved(tmp_path / "a.vcf", "".join(lines))).project()
    assert rows(dataset) == [["1", 8, end, "*"] for end in ends.values()]


def test_a_parser_of_the_users_own(tmp_path):
    path = saved(
        tmp_path / "hits.csv", 'trait,ok,chr,pos\n"Height, adult",TRUE,chr2,15\nx,false,X,1\n'
    )
    values = [(0, "trait", "string"), (1, "ok", "bool")]
    parser = gl.parsers.RegionParser(None, 2, 3, 3, None, values, ",", "1-based")
    dataset = gl.load_from_file(path, parser)
    assert rows(dataset.reg_select(dataset.ok == np.True_)) == [
        ["chr2", 14, 15, "*", "Height, adult", True]
    ]
    assert parser.parse_regions(path).stop.tolist() == [15, 1]
    assert parser.get_ordered_attributes() == ["trait", "ok", "chr", "start", "stop"]
    assert parser.get_ordered_types() == [str, bool, str, int, int]


def test_a_folder_without_a_schema_goes_by_its_files_names(tmp_path, caplog):
    caplog.set_level("WARNING")
    line = "chr1\t1\t9\t.\t0\t.\t2.5\t-1\t3\t4\n"
    for name, text in {"a.narrowPeak": line, "b.narrowPeak": "", "notes.txt": "no peaks"}.items():
        saved(tmp_path / name, text)
    saved(tmp_path / "a.narrowPeak.meta", "\ufeffcell\tK562\r\n\r\ncell\tHeLa\r\n")
    result = gl.load_from_path(tmp_path).materialize()
    assert result.regs[["signalValue", "peak"]].to_numpy().tolist() == [[2.5, 4]]
    assert result.meta.to_numpy().tolist() == [[["K562", "HeLa"], []], [[], ["b.narrowPeak"]]]
    assert "such as notes.txt" in caplog.text
    saved(tmp_path / "b.meta", "cell\tH1\n")
    assert gl.load_from_path(tmp_path).materialize().meta.cell.tolist() == [
        ["K562", "HeLa"],
        ["H1"],
    ]
    saved(tmp_path / "c.bed", line)
    with pytest.raises(InputError, match="several formats"):
        gl.load_from_path(tmp_path)


def test_a_schema_may_omit_coordinates_and_reuse_their_names(tmp_path):
    fields = [("Strand", "char"), ("chrom", "string"), ("chromosome", "string"), ("str", "long")]
    xml = "".join(f'<field type="{kind}">{name}</field>' for name, kind in fields)
    saved(
        tmp_path / "my.schema", f'<a><gmqlSchema coordinate_system="1-based">{xml}</gmqlSchema></a>'
    )
    saved(tmp_path / "sample", "-\t5\t9\tchr1\tone\t7\n")
    assert rows(gl.load_from_path(tmp_path)) == [["chr1", 4, 9, "-", "one", 7]]


@pytest.mark.parametrize(
    ("name", "samples", "regions"),
    [
        ("rgmql/DATASET", 3, 60),
        ("rgmql/EXON", 1, 571),
        ("rgmql/MUT", 5, 262),
        ("HG19_ENCODE_BROAD", 16, 59_305),
    ],
)
def test_real_folders_are_read_and_written_without_loss(name, samples, regions, tmp_path):
    first = gl.load_from_path(shared(f"data/gmql/{name}")).materialize(tmp_path / "copy")
    assert (len(first.meta), len(first.regs)) == (samples, regions)
    second = gl.load_from_path(tmp_path / "copy").materialize()
    pd.testing.assert_frame_equal(first.regs, second.regs)
    assert first.meta.map(sorted).equals(second.meta.map(sorted))


def test_null_texts_and_long_integers_survive(tmp_path):
    values = {"gene": ["null", None], "hash": [2**53 + 1, 1], "count": [2**53, 1]}
    frames = gl.from_pandas(pd.DataFrame({"chr": "c", "start": 0, "stop": 1} | values))
    frames.to_dataset_files(tmp_path / "ours")
    again = [row[4:] for row in rows(gl.load_from_path(tmp_path / "ours"))]
    assert again == [["null", str(2**53 + 1), 2**53], [None, "1", 1]]
    bed = saved(tmp_path / "a.bed", f"c\t0\t1\ta\t#N/A\t+\t{2**53 + 1}\n")
    assert rows(gl.load_from_file(bed)) == [["c", 0, 1, "+", "a", None, str(2**53 + 1)]]


def test_a_score_is_found_by_its_heading_and_is_text_only_with_a_warning(tmp_path, caplog):
    caplog.set_level("WARNING")
    path = saved(tmp_path / "a.bed", "chr start end score name\nc 0 1 2.5 a\n")
    assert gl.load_from_file(path).materialize().regs.score.tolist() == [2.5] and not caplog.text
    gl.load_from_file(saved(path, "c\t0\t1\ta\t2,5\n"))
    assert "the score is read as text, since '2,5' is not a number" in caplog.text


def test_a_column_that_begins_empty_is_kept(tmp_path):
    path = saved(tmp_path / "a.bed", "c\t0\t1\t\n" * 8000 + "c\t0\t1\tlate\n")
    assert rows(gl.load_from_file(path))[-1] == ["c", 0, 1, "*", "late"]


def test_a_new_field_drops_no_point(tmp_path):
    points = gl.load_from_file(saved(tmp_path / "a.bed", "c\t5\t5\n"))
    for new in {"kind": "insertion"}, {"strand": "+"}:
        assert len(rows(points.reg_project(new_field_dict=new))) == 1


def test_numbers_keep_their_digits(tmp_path):
    values = [1e-300, 0.1 + 0.2, -7, 2.0**53, np.nan, np.inf]
    regs = pd.DataFrame(
        {"chr": "c", "start": 0, "stop": 2**36, "real": values, "whole": range(-3, 3)}
    )
    gl.from_pandas(regs).to_dataset_files(tmp_path / "flat")
    assert sorted(path.name for path in (tmp_path / "flat").iterdir()) == [
        "sample",
        "sample.meta",
        "schema.xml",
    ]
    again = gl.load_from_path(tmp_path / "flat").materialize().regs
    pd.testing.assert_frame_equal(again[regs.columns[1:]].reset_index(drop=True), regs.iloc[:, 1:])


@given(st.lists(st.integers(0, 2**53) | st.integers(0, 15).map(lambda power: 10**power - 1)))
def test_whole_numbers_are_spelled_as_python_does(numbers):
    spelled = spell_numbers(np.array(numbers, np.int64))
    assert spelled.to_strings().to_pylist() == list(map(str, numbers))


def test_no_folder_is_overwritten_or_half_written(tmp_path):
    example = gl.get_example_dataset(load=True)
    notes = saved(tmp_path / "mine/notes.txt", "keep")
    for write in example.to_dataset_files, example.to_GMQLDataset().materialize:
        with pytest.raises(InputError, match="not empty"):
            write(notes.parent)
    example.regs["name"] = "a\tb"
    with pytest.raises(InputError, match="has a tab"):
        example.to_GMQLDataset().materialize(tmp_path / "new")
    example.regs.index = example.meta.index.map("../{}".format)[example.regs.index]
    example.meta.index = example.meta.index.map("../{}".format)
    with pytest.raises(InputError, match="cannot be the name of a file"):
        example.to_dataset_files(tmp_path / "new")
    assert list(tmp_path.rglob("*")) == [notes.parent, notes]


def test_an_interrupted_write_leaves_nothing(tmp_path, monkeypatch):
    def rename(path, target, plain=Path.rename):
        if path.name == "schema.xml":
            raise KeyboardInterrupt
        return plain(path, target)

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        gl.get_example_dataset(load=True).to_dataset_files(tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_a_chromosome_is_not_written_as_a_comment(tmp_path):
    frames = gl.from_pandas(pd.DataFrame({"chr": ["#1"], "start": 1, "stop": 2}))
    with pytest.raises(InputError, match="'#1' cannot be written"):
        frames.to_dataset_files(tmp_path / "new")


@pytest.mark.parametrize(
    "names", [[1.0, 2.0], [b"1", b"2"], [1, "2"], pd.Categorical([1, 2]), pd.array([1, 2], "Int8")]
)
def test_frames_of_odd_types(names):
    values = {
        "level": pd.Categorical([1.5, 2]),
        "flag": [True, None],
        "kind": pd.Categorical([*"ab"]),
    }
    regs = pd.DataFrame({"chr": names, "start": "1", "stop": 2.0, "strand": [b"-", b"."]} | values)
    assert rows(gl.from_pandas(regs).to_GMQLDataset()) == [
        ["1", 1, 2, "-", 1.5, True, "a"],
        ["2", 1, 2, "*", 2, None, "b"],
    ]


def test_names_that_clash_in_frames_are_refused():
    example = gl.get_example_dataset(load=True)
    with pytest.raises(gl.QueryError, match="two columns named 'start'"):
        gl.from_pandas(example.regs[["chr", "start", "stop", "start"]])
    example.meta["name"] = example.meta.cell
    with pytest.raises(gl.QueryError, match="both a field and an attribute"):
        example.to_matrix(["name"], columns_meta=["name"], values_regs=["score"])


def test_dropped_samples_and_unused_columns_are_not_read(tmp_path):
    saved(tmp_path / "good.bed", "chr1\t1\t9\tx\tnot a number\n")
    saved(tmp_path / "bad.bed", "no regions at all\n")
    ds = gl.load_from_path(tmp_path, gl.parsers.ANNParser())
    good, mapped = ds["sampleID"] == "good.bed", ds["REF.sampleID"] == "good.bed"
    assert len(rows(ds.reg_select(ds.left > 0).extend({"n": gl.COUNT()})[good].project())) == 1
    assert len(rows(ds.reg_select(ds.name == "x").map(ds[good])[mapped].project())) == 1
    assert len(rows(ds.cover(1, 2, ["sampleID"], {"top": gl.MAX("score")})[good].project())) == 1
    with pytest.raises(InputError, match="not a number"):
        ds[good].materialize()

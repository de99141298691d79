import pytest

from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import read_samplesheet
from gpfdask.workflows.samples import normals_of

SHEET = """patient,sex,status,sample,lane,library,fastq_1,fastq_2
p1,XX,0,007,1,a,1.fq,2.fq
p1,XX,0,007,2,b,3.fq,4.fq
p2,NA,0,NA,1,,é 5.fq,
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        for name in ("1", "2", "3", "4", "é 5"):
            (tmp_path / f"{name}.fq").touch()
        (tmp_path / "sheet.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_samplesheet(tmp_path / "sheet.csv")

    return read


def test_every_cell_is_text(read):
    first, second = read(SHEET)
    assert (first.name, first.sex, second.name, second.sex) == ("007", "XX", "NA", None)
    assert [(lane.name, lane.library) for lane in first.lanes] == [("1", "a"), ("2", "b")]
    assert [path.name for path in second.paths] == ["é 5.fq"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        SHEET.replace("\n", "\r"),
        SHEET.replace(",", ";"),
        SHEET.replace(",", "\t"),
        SHEET.replace(",", " , "),
        SHEET.replace(",0,", ",0.0,"),
        SHEET.replace("0,NA,1,,é 5.fq,", "NA,NA,NA,NA,é 5.fq,NA"),
        SHEET.replace("fastq_2", "Fastq2") + "# sequenced again in May\n",
        "Run 12,,,\n\n" + SHEET.replace("\n", ",,\n") + ",,,,\n",
        SHEET.replace("sample", '"Sample"').replace("fastq_1", "FASTQ 1").replace("XX", "female"),
    ],
)
def test_a_sheet_as_a_spreadsheet_saves_it_reads_the_same(read, saved):
    assert read(saved) == read(SHEET)


def test_all_bad_rows_are_listed_at_once(read):
    rows = "p3,XY,2,t,1,,1.fq,\np1,XX,0,007,2,b,1.fq,\np4,?,0,u,1,,1.fq,\np5,XX,0,v,1,,6.fq,\n"
    with pytest.raises(InputError) as caught:
        read(SHEET + rows)
    causes = "5: t has the status", "6: 007 has lane '2' twice", "7: the sex must", "6.fq: no such"
    lines = str(caught.value).splitlines()
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (SHEET.encode("utf-16"), "this is UTF-16"),
        (SHEET.replace("sample", "name"), "no line names the columns"),
        (SHEET.splitlines()[0], "lists no samples"),
        (SHEET.replace("2.fq", "2.fq,x"), "line 2: the row has more cells"),
        (SHEET.replace("fastq_2", "R2"), "line 2: 2.fq is in the column 'r_2'; mates belong in"),
        (SHEET.replace("2.fq", "~nobody-here/2.fq"), "line 2: .*no such file"),
        (SHEET.replace("2.fq", "~a\0b"), "line 2: .*no such file"),
        (SHEET.replace("2.fq", "2" * 300), "line 2: .*cannot be reached"),
        (SHEET + "p2,,,na,2,,1.fq,", "line 5: is na the same as NA"),
        (SHEET.replace("p2", "#2"), "line 4: is '#2' a name or a comment"),
        ('sample,fastq_1,note\na,1.fq,"5 ng\nb,2.fq,\n', "line 3: unexpected end of data"),
    ],
)
def test_an_unusable_sheet_is_refused(read, saved, cause):
    with pytest.raises(InputError, match=cause):
        read(saved)


def sheet_of(*rows):
    return "patient,status,sample,fastq_1\n" + "".join(f"{row},1.fq\n" for row in rows)


@pytest.mark.parametrize(
    ("rows", "normals"),
    [
        (["p,1,t", "p,0,n", "p,Tumor,u", "q,0,m", "q,1.0,v"], {"t": "n", "u": "n", "v": "m"}),
        (["p,0,blood", "p,0,skin", "p,1,t"], {"t": "blood"}),
        (["p,0,n", "q,1,t"], {"t": None}),
        ([",0,n", ",1,t"], {"t": "n"}),
        ([",1,t", ",1,u"], {"t": None, "u": None}),
        ([",0,n", ",0,m"], {}),
    ],
)
def test_a_tumour_has_the_first_normal_of_its_patient(read, rows, normals):
    assert normals_of(read(sheet_of(*rows))) == normals


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([",0,n", ",0,m", ",1,t"], "which normal does the tumour t belong to"),
        (["p,0,n", ",1,t"], "which normal does the tumour t belong to"),
        (["p1,0,n", "P1,1,t"], "is the patient P1 the same as p1"),
        (["p,0,t", "p,1,t"], "both as a tumour and as a normal"),
    ],
)
def test_a_tumour_whose_normal_is_unclear_is_refused(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        normals_of(read(sheet_of(*rows)))

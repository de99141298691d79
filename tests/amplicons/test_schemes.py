"""Primer schemes in the forms in which users download them."""

import gzip

import pytest

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.primers.reading import read_scheme
from gpfdask.workflows.simulation import write_fasta
from tests.caller.people import genome
from tests.support import copy_reference, shared

BASES = genome(virus=3000)["virus"].decode()
TILED = [(30 + 300 * n, 54 + 300 * n, 385 + 300 * n, 410 + 300 * n) for n in range(5)]
APART = [(100 + 500 * n, 120 + 500 * n, 250 + 500 * n, 272 + 500 * n) for n in range(5)]
FORMS = {
    "ARTIC V3's scheme.bed": "{start}\t{end}\tnCoV-2019_{n}_{side}\tnCoV-2019_{pool}\t",
    "ARTIC V3": "{start}\t{end}\tnCoV-2019_{n}_{side}\t{pool}\t{strand}",
    "ARTIC V4": "{start}\t{end}\tSARS-CoV-2_{n}_{side}\t{pool}\t{strand}\t{seq}",
    "ARTIC V5": "{start}\t{end}\tSARS-CoV-2_400_{n}_{side}_{start}\t{pool}\t{strand}\t{seq}\t\t\t",
    "with tails": "{start}\t{end}\t{n}_{side}\t{pool}\t{strand}\tTCGTCGGCAGCGTC{seq}",
    "iVar": "{start}\t{end}\t400_{n}_out_{side[0]}*\t60\t{strand}",
    "all on plus": "{start}\t{end}\texon{n}{letter}\t0\t+",
    "ampliconclip": "{start}\t{end}\t.\t0\t{strand}",
    "sides alone": "{start}\t{end}\t{side}",
    "one name for all": "{start}\t{end}\tBRCA1_{letter}\t0\t{strand}",
    "plain": "{start}\t{end}",
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("scheme") / "ref.fa"
    return Reference.open(write_fasta(path, {"virus": BASES.encode()}))


def rows_of(form, amplicons, shift=0):
    rows = []
    for n, edges in enumerate(amplicons, 1):
        for (start, end), side, letter, strand in (
            (edges[:2], "LEFT", "F", "+"),
            (edges[2:], "RIGHT", "R", "-"),
        ):
            seq = BASES[start + shift : end + shift]
            seq = seq if strand == "+" else seq[::-1].translate(str.maketrans("ACGT", "TGCA"))
            cells = {"start": start, "end": end, "n": n, "pool": 2 - n % 2, "seq": seq}
            rows.append("virus\t" + form.format(**cells, side=side, letter=letter, strand=strand))
    return rows


def read(folder, reference, rows):
    (path := folder / "primers.bed").write_text("\n".join(rows))
    notes = []
    return read_scheme(path, reference, notes.append), " ".join(notes)


def edges(scheme):
    columns = scheme.amplicons[["start", "insert_start", "insert_end", "end"]]
    return sorted(columns.itertuples(index=False, name=None))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_amplicons(tmp_path, reference, form):
    for amplicons in (TILED, APART):
        rows = rows_of(FORMS[form], amplicons)
        for ordered in (rows, sorted(rows, key=lambda row: int(row.split("\t")[1]))):
            scheme, notes = read(tmp_path, reference, ordered)
            assert edges(scheme) == amplicons
            assert ("paired by their order" in notes) == (form == "plain")


def test_a_scheme_may_come_from_a_spreadsheet(tmp_path, reference):
    text = "\r\n".join(["chrom,start,end,name,pool,strand", *rows_of(FORMS["ARTIC V3"], TILED)])
    path = tmp_path / "primers.csv.gz"
    path.write_bytes(gzip.compress(text.replace("\t", ",").encode("utf-8-sig")))
    scheme = read_scheme(path, reference)
    assert edges(scheme) == TILED
    assert scheme.amplicons.pool.tolist() == list("12121")
    assert scheme.amplicons.amplicon[0] == "nCoV-2019_1"


def test_artic_v3_has_98_amplicons_however_much_of_it_is_given(tmp_path):
    reference = Reference.open(copy_reference("data/assays/amplicons/ref.fa", tmp_path))
    rows = shared("data/assays/amplicons/primers_v3.bed").read_text().splitlines()
    whole, _ = read(tmp_path, reference, rows)
    assert (len(whole.primers), len(whole.amplicons)) == (218, 98)
    assert (26835, 26860, 27190, 27227) in edges(whole)  # the 89th, with two spare primers
    assert edges(read(tmp_path, reference, [row.rsplit("\t", 2)[0] for row in rows])[0]) == edges(
        whole
    )


def test_primers_that_cannot_be_paired_are_still_read(tmp_path, reference):
    scheme, notes = read(tmp_path, reference, rows_of(FORMS["plain"], TILED)[:-1])
    assert (len(scheme.primers), len(scheme.amplicons)) == (9, 0)
    assert "cannot be paired" in notes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"virus\t{a}\t{d}\t{n}" for n, (a, _, _, d) in enumerate(TILED)], "amplicons or inserts"),
        (["virus\t10\t61", "virus\t200\t251"], "line 1: 51 bases are too many"),
        ([*rows_of(FORMS["plain"], TILED), "virus\t2000\t2101"], "line 11: 101 bases"),
        (rows_of(FORMS["ARTIC V4"], TILED, shift=40), "made for another reference"),
        (rows_of(FORMS["ARTIC V4"], TILED, shift=-1), "count from 1"),
        (["MN908947.3\t30\t54"], "no contig 'MN908947.3'"),
        (["virus\t29836\t29866"], "ends past 'virus'"),
        ([], "no intervals"),
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, reference, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, reference, rows)


def test_the_longest_primers_are_taken(tmp_path, reference):
    rows = ["virus\t10\t60", "virus\t200\t250", "virus\t500\t600"]
    assert len(read(tmp_path, reference, rows)[0].primers) == 3


def test_spares_with_a_number_before_the_side_are_of_their_amplicon(tmp_path, reference):
    rows = rows_of("{start}\t{end}\tQIAseq_{n}_{side}", TILED)
    spares = [(340, 366, "2-2_LEFT"), (700, 722, "2-2_RIGHT"), (650, 672, "3-3_LEFT")]
    others = [(2000, 2020, "5-2_LEFT"), (2200, 2220, "5-2_RIGHT")]  # too far to be spares
    rows += [f"virus\t{start}\t{end}\tQIAseq_{name}" for start, end, name in spares + others]
    widened = [(330, 366, 685, 722), (630, 672, 985, 1010)]
    expected = [TILED[0], *widened, *TILED[3:], (2000, 2020, 2200, 2220)]
    assert edges(read(tmp_path, reference, rows)[0]) == expected


def test_the_probes_of_an_artic_scheme_are_no_primers(tmp_path, reference):
    probe = "virus\t200\t225\tnCoV-2019_1_PROBE_1\t1\t+"
    scheme, notes = read(tmp_path, reference, [*rows_of(FORMS["ARTIC V3"], TILED), probe])
    assert (edges(scheme), len(scheme.primers), notes) == (TILED, 10, "")
    with pytest.raises(InputError, match="only probes"):
        read(tmp_path, reference, [probe])

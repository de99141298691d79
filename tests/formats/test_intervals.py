import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.intervals import read_intervals, to_spans
from gpfdask.reads.genome import Spans
from tests.formats.bed_dialects import BED_DIALECTS


@pytest.fixture
def read(tmp_path):
    (tmp_path / "ref.fa").write_text(f">chr1\n{'ACGT' * 500}\n>chr2\nACGT\n")
    reference = Reference.open(tmp_path / "ref.fa")

    def read(name, text, padding=0):
        (tmp_path / name).write_bytes(text.encode())
        spans = to_spans(
            read_intervals(tmp_path / name, reference), reference.header.contigs, padding
        )
        return np.transpose(spans).tolist()

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.bed", "chr1\t999\t1200\nchr2\t0\t4\n"),
        ("a.bed", "\ufefftrack name=x\r\nchr2 0 4 b\r\n\r\nchr1 1100 1200\r\nchr1 999 1150"),
        ("a.csv", '"Chrom";"Start";"End"\n"chr1";999;1200\n"chr2";0;4\n;;\n'),
        ("a.csv", "chr,start,end\nchr1,999,1200,two words\nchr2,0,4,\n"),
        ("a.interval_list", "@HD\tVN:1.6\nchr1\t1000\t1200\t+\tx\nchr2\t1\t4\t+\ty\n"),
        ("a.list", "chr1:1,000-1,200\nchr2\n"),
        ("a.list", "NC_000001.11:1,000-1,200\n2\n"),
        ("a.bed", "chr\tstart\tend\n1\t999\t1200\nchr\tstart\tend\n2\t0\t4\n"),
        *(("a.bed", text) for text in BED_DIALECTS.values()),
    ],
)
def test_each_form_gives_the_same_spans(read, name, text):
    assert read(name, text) == [[0, 999, 1200], [1, 0, 4]]


@pytest.mark.parametrize(
    "text",
    [
        "Gene name,Chromosome/scaffold name,Gene start (bp),Gene end (bp)\nABO,1,10,20\n",
        "Chr\tStart\tEnd\tStrand\tLength\tId\nchr1\t10\t20\t-1\t11\tABO\n",
        "0\tchr1\t9\t20\tABO\n",
    ],
)
def test_a_target_has_its_genes_name_wherever_that_stands(text, tmp_path):
    (tmp_path / "ref.fa").write_text(f">chr1\n{'ACGT' * 50}\n")
    (tmp_path / "a.txt").write_text(text)
    (interval,) = read_intervals(tmp_path / "a.txt", Reference.open(tmp_path / "ref.fa"))
    assert interval[:4] == ("chr1", 9, 20, "ABO")


def test_padding_stops_at_the_ends_of_a_contig(read):
    assert read("a.bed", "chr1 5 10\nchr2 1 2", padding=8) == [[0, 0, 18], [1, 0, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3\t5\t10", "line 1: the reference has no contig '3'"),
        ("chr1\t#REF!\t#REF!\nchr1\t5\t10", "line 1 .*whole numbers"),
        ("chr1\t5\t10\nA title", "line 2 .*whole numbers"),
        ("chrZ\nchr1:1-5", "line 1 .*whole numbers"),
        ("@SQ\tSN:1\tLN:1999\n1\t1\t5", "line 2: '1' has 1,999 bases there, against 2,000"),
        ("chr1\t1.000\t2.000", "whole numbers"),
        ("chr1\t1.5\t20", "whole numbers"),
        ("chr1\t5\t10\nchr2\t0\t5", "line 2: the interval ends past 'chr2'"),
        ("chr1\t10\t5", "after its own end"),
        ("chr1\t1,000\t1,200", "whole numbers"),
        ('chr1,"1,100","1,200"', "whole numbers"),
        ("chr1,,100,200", "whole numbers"),
        ("chr1;1 100;1 200", "whole numbers"),
        ("chr1:1-" + "9" * 5000, "whole numbers"),
        ("chr1\t7\t7", "the interval is empty; BED counts from 0"),
        ("@SQ\tSN:chr1\tLN:1999\nchr1\t1\t5", "another reference .* 1,999 bases, against 2,000"),
        ("chr1\t1.00E+03\t1200", "whole numbers"),
        ("# nothing\n", "no intervals"),
    ],
)
def test_bad_intervals_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read("a.bed", text)


some_spans = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(0, 30)))


def positions(rows):
    return {(contig, pos) for contig, start, end in rows for pos in range(start, end)}


@given(some_spans, some_spans)
def test_merging_and_intersecting_agree_with_sets(one, other):
    first, second = (Spans(*np.array(s, int).reshape(-1, 3).T).merged() for s in (one, other))
    assert positions(np.transpose(first)) == positions(one)
    assert positions(np.transpose(first.intersection(second))) == positions(one) & positions(other)

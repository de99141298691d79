"""Queries and settings that are odd or wrong, and the forms that hits come in."""

import logging

import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask import InputError, blast
from gpfdask.blast import fasta, outfmt, process
from tests.blast.sequences import compare, text, theirs, write


@pytest.fixture
def search(client, small):
    def run(program="blastp", query=None, **settings):
        given, db = small.searches[program]
        return blast.search(
            program, given if query is None else query, db, client=client, **settings
        )

    return run


def test_odd_titles_and_empty_queries(client, small, tmp_path, caplog):
    titles = ["séq \"é\" 'x'", "-dash", "50%25 off", "#1", "# Query: x", "", "  a  b ", "a\tb", "a"]
    records = [("void", ""), *((title, small.proteins[0][1]) for title in titles), ("end", "")]
    query, db = write(tmp_path / "-odd 'q'.fa", records), small.searches["blastp"][1]
    with caplog.at_level(logging.WARNING, "gpfdask"):
        compare(client, "blastp", query, db, [2], outfmt="7 qseqid qacc std", evalue=1e-5)
    assert "queries without letters have no hit: 'void' (2 in all)" in caplog.text


def test_a_file_as_it_is_saved_or_pasted(small, search, tmp_path):
    letters = small.proteins[0][1]
    lines = [
        f"{at + 1:>5} {letters[at : at + 30]} {letters[at + 30 : at + 60]}"
        for at in range(0, len(letters), 60)
    ]
    (query := tmp_path / "q.txt").write_text("\ufeff; a remark\r\n\r\n" + "\r\n".join(lines))
    clean = write(tmp_path / "clean.fa", [("Query_1", letters)])
    expected = theirs("blastp", clean, small.searches["blastp"][1])
    assert text(search(query=query)) == text(search(query={"Query_1": letters})) == expected
    for pasted in (letters, "\n".join(lines), f">Query_1\n{letters}\n"):
        assert text(search(query=pasted)) == expected
    assert text(search(query=pd.Series([letters], ["Query_1"]))) == expected


@pytest.mark.parametrize("path", ["queries", "SRR123", "my genes.fa", "DATA/READS", "x" * 29])
def test_a_mistyped_path_is_not_taken_for_a_peptide(search, path):
    with pytest.raises(InputError, match="no such file"):
        search(query=path)


@pytest.mark.parametrize("letters", ["MKTAYIAK", "acgtacgt", "x" * 30, "ACGT" * 5000])
def test_a_sequence_is_not_taken_for_a_path(letters):
    assert fasta.is_pasted(letters)


def test_a_missing_value_is_not_searched_for(search):
    with pytest.raises(InputError, match="'b': its sequence is missing"):
        search(query=pd.Series({"a": "MKTAYIAK", "b": None}))


def test_hits_outlive_their_client_or_say_what_to_do(small, monkeypatch):
    arguments = "blastp", *small.searches["blastp"]
    with gpf.local_client(cores=1) as own:
        few = blast.search(*arguments, client=own)
        monkeypatch.setattr(process, "MOST_FETCHED", 100)
        many = blast.search(*arguments, client=own)
        expected = many.to_pandas()
    assert len(expected) and few.to_pandas().equals(expected)
    assert len(few.to_dask().compute(scheduler="threads")) == len(expected)
    for use in (many.to_pandas, many.to_dask):
        with pytest.raises(gpf.PipelineError, match="client that has been closed"):
            use()


def test_a_search_in_the_background_has_a_record(client, search):
    run = gpf.start(search)
    assert len(run.result(60)) > 0
    assert "blast" in set(run.record.tasks["group"])


@pytest.mark.parametrize("query", [{}, {"void": ""}, {"unknown": "NNNNNNNNNNNN"}], ids=str)
def test_nothing_to_find(search, query):
    hits = search("blastn", query, parts=2)
    assert text(hits) == "" and len(hits) == 0
    for frame in (hits.to_pandas(), hits.to_dask().compute()):
        assert frame.empty and tuple(frame.columns) == outfmt.STANDARD


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"culling_limit": 1}, "-culling_limit is refused: it compares subjects"),
        ({"taxids": 9606}, "-taxids is refused: a split would change the E-values"),
        ({"evalu": 1}, "-evalu is not known; try -evalue"),
        ({"word_size": 1}, 'blastp: Argument "word_size". Illegal value'),
        ({"reward": 1}, 'blastp: Unknown argument: "reward"'),
        ({"matrix": "mine"}, "mine is not a supported matrix"),
        ({"max_target_seqs": 0}, "-max_target_seqs 0: give a number from 1"),
        ({"outfmt": 0}, "only the tables 6, 7 and 10"),
        ({"outfmt": "6 qseqid evalu"}, "there is no column 'evalu'"),
        ({"outfmt": "6 qlen", "query_loc": "1-9"}, "-query_loc cannot be given with the column"),
        ({"query": {"q": "MKV"}, "query_loc": "4-9"}, "starts at 4, but it has only 3 letters"),
        ({"parts": 10**6}, "1000000 parts: give a number from 1"),
        ({"query": {"q": "ACGT" * 9}}, "these are nucleotides"),
        ({"query": {"q": "MK?"}}, r"query 'q': '\?' is not a letter"),
        ({"program": "blastn", "query": {"q": "MKVLEEFF"}}, "this is a protein"),
    ],
    ids=str,
)
def test_refusals(search, settings, message):
    with pytest.raises(InputError, match=message):
        search(**settings)


def test_it_says_how_to_install_blast(search, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=r"blastp is not on the PATH.*apt install ncbi-blast\+"):
        search()


def test_frames_hold_what_the_text_does(search, tmp_path):
    hits = search(outfmt="6 std qcovs qcovus stitle", parts=3, groups=2)
    hits.write(tmp_path / "hits.tsv")
    frame = hits.to_pandas()
    expected = pd.read_table(tmp_path / "hits.tsv", names=list(frame))
    pd.testing.assert_frame_equal(frame, expected, check_dtype=False)
    assert hits.to_dask().evalue.compute().tolist() == frame.evalue.tolist()
    with pytest.raises(InputError, match="no column 'btop'; name it in outfmt"):
        hits.to_pandas(["btop"])


def test_the_output_cannot_replace_an_input(small, search):
    query, db = small.searches["blastp"]
    for path in (query, db.with_suffix(".psq")):
        with pytest.raises(InputError, match="this is an input"):
            search(out=path)

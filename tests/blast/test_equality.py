"""The rows, and their order, are those of BLAST+ on the whole database."""

from random import Random

import pytest

from gpfdask import blast
from gpfdask.blast import merge, outfmt
from tests.blast import sequences
from tests.blast.sequences import compare, make_database, text, theirs, write

EVERY_COLUMN = " ".join(
    outfmt.TEXTS + outfmt.INTEGERS + outfmt.PRINTED_FLOATS + outfmt.PRINTED_INTEGERS
)


@pytest.mark.parametrize("program", ["blastn", "blastp", "blastx", "tblastn"])
def test_each_program_with_every_column(client, small, program):
    hits = compare(client, program, *small.searches[program], [1, 7], outfmt=f"7 {EVERY_COLUMN}")
    assert len(hits.to_pandas()) == len(hits)


@pytest.mark.parametrize(
    ("program", "flags"),
    [
        ("blastn", {"task": "blastn", "outfmt": "10 sseqid evalue std"}),
        ("blastn", {"task": "dc-megablast", "outfmt": "6 delim=@ qseqid bitscore"}),
        ("blastn", {"task": "blastn-short", "evalue": 0.5, "strand": "minus", "dust": "no"}),
        ("blastn", {"task": "blastn", "ungapped": True, "max_target_seqs": 3}),
        ("blastn", {"reward": 1, "penalty": -3, "dbsize": 10**9, "subject_besthit": True}),
        ("blastn", {"perc_identity": 95, "qcov_hsp_perc": 30, "max_target_seqs": 10**9}),
        ("blastp", {"matrix": "BLOSUM45", "seg": "yes", "max_hsps": 1, "max_target_seqs": 2}),
        ("blastp", {"task": "blastp-fast", "query_loc": "5-50", "lcase_masking": True}),
        ("blastx", {"query_gencode": 4, "comp_based_stats": 0, "ungapped": True}),
        ("tblastn", {"db_gencode": 4, "max_intron_length": 500, "max_target_seqs": 1}),
    ],
    ids=str,
)
def test_flags(client, small, program, flags):
    compare(client, program, *small.searches[program], [3], **flags)


def crowd(folder, letters, alphabet, *flags, count=300):
    relatives = list(sequences.family(letters, count, Random(2)))
    query = write(folder / "query.fa", [("lonely", letters[::-1]), ("crowded", letters)])
    return query, make_database(folder / "crowd", relatives, alphabet, *flags)


@pytest.mark.parametrize("making", [[], ["-parse_seqids"]], ids=["plain", "parse_seqids"])
def test_a_binding_limit_takes_the_second_pass(client, tmp_path, making, monkeypatch):
    letters = sequences.genome("G27")[5000:6000]
    search = crowd(tmp_path, letters, "nucl", "-max_file_sz", "30KB", *making)
    hits = compare(client, "blastn", *search, [4], max_target_seqs=40, perc_identity=80)
    assert len(hits.database.volumes) > 1
    hits = compare(client, "blastn", *search, [4], max_target_seqs=5, xdrop_gap=5)
    assert hits.statistics.second_pass_queries == 1

    monkeypatch.setattr(merge, "_needs_second_pass", lambda *_: False)
    with pytest.raises(AssertionError, match="in 4 parts"):
        compare(client, "blastn", *search, [4], max_target_seqs=5, xdrop_gap=5)


def test_a_late_filter_finds_only_what_is_on_the_shortlist(client, tmp_path):
    """The one perfect match is short, so BLAST+ drops it before it looks at identity."""
    letters = sequences.genome("G27")[5000:6000]
    subjects = [*sequences.family(letters, 30, Random(2)), ("perfect", letters[:60])]
    search = (
        write(tmp_path / "q.fa", [("q", letters)]),
        make_database(tmp_path / "d", subjects, "nucl"),
    )
    for targets in (1, 30):
        flags = {"perc_identity": 100, "max_target_seqs": targets}
        found = text(blast.search("blastn", *search, parts=7, client=client, **flags))
        assert found == theirs("blastn", *search, **flags)
        assert ("perfect" in found) == (targets == 30)


def test_without_gaps_a_filter_acts_before_the_shortlist(client, tmp_path):
    """The one perfect match ranks below more subjects than a part reports."""
    letters = sequences.genome("G27")[5000:5200]
    flawed = letters[:100] + "N" + letters[101:]
    subjects = [*((f"flawed{number}", flawed) for number in range(1100)), ("perfect", letters[:60])]
    query = write(tmp_path / "q.fa", [("q", letters)])
    db = make_database(tmp_path / "d", subjects, "nucl")
    hits = compare(
        client, "blastn", query, db, [2], ungapped=True, perc_identity=100, max_target_seqs=5
    )
    assert hits.to_pandas().saccver.tolist() == ["perfect"]


def test_equal_subjects_with_equal_names_keep_their_order(client, small, tmp_path):
    title, letters = small.proteins[0]
    subjects = [(f"same copy {number}", letters) for number in range(9)]
    db = make_database(tmp_path / "copies", subjects, "prot")
    query = write(tmp_path / "q.fa", [(title, letters), (title, letters[:40]), (title, "WW")])
    hits = compare(client, "blastp", query, db, [2, 32], outfmt="7 std stitle", max_target_seqs=6)
    assert hits.split.parts == 9
    assert hits.to_pandas(["query"])["query"].unique().tolist() == [0, 1]


def test_only_the_chosen_rows_are_drawn(client, small):
    hits = compare(client, "blastp", *small.searches["blastp"], [4], max_target_seqs=1, evalue=1000)
    assert hits.statistics.rows_drawn == len(hits) < hits.statistics.rows_found / 10
    assert (hits.statistics.searches, hits.statistics.queries) == (4, 6)


def test_groups_equal_blast_on_the_same_batches(client, small, tmp_path):
    records, db = sequences.genome_queries(12, 60_000), small.searches["blastn"][1]
    query = write(tmp_path / "all.fa", records)
    hits = blast.search("blastn", query, db, task="blastn", parts=2, groups=3, client=client)
    batches = [
        write(tmp_path / f"{at.start}.fa", records[at.start : at.stop]) for at in hits.batches
    ]
    assert len(batches) > 1
    assert text(hits) == "".join(theirs("blastn", batch, db, task="blastn") for batch in batches)


def test_groups_of_whole_rounds_equal_one_run(client, small, tmp_path):
    records = [("", letters) for _, letters in small.proteins[:50]]
    search = (
        write(tmp_path / "q.fa", records),
        make_database(tmp_path / "d", small.proteins[:60], "prot"),
    )
    hits = blast.search("blastp", *search, parts=2, groups=2, client=client)
    assert len(hits.batches) > 1
    assert text(hits) == theirs("blastp", *search)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    pylori = make_database(folder / "pylori", sequences.genome_pieces(), "nucl")
    uniprot = make_database(folder / "uniprot", sequences.proteins(), "prot")
    residues = write(folder / "residues.fa", sequences.query_proteins()[:12])
    return {
        "blastn": (write(folder / "bases.fa", sequences.genome_queries(60)), pylori),
        "blastp": (residues, uniprot),
        "blastx": (write(folder / "few.fa", sequences.genome_queries(6)), uniprot),
        "tblastn": (residues, pylori),
    }


@pytest.mark.full
@pytest.mark.parametrize("targets", [500, 2])
@pytest.mark.parametrize("task", ["megablast", "blastn", "blastp", "blastx", "tblastn"])
def test_the_whole_data(client, whole, task, targets):
    program = "blastn" if task == "megablast" else task
    flags = {"task": task, "max_target_seqs": targets, "outfmt": "7 std score"}
    compare(client, program, *whole[program], [1, 2, 7, 32], **flags)


@pytest.mark.full
@pytest.mark.parametrize("composition", [0, 2])
def test_a_protein_family_that_overflows_the_shortlist(client, tmp_path, composition):
    search = crowd(tmp_path, sequences.proteins()[1][1][:150], "prot", count=1300)
    hits = compare(
        client, "blastp", *search, [2, 7], max_target_seqs=5, comp_based_stats=composition
    )
    assert hits.statistics.second_pass_queries >= 1

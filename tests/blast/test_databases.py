"""Databases as users have them."""

import gzip
import itertools
import os
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask import InputError, blast
from gpfdask.blast.sources import Finder
from tests.blast import sequences
from tests.blast.sequences import compare, make_database, text, theirs, write
from tests.support import program, tool

# A late filter sends every query through the second pass, which picks single subjects.
TWO_PASSES = {"qcov_hsp_perc": 5, "outfmt": "7 std sseqid staxids sscinames stitle"}


@pytest.fixture(scope="module")
def query(small):
    return small.searches["blastp"][0]


@pytest.fixture(scope="module")
def volumes(small, tmp_path_factory):
    """With parsed names, a taxon for each, and several volumes."""
    folder = tmp_path_factory.mktemp("volumes")
    accessions = [title.split("|")[1] for title, _ in small.proteins]
    (folder / "taxa").write_text(
        "".join(f"{name} {9 + at % 3}\n" for at, name in enumerate(accessions))
    )
    (folder / "some").write_text("\n".join(accessions[1:300:2]))
    making = "-parse_seqids", "-max_file_sz", "100KB", "-taxid_map", folder / "taxa"
    return make_database(folder / "uniprot", small.proteins, "prot", *making)


def write_taxdb(folder, names):
    """The two files in which BLAST+ looks up the names of taxa."""
    entries = [f"{name}\tcommon\tgroup\tBacteria".encode() for name in names.values()]
    starts = itertools.accumulate(map(len, entries), initial=0)
    numbers = [0x8739, len(names), 0, 0, 0, 0, *itertools.chain(*zip(names, starts, strict=False))]
    (folder / "taxdb.bti").write_bytes(struct.pack(f">{len(numbers)}I", *numbers))
    (folder / "taxdb.btd").write_bytes(b"".join(entries))


def test_volumes_with_taxa(client, query, volumes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_taxdb(tmp_path, names := {9: "Nona una", 10: "Decima", 11: "Undecima"})
    hits = compare(client, "blastp", query, volumes, [5], **TWO_PASSES)
    assert set(hits.to_pandas().sscinames) == set(names.values())
    assert len(hits.database.volumes) > 2
    assert set(hits.to_pandas().staxids) == {"9", "10", "11"}


def test_version_4(client, small, query, tmp_path):
    making = "-blastdb_version", "4", "-parse_seqids"
    old = make_database(tmp_path / "old", small.proteins, "prot", *making)
    compare(client, "blastp", query, old, [3], **TWO_PASSES)


def test_an_alias_of_a_subset(client, query, volumes, monkeypatch):
    monkeypatch.chdir(volumes.parent)
    tool("blastdb_aliastool", "-seqid_file_in", "some", "-seqid_file_out", "some.bsl")
    making = "-dbtype", "prot", "-seqidlist", "some.bsl", "-out", "subset", "-title", "subset"
    tool("blastdb_aliastool", "-db", "uniprot", *making)
    hits = compare(client, "blastp", query, "subset", [3], **TWO_PASSES)
    assert hits.database.sequences == 150
    compare(client, "blastp", query, "subset", [1, 3])
    with pytest.raises(
        InputError, match="an alias with a SEQIDLIST can be searched only on its own"
    ):
        blast.Database.open("subset uniprot", "prot")


def test_an_alias_of_a_taxon(client, query, volumes, monkeypatch):
    monkeypatch.chdir(volumes.parent)
    volumes.with_name("ten").write_text("10\n")
    making = "-dbtype", "prot", "-taxidlist", "ten", "-out", "taxon", "-title", "taxon"
    tool("blastdb_aliastool", "-db", "uniprot", *making)
    hits = compare(client, "blastp", query, "taxon", [1, 3], **TWO_PASSES)
    assert set(hits.to_pandas().staxids) == {"10"}


def test_several_databases_found_through_blastdb(client, small, query, tmp_path, monkeypatch):
    for folder, name, records in [
        ("a", "z", small.proteins[:200]),
        ("b", "y", small.proteins[150:]),
    ]:
        (tmp_path / folder).mkdir()
        make_database(tmp_path / folder / name, records, "prot")
    (tmp_path / "a/inner.pal").write_text("TITLE inner\nDBLIST ../b/y\nLAST_OID 300\n")
    (tmp_path / "both.pal").write_text(f'TITLE both\nDBLIST "{tmp_path}/a/z" a/inner\n')
    monkeypatch.setenv("BLASTDB", os.pathsep.join([str(tmp_path / "a"), str(tmp_path / "b")]))
    compare(client, "blastp", query, "z y", [3], **TWO_PASSES)
    compare(client, "blastp", query, tmp_path / "both", [3], **TWO_PASSES)


def test_an_alias_with_sizes_for_the_statistics(client, query, volumes):
    alias = volumes.with_name("sized.pal")
    alias.write_text("TITLE sized\nDBLIST uniprot\nSTATS_NSEQ 10000\nSTATS_TOTLEN 5000000\n")
    compare(client, "blastp", query, alias.with_suffix(""), [2], **TWO_PASSES)


@pytest.mark.parametrize("name", ["~a\0", "a\0/b"])
def test_a_damaged_alias_is_refused(tmp_path, name):
    (tmp_path / "db.pal").write_text(f"TITLE t\nDBLIST {name}\n")
    with pytest.raises(InputError, match="is an alias file damaged"):
        Finder("prot", [tmp_path]).volume_indexes([tmp_path / "db"])


def test_databases_found_through_ncbirc(client, small, tmp_path, monkeypatch):
    query, db = small.searches["blastn"]
    (shelf := tmp_path / "shelf").mkdir()
    make_database(shelf / "repeats", sequences.genome_queries(4, 60_000), "nucl")
    (tmp_path / ".ncbirc").write_text(f"[BLAST]\nBLASTDB={db.parent}{os.pathsep}{shelf}\n")
    monkeypatch.chdir(tmp_path)
    hits = compare(client, "blastn", query, db.name, [2], filtering_db="repeats")
    assert text(hits) != theirs("blastn", query, db)


@pytest.mark.parametrize(("program", "alphabet"), [("blastn", "nucl"), ("blastp", "prot")])
def test_gaps_count_in_a_subject_but_not_in_a_query(client, small, tmp_path, program, alphabet):
    letters = (small.pieces if alphabet == "nucl" else small.proteins)[1][1][:200]
    aligned = [("plain", letters), ("gapped", f"{'-' * 50}{letters[:90]}--{letters[90:]}")]
    db = make_database(tmp_path / "aligned", aligned, alphabet)
    fasta = db.with_suffix(".fasta")
    hits = blast.search(program, fasta, fasta, parts=2, client=client)
    assert text(hits) == theirs(program, fasta, db)


def test_a_fasta_file_is_built_once_whatever_its_path(client, small, query, tmp_path):
    (folder := tmp_path / '-it\'s "é" $x').mkdir()
    plain = write(tmp_path / "plain", small.proteins).read_bytes()
    (fasta := folder / '-my "db".fa.gz').write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n\r\n"))
    )
    hits = blast.search("blastp", query, fasta, parts=2, client=client)
    assert text(hits) == theirs("blastp", *small.searches["blastp"])
    (index,) = folder.rglob("*.pin")
    built = index.stat().st_mtime_ns
    assert blast.Database.open(fasta, "prot").sequences == 600
    assert index.stat().st_mtime_ns == built
    write(fasta, small.proteins[:7])
    assert blast.Database.open(fasta, "prot").sequences == 7


def test_a_read_only_folder(small, tmp_path, monkeypatch):
    monkeypatch.setenv("GPFDASK_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "closed").mkdir()
    fasta = write(folder / "db.fa", small.pieces)
    folder.chmod(0o555)
    assert blast.Database.open(fasta, "nucl").sequences == len(small.pieces)
    assert list(folder.iterdir()) == [fasta]


@pytest.mark.parametrize(
    ("content", "alphabet", "message"),
    [
        ("", "nucl", "no sequence in it"),
        ("Some notes\n", "prot", "it should start with '>'"),
        (">a\n>b\n", "prot", "no sequence in it"),
        (">a\nACGT\n>b c\nMKVLEEFFLI\n", "nucl", r"sequence 2 \('b'\): this is a protein"),
        (">a\n" + "ACGT" * 20, "prot", "these are nucleotides"),
        ("@read\nACGT\n+\nIIII\n", "nucl", "line 1: not a FASTA file: it looks like FASTQ"),
    ],
)
def test_a_bad_fasta_file_leaves_nothing_behind(tmp_path, content, alphabet, message):
    program("makeblastdb")
    (fasta := tmp_path / "db.fa").write_text(content)
    with pytest.raises(InputError, match=f"db.fa.*{message}"):
        blast.Database.open(fasta, alphabet)
    assert list(tmp_path.iterdir()) == [fasta]


def test_a_database_that_is_missing_or_of_the_other_alphabet(volumes):
    with pytest.raises(InputError, match="is a protein database, but the program needs a nucl"):
        blast.Database.open(volumes, "nucl")
    with pytest.raises(InputError, match="without this suffix"):
        blast.Database.open(volumes.with_suffix(".pal"), "prot")
    with pytest.raises(InputError, match="no such BLAST database or FASTA file"):
        blast.Database.open(volumes.with_name("other"), "prot")


@pytest.fixture(scope="module")
def opened(volumes):
    return blast.Database.open(volumes, "prot")


@given(st.integers(1, 700))
def test_parts_cover_the_database_and_are_balanced_by_letters(small, opened, count):
    lengths = [len(letters) + 1 for _, letters in small.proteins]  # each ends in a zero
    parts = opened.parts(count)
    assert list(itertools.chain(*parts)) == list(range(len(lengths)))
    assert all(parts) and len(parts) <= count
    for part, letters in parts.items():
        size = sum(lengths[part.start : part.stop])
        assert size <= sum(lengths) / count + max(lengths) + 4
        assert letters == pytest.approx(size, rel=0.01, abs=2)

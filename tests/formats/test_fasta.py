"""The reference, and the files that are derived from it."""

import gzip
import os

import pytest

from gpfdask import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.workflows.simulation import write_fasta
from tests.support import tool


def bases_of(reference):
    genome = reference.genome
    spans = zip(genome.starts, genome.lengths, strict=True)
    return [genome.bases[start : start + length].tobytes() for start, length in spans]


@pytest.fixture
def fasta(tmp_path):
    (path := tmp_path / "ref.fa").write_bytes(b">a\nACGT\n")
    return path


def test_contigs_are_described_as_by_samtools(tmp_path):
    contigs = {"I": b"GCCTAAgcctaa" * 9000, "II_random": b"ACGTNNRY" * 10, "MtDNA": b"t"}
    path = write_fasta(tmp_path / "ref.fa", contigs)
    lines = tool("samtools", "dict", "--no-header", path).splitlines()
    ours = [line for line in Reference.open(path).header.lines if line.startswith("@SQ")]
    assert ours == [line.split("\tUR:")[0] for line in lines]


@pytest.mark.parametrize("block", [20, 1000])
@pytest.mark.parametrize("store", [bytes, gzip.compress])
def test_untidy_fasta_is_read(fasta, store, block, monkeypatch):
    monkeypatch.setattr("gpfdask.formats.fasta.BLOCK", block)
    fasta.write_bytes(store(b"\xef\xbb\xbf\n>HLA-A*01:01 text\r\nacg\r\n\r\nTN ry\r\n>b\nU"))
    reference = Reference.open(fasta)
    assert list(reference.contigs) == ["HLA-A*01:01", "b"]
    assert bases_of(reference) == [b"ACGTNRY", b"T"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a FASTA file: it is empty"),
        (b"@a\nAC\n+\nII\n", "line 1: not a FASTA file: it looks like FASTQ"),
        (b"\x00\x01\x02", "line 1: not a FASTA file"),
        (b">a\nAC\n>a\nAC\n", "line 3: a second contig is named 'a'"),
        (b">a\n>b\nAC\n", "contig 'a' has no bases"),
        (b">p\nMKLE\n", "'L' at position 3, which is not a base"),
        (b">a,b\nAC\n", "'a,b' cannot name a contig"),
        (gzip.compress(b">a\nACGT\n")[:-3], "cut short"),
        (b">a\nAC>b\nAC\n", "contig 'a' has '>' at position 3"),
        (b">a\rAC\r", "its lines end in CR alone"),
    ],
    ids=range(10),
)
def test_what_is_not_fasta_is_refused_without_a_trace(fasta, content, message):
    fasta.write_bytes(content)
    with pytest.raises(InputError, match=message):
        Reference.open(fasta)
    assert list(fasta.parent.iterdir()) == [fasta]


def test_a_contig_too_long_for_sam_is_refused(fasta, monkeypatch):
    monkeypatch.setattr("gpfdask.formats.fasta.LONGEST_CONTIG", 3)
    with pytest.raises(InputError, match="contig 'a' is longer than 3 bases"):
        Reference.open(fasta)


def test_a_change_is_seen_though_size_and_time_are_kept(fasta):
    assert bases_of(Reference.open(fasta)) == [b"ACGT"]
    before = fasta.stat()
    fasta.with_name("new").write_bytes(b">a\nTTTT\n")
    fasta.with_name("new").replace(fasta)
    os.utime(fasta, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bases_of(Reference.open(fasta)) == [b"TTTT"]


def test_nothing_is_rebuilt_for_a_reference_that_was_only_touched(fasta):
    built = Reference.open(fasta).fasta.stat()
    os.utime(fasta, (0, 0))
    assert Reference.open(fasta).fasta.stat().st_mtime_ns == built.st_mtime_ns


def test_a_read_only_folder_is_left_alone(fasta, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GPFDASK_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
    fasta.parent.chmod(0o555)
    reference = Reference.open(fasta)
    assert bases_of(reference) == [b"ACGT"]
    assert reference.folder.is_relative_to(cache)
    assert list(fasta.parent.iterdir()) == [fasta]

    monkeypatch.setenv("GPFDASK_CACHE", str(fasta))
    with pytest.raises(InputError, match="set GPFDASK_CACHE to a folder that you can write"):
        Reference.open(fasta)

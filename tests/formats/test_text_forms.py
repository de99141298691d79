"""Every reader of text names an encoding or line ends that it cannot read."""

import hashlib
import io

import pytest

from gpfdask.blast import fasta as queries
from gpfdask.errors import InputError
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq.survey import Survey
from gpfdask.formats.intervals import read_intervals
from tests.support import scanned

HEADER, RECORD = "@SQ\tSN:c\tLN:9\n", "r\t0\tc\t1\t60\t4M\t*\t0\t0\tACGT\tFFFF\n"


def sam_positions(path):
    file = AlignmentFile.open(path)
    return [pos for chunk in file.split(20) for pos in file.read(chunk).pos]


READERS = {
    "FASTA": (">c\nACGT\n", Reference.open),
    "FASTQ": ("@r\nACGT\n+\nFFFF\n", lambda path: scanned(Survey(path), path.parent)),
    "SAM": (HEADER + RECORD, sam_positions),
    "piped queries": (
        ">q\nACGT\n",
        lambda path: [*queries.parse(io.BytesIO(path.read_bytes()), path)],
    ),
}


@pytest.mark.parametrize(("text", "read"), READERS.values(), ids=READERS)
def test_utf_16_and_cr_are_named(text, read, tmp_path):
    (tmp_path / "wide").write_text(text, "utf-16")
    with pytest.raises(InputError, match="wide: this is UTF-16"):
        read(tmp_path / "wide")
    (tmp_path / "old").write_text(text, newline="\r")
    with pytest.raises(InputError, match="old: its lines end in CR alone"):
        read(tmp_path / "old")
    (tmp_path / "mixed").write_text(text.replace("\n", "\r").replace("\r", "\n", 1) + text)
    with pytest.raises(InputError, match="mixed: its lines end in CR alone"):
        read(tmp_path / "mixed")


def test_intervals_in_utf_16_are_named(tmp_path):
    (tmp_path / "ref.fa").write_text(">c\nACGT\n")
    (tmp_path / "a.bed").write_text("c\t0\t1\n", "utf-16")
    with pytest.raises(InputError, match="this is UTF-16"):
        read_intervals(tmp_path / "a.bed", Reference.open(tmp_path / "ref.fa"))


def test_a_blank_after_a_checksum_makes_no_other_reference(tmp_path):
    (tmp_path / "ref.fa").write_text(">c\nACGTACGTA\n")
    reference, path = Reference.open(tmp_path / "ref.fa"), tmp_path / "a.sam"
    path.write_text(f"@SQ\tSN:c\tLN:9\tM5:{hashlib.md5(b'ACGTACGTA').hexdigest()} \n")
    reference.check(AlignmentFile.read_header(path), path)
    path.write_text(f"@SQ\tSN:c\tLN:9\tM5:{hashlib.md5(b'ACGTACGTT').hexdigest()} \n")
    with pytest.raises(InputError, match="by their M5 checksum"):
        reference.check(AlignmentFile.read_header(path), path)


def test_blank_lines_in_sam_are_skipped_and_counted(tmp_path):
    (path := tmp_path / "a.sam").write_text(text := f"{HEADER}{RECORD}\n{RECORD} \n" + "\n" * 50)
    assert sam_positions(path) == [0, 0]
    path.write_text(f"{text}no record\n")
    with pytest.raises(InputError, match="line 56: this is not a SAM record"):
        sam_positions(path)

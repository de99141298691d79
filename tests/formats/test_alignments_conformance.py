"""The files of hts-specs, with pysam as the judge."""

import contextlib

import pysam
import pytest

from gpfdask.errors import InputError
from gpfdask.formats.alignments import AlignmentFile, join_parts, write_part
from tests.support import shared

# What CRAM cannot hold: = and X, empty operations, and fields that the flags make meaningless.
NOT_FOR_CRAM = {"cigar.pass1", "cigar.pass3", "cigar.warn2", "flag.warn", "pnext.warn"}
NOT_FOR_CRAM |= {"pos.warn1", "tlen.warn"}


def files(verdict):
    found = shared("data/formats").glob(f"**/{verdict}/*am")
    return [path for path in sorted(found) if path.stat().st_size]


def reference_of(path):
    return shared("data/formats/cram/ce.fa") if "cram" in path.parts else None


def lines(path, reference):
    settings = {"reference_filename": str(reference)} if reference else {}
    with pysam.AlignmentFile(str(path), check_sq=False, **settings) as file:
        return [record.to_string() for record in file.fetch(until_eof=True)]


def read_group_last(line):
    return sorted(line.split("\t"), key=lambda field: field.startswith("RG:Z:"))


def copy(source, target, kind, reference):
    file = AlignmentFile.open(source, reference)
    header, parts = file.header.with_sort_order("unsorted"), []
    for chunk in file.split(1 << 20):
        parts.append(target.with_name(f"part{chunk.number}"))
        write_part(file.read(chunk), header, parts[-1], kind, reference)
    join_parts(parts, header, target, kind, reference, 1)
    return header


@pytest.mark.parametrize("kind", ["bam", "sam", "cram"])
def test_valid_files_are_written_back_with_equal_records(tmp_path, kind):
    target = tmp_path / f"copy.{kind}"
    for path in files("passed"):
        # The "level" files hold their own stretches of another reference.
        reference = None if path.name.startswith("level") else reference_of(path)
        header = copy(path, target, kind, reference)
        found, expected = lines(target, reference), lines(path, reference)
        if kind != "cram":
            assert found == expected, path
            assert AlignmentFile.open(target).header == header, path
        elif path.stem in NOT_FOR_CRAM:
            assert len(found) == len(expected), path
        else:
            assert [*map(read_group_last, found)] == [*map(read_group_last, expected)], path


def test_a_cram_that_holds_its_own_reference_is_read_with_any():
    path = shared("data/formats/cram/3.0/passed/level-1.cram")
    file = AlignmentFile.open(path, reference_of(path))
    assert sum(file.read(chunk).size for chunk in file.split(1 << 20)) == len(lines(path, None))


@pytest.mark.parametrize("kind", ["bam", "sam", "cram"])
def test_invalid_files_are_read_or_refused_quietly(tmp_path, capfd, kind):
    for path in files("failed"):
        with contextlib.suppress(InputError):
            copy(path, tmp_path / f"copy.{kind}", kind, reference_of(path))
    assert capfd.readouterr() == ("", "")

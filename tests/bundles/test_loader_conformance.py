"""The files of hts-specs, loaded as bundles and written back, with pysam as the judge."""

import shutil

import pytest

import gpfdask as gpf
from tests.alignments import WHOLE_CONTIGS, unordered, write
from tests.support import SHARED, bam_records, shared


def files(verdict):
    """One in twelve is a quick test. Without the files there is one case, which `worm` skips."""
    paths = sorted((SHARED / "data/formats").glob(f"**/{verdict}/*am"))
    return [
        pytest.param(path, id=path.name, marks=[pytest.mark.full] if number % 12 else [])
        for number, path in enumerate(path for path in paths if path.stat().st_size)
    ] or [None]


@pytest.fixture(scope="module")
def worm(tmp_path_factory):
    return shutil.copy(shared("data/formats/cram/ce.fa"), tmp_path_factory.mktemp("worm"))


def reference_of(path, worm):
    """The "level" files hold their own stretches of another reference."""
    return worm if "cram" in path.parts and not path.name.startswith("level") else None


def record_count(path, reference):
    """pysam refuses some headers that gpfdask only passes on."""
    if path.suffix == ".sam":
        return sum(not line.startswith(b"@") for line in path.read_bytes().splitlines())
    return len(bam_records(path, reference))


@pytest.mark.parametrize("path", files("passed"))
def test_a_valid_file_is_written_back_whole(client, worm, tmp_path, path):
    reference, target = reference_of(path, worm), tmp_path / "copy.bam"
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(path, reference))
    write(client, gpf.Pipeline(), reads, target)
    assert unordered(target) == unordered(path, reference)
    written = gpf.FileLoader.load_sam(target).header
    assert list(written.lines[1:]) == [x for x in reads.header.lines if not x.startswith("@HD")]


@pytest.mark.parametrize("path", files("failed"))
def test_an_invalid_file_is_marked_whole_or_refused_by_name(client, worm, tmp_path, path):
    reference, target = reference_of(path, worm), tmp_path / "marked.bam"
    try:
        gpf.markdup(path, target, reference=reference, partition_length=WHOLE_CONTIGS).run(client)
    except gpf.InputError as error:
        assert path.name in str(error)
        assert not target.exists()
    else:
        assert len(bam_records(target)) == record_count(path, reference)

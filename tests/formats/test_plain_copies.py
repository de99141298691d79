import codecs
import dataclasses
import gzip

import pytest

from gpfdask.engine.run import Run
from gpfdask.formats import fastq, text
from gpfdask.formats.plain_copies import PREFIX, PlainCopy, copies_in
from gpfdask.inputs.fastq import check_fastq

TEXT = codecs.BOM_UTF8 + b"".join(b"@r%d\nACGT\n+\nII#I\n" % number for number in range(20_000))


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1000)
    monkeypatch.setattr(text, "PIECE", 1000)
    (path := tmp_path / "reads.fq.gz").write_bytes(gzip.compress(TEXT))

    def scan(room, folder=tmp_path):
        copy = PlainCopy.new(folder, room)
        file = text.scan(path, fastq.Survey(path), tmp_path, copy)
        return dataclasses.replace(file, copy=copy)

    return scan


@pytest.mark.parametrize("room", [100_001, len(TEXT), 2 * len(TEXT)])
def test_a_copy_keeps_to_its_room_and_the_file_gives_the_rest(scan, room):
    file = scan(room)
    assert file.copy.path.stat().st_size == min(room, len(TEXT))
    for start, end in (3, 100_001), (3, 100_002), (200_000, len(TEXT)):
        assert file.read(start, end).tobytes() == TEXT[start:end]
        assert (file.copy.read(start, end) is not None) == (end <= room)


def test_a_copy_may_be_removed_or_unwritable(scan, tmp_path):
    files = scan(len(TEXT)), scan(len(TEXT), tmp_path / "absent")
    for path in copies_in(tmp_path):
        path.unlink()
    for file in files:
        assert not file.copy.path.exists()
        assert file.read(3, len(TEXT)).tobytes() == TEXT[3:]


def test_the_checks_of_several_steps_share_one_room(client, tmp_path, monkeypatch):
    with Run.started(client, tmp_path) as run:
        share = 100_000 / run.memory.for_all_tasks
        monkeypatch.setattr("gpfdask.inputs.fastq.COPIES_IN_MEMORY", share)
        for name in "abc":
            (path := tmp_path / f"{name}.fq.gz").write_bytes(gzip.compress(TEXT))
            check_fastq([[fastq.Lane.of(path)]], run)
        copies = list(run.scratch.glob(f"{PREFIX}*"))
        assert 99_000 < sum(copy.stat().st_size for copy in copies) <= 100_000
        assert not run.scratch.stat().st_mode & 0o077  # they are someone's reads
    assert not any(copy.exists() for copy in copies)

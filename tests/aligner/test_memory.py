"""What the index may take of a run's memory, where it is as large as a human's."""

import pytest

import gpfdask as gpf
from gpfdask.aligner import process
from gpfdask.aligner.index import building
from gpfdask.clusters import local
from gpfdask.clusters.capacity import WorkerSize
from tests.alignments import indexed_copy
from tests.support import copy_reference

GB = 10**9
BASES = 60_000  # of the sample's reference


@pytest.fixture
def machine(client, monkeypatch):
    """Tasks are planned as for 32 cores and 64 GB, in four processes."""
    monkeypatch.setattr(local, "MEMORY_LIMIT", 64 * GB)
    monkeypatch.setattr(client, "planned_workers", [WorkerSize(16 * GB, 8)] * 4)
    return client


def test_the_index_is_built_with_the_memory_of_all_processes(
    machine, sample, tmp_path, monkeypatch
):
    reference = copy_reference(sample.reference, tmp_path)

    def align(needed):
        monkeypatch.setattr(building, "PROGRAM", needed)
        gpf.align(reference, sample.first, output=tmp_path / "out.bam").run(machine)

    with pytest.raises(gpf.InputError, match="building its index takes"):
        align(65 * GB)
    align(56 * GB)


def test_tasks_leave_room_for_the_index_only_while_they_align(
    machine, sample, tmp_path, monkeypatch
):
    room, size_chunks = [], process.chunk_bases

    def chunk_bases(bases, run):
        room.append(run.memory.for_a_task)
        return size_chunks(bases, run)

    class Later(gpf.Process):
        def run(self, run):
            room.append(run.memory.for_a_task)

    monkeypatch.setattr(process, "INDEX_BYTES_PER_BASE", 8 * GB / BASES)
    monkeypatch.setattr(process, "chunk_bases", chunk_bases)
    pipeline = gpf.align(sample.reference, sample.first, output=tmp_path / "out.bam")
    again = gpf.BwaMemProcess("again", sample.reference, pipeline["reads"])
    pipeline.add_process(again)
    pipeline.add_process(Later("later", [pipeline["aligned"], again.output], []))
    pipeline.run(machine)
    first, second, later = room
    assert first == second == pytest.approx(later - 0.5 * GB)


def test_each_process_must_have_room_for_a_batch_of_bwa(machine, sample, tmp_path, monkeypatch):
    reference = indexed_copy(sample.reference, tmp_path)
    monkeypatch.setattr(process.BwaMem, "batch_bases", 400_000)

    def align(needed):
        monkeypatch.setattr(process, "BYTES_PER_BASE", needed // 400_000)
        output = tmp_path / "out.bam"
        gpf.align(reference, sample.first, output=output, aligner="bwa-mem").run(machine)

    with pytest.raises(gpf.InputError, match=r"each of its 4 workers .*15 GB for a batch of bwa"):
        align(15 * GB)
    align(13 * GB)

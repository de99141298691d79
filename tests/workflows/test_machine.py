import pytest

from gpfdask.clusters import local
from gpfdask.workflows.machine import processes_for


@pytest.mark.parametrize(
    ("bases", "cores", "memory", "processes"),
    [(3.1e9, 32, "32GB", 1), (3.1e9, 32, "256GB", 8), (1e7, 32, "32GB", 8), (3.1e9, 2, "256GB", 1)],
)
def test_processes_are_added_as_far_as_memory_holds_their_indexes(
    monkeypatch, tmp_path, bases, cores, memory, processes
):
    monkeypatch.setattr(local, "MEMORY_LIMIT", 10**12)
    with (tmp_path / "ref.fa").open("wb") as sparse:
        sparse.truncate(int(bases))
    assert processes_for(tmp_path / "ref.fa", cores, memory) == processes

"""Compile time is told apart from work, in the rows of tasks and in the time left."""

import time

import numba
import pyarrow.parquet as pq
from numba.core.compiler_lock import global_compiler_lock

import gpfdask as gpf
from gpfdask.engine.profiling import compiling
from gpfdask.engine.tasks import tasks
from tests.engine.test_background import held  # noqa: F401
from tests.engine.test_profiling import recorded


def test_a_task_notes_its_compiling_and_older_records_have_none(client, tmp_path):
    def work(compiles):
        return numba.njit(lambda x: x + 1)(1) if compiles else time.sleep(0.05)

    path = tmp_path / "run.json"
    record = recorded(client, lambda run: run.gather("work", tasks("work", work, [1, 0])), path)
    compiled, slept = record.tasks.sort_values("number").itertuples()
    assert compiled.compile > compiled.seconds / 2 and slept.compile == 0

    saved = tmp_path / "run.tasks.parquet"
    pq.write_table(pq.read_table(saved).drop_columns("compile"), saved)
    assert gpf.RunRecord.load(path).tasks["compile"].tolist() == [0, 0]


def test_the_time_left_does_not_grow_with_compiling(held, monkeypatch):  # noqa: F811
    monkeypatch.setattr(compiling, "NOTICEABLE", 0.01)
    handle = held.handle
    handle.processes.append(later := gpf.Process("later", [], []))
    later.cost = 100  # so each second of work so far foretells a hundred
    before, start = handle.seconds_left, time.monotonic()
    with global_compiler_lock:
        time.sleep(0.5)
        assert handle.seconds_left is None
    after, passed = handle.seconds_left, time.monotonic() - start
    assert after - before < 100 * (passed - 0.4)

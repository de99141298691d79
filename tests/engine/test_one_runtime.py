"""Region queries and matrices are watched, profiled and stopped as pipelines are."""

import gc
import io
import os
import signal
import sys
import threading
import time

import dask
import numpy as np
import pandas as pd
import pytest
from distributed.utils import Deadline

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask import arrays
from gpfdask.engine import progress
from gpfdask.regions.operators.sources import OnWorkers
from gpfdask_widgets import Dashboard

PATIENCE = 30
VALUES = np.random.default_rng(0).random((40, 40))
BEGUN = []  # the cluster lives in this process, so its tasks can leave a mark here


@pytest.fixture(autouse=True)
def _small_blocks(client):
    BEGUN.clear()
    with dask.config.set({"gpfdask.block-size": 800}), client.as_current():
        yield


def until(condition):
    deadline = Deadline.after(PATIENCE)
    while not condition():
        assert not deadline.expired
        time.sleep(0.01)


def mark():
    sys.modules[__name__].BEGUN.append(time.monotonic())
    time.sleep(0.05)


class SlowSeed:
    shape, dtype = (200, 200), VALUES.dtype

    def extract(self, index):
        if all(map(len, index)):
            mark()
        return np.ones(tuple(map(len, index)))


def peaks():
    starts = np.arange(0, 1000, 10)
    frame = pd.DataFrame({"chr": "chr1", "start": starts, "stop": starts + 15})
    return gl.from_pandas(frame)


def endless_query(client):
    """Each of its tasks makes regions for ever."""
    source = peaks().as_source()

    def convert(samples, fields, regions):
        while True:
            mark()
            yield regions[:1]

    parts = client.scatter([source.regions] * 8, hash=False)
    return gl.GMQLDataset(OnWorkers(parts, convert, {}, [{}]))


LONG_WORK = {
    "query": lambda client: endless_query(client).materialize(),
    "query with a shuffle": lambda client: endless_query(client).cover(1, "ANY").materialize(),
    "statistic": lambda _: arrays.row_vars(arrays.DelayedArray(SlowSeed())),
    "reduction": lambda _: arrays.DelayedArray(SlowSeed()).sum(),
    "reading": lambda _: arrays.DelayedArray(SlowSeed()).compute(),
}


def assert_free(client, earlier):
    """No task is left, not even one that Dask has given up but that still holds its thread."""
    (worker,) = client.cluster.workers.values()
    until(lambda: not worker.state.executing and set(client.cluster.scheduler.tasks) <= earlier)
    assert len(BEGUN) < 200  # of a matrix's 400 blocks


def test_queries_and_matrices_share_one_record(client):
    def both():
        dataset, x = peaks().to_GMQLDataset(), arrays.DelayedArray(VALUES)
        return arrays.row_vars(x), dataset.map(dataset).materialize(), x.sum(0)

    run = gpf.start(both)
    variances, mapped, sums = run.result(PATIENCE)
    assert np.allclose(variances, VALUES.var(1, ddof=1)) and np.allclose(sums, VALUES.sum(0))
    assert mapped.regs["count_REF_EXP"].tolist() == [2, *[3] * 98, 2]
    steps = [step.name for step in run.record.steps]
    assert steps == ["read the matrix", "load", "map", "read the matrix"]
    tasks = run.record.tasks
    assert set(tasks["process"]) == {"both"}
    assert tasks["step"].tolist() == [steps[number] for number in tasks["step_number"]]
    (needed,) = tasks.loc[tasks["group"] == "map", "dependencies"]
    assert set(tasks.loc[needed, "group"]) == {"sort"}
    assert run.record.blocked_time().index.tolist() == [*steps, "whole run"]
    (tab,) = Dashboard(run).tabs.values()
    bars, names, computing, *_ = tab.panel.blocks[0]["layers"]
    assert names["data"]["text"] == steps and len(bars["data"]["left"]) == len(steps)
    assert np.subtract(computing["data"]["top"], computing["data"]["bottom"]).sum() > 0


@pytest.mark.parametrize("kind", ["query", "statistic"])
def test_the_dashboard_shows_it_and_cancels_it(client, kind):
    run = gpf.start(LONG_WORK[kind], client)
    until(lambda: BEGUN)
    assert run.progress.total == {"query": 8, "statistic": 400}[kind]
    dashboard = Dashboard(run)
    assert f"{run.progress.step}: " in dashboard.panel.blocks[0]["html"]
    dashboard.set("cancel", True)
    with pytest.raises(gpf.RunCancelledError):
        run.wait(PATIENCE)


@pytest.mark.parametrize("work", LONG_WORK.values(), ids=LONG_WORK)
def test_cancelling_frees_the_workers(client, work):
    earlier = set(client.cluster.scheduler.tasks)
    run = gpf.start(work, client)
    until(lambda: BEGUN)
    run.cancel()
    with pytest.raises(gpf.RunCancelledError):
        run.result(PATIENCE)
    assert (run.state, run.processes[0].state) == ("cancelled", "cancelled")
    assert_free(client, earlier)


def press_stop():
    main = threading.get_ident()
    presser = threading.Thread(
        target=lambda: (until(lambda: BEGUN), signal.pthread_kill(main, signal.SIGINT))
    )
    presser.start()


@pytest.mark.parametrize("kind", ["query", "statistic", "reduction", "reading"])
def test_stop_is_quiet_and_frees_the_workers(client, kind, caplog):
    earlier, query = set(client.cluster.scheduler.tasks), endless_query(client)
    earlier |= {part.key for part in query._node.parts}
    with pytest.raises(KeyboardInterrupt) as kept_as_by_a_notebook:
        press_stop()
        query.materialize() if kind == "query" else LONG_WORK[kind](client)
    assert_free(client, earlier)
    assert kept_as_by_a_notebook.value._render_traceback_() == ["Stopped."]
    gc.collect()
    assert not [record for record in caplog.records if record.exc_info]


def test_matrices_on_threads_are_cancelled_too(client):
    with dask.config.set(scheduler="threads"):
        run = gpf.start(LONG_WORK["statistic"], client)
        until(lambda: BEGUN)
        run.cancel()
        with pytest.raises(gpf.RunCancelledError):
            run.wait(PATIENCE)
    assert len(BEGUN) < 200


def test_a_block_may_compute_another_matrix(client):
    x = arrays.DelayedArray(VALUES)
    totals = arrays.block_apply(lambda _: arrays.row_sums(x[:20, :20]).sum(), x[:20, :20])
    assert np.allclose(totals, [VALUES[:20, :20].sum()] * 4)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("delay", "is_on", "is_shown"), [(0.01, True, True), (60, True, False), (0.01, False, False)]
)
def test_a_bar_shows_once_the_work_takes_long(monkeypatch, delay, is_on, is_shown):
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setattr(progress, "INTERVAL", 0.01)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with dask.config.set({progress.SETTING: is_on}):
        arrays.row_sums(arrays.DelayedArray(SlowSeed())[:20, :40])
    lines = terminal.getvalue().split("\r")
    assert any(" of 8" in line for line in lines) == is_shown
    assert lines[-2:] == (["\x1b[K", ""] if is_shown else [""])


@pytest.mark.full
def test_workers_that_keep_dying_are_explained():
    x = arrays.DelayedArray(VALUES)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        gpf.local_client(cores=2, processes=2) as cluster,
        cluster.as_current(),
        pytest.raises(gpf.WorkerLostError, match="block-size"),
    ):
        arrays.block_apply(lambda _: os._exit(1), x)

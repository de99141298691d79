"""What real runs record, and what is saved of it."""

import itertools
import json
import threading
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpfdask as gpf
from gpfdask import waits
from gpfdask.engine.profiling import collector
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import opaque, tasks, total
from gpfdask.storage.files import write_whole

NAP = 0.03  # a sleep lasts at least so long, however busy the machine is


class Does(gpf.Process):
    def __init__(self, name, action):
        self.action = action
        super().__init__(name, [], [gpf.Resource(name)])

    def run(self, run):
        self.output.define(self.action(run))


def recorded(client, action, path=None):
    pipeline = gpf.Pipeline()
    pipeline.add_process(Does("job", action))
    pipeline.record_path = path
    return pipeline.run(client)


def all_kinds(run):
    def work(rank):
        waits.on_partition(rank)
        with waits.section("napping"):
            time.sleep(NAP)
        if rank == 1:
            with waits.disk_wait(), waits.disk_wait():
                time.sleep(NAP)
        if rank == 2:
            with waits.network_wait():
                time.sleep(NAP)
        return pa.table({"x": np.zeros(10_000, np.int64)})

    def address(table):
        return addressed(table, np.arange(len(table)) % 2)

    (tables,) = run.compute("make", tasks("make", work, range(3)))
    outgoing, schema = tasks("address", address, tables), pa.schema({"x": pa.int64()})
    moved = shuffle("zeros", outgoing, schema, 2, run.scratch)
    run.record.tables["partitions"] = pd.DataFrame({"rank": [0, 1, 2], "label": list("abc")})
    with run.step("nap"), waits.disk_wait():
        time.sleep(NAP)
    return run.gather("move", [total(tasks("count", len, moved))])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def record(client, folder):
    return recorded(client, all_kinds, folder / "run.json")


def check_waits(record):
    made = record.tasks.query("group == 'make'").set_index("partition").sort_index()
    assert made["number"].tolist() == [0, 1, 2]
    assert made["disk"][0] == made["disk"][2] == made["network"][1] == 0
    assert 0.9 * NAP < made["disk"][1] <= made["seconds"][1] - NAP  # and nested waits count once
    assert (made["cpu"] < made["seconds"] - 0.9 * NAP).all()
    assert (made["output_bytes"] >= 80_000).all()
    assert made["network"][2] > 0.9 * NAP


def test_waits_land_in_their_columns(record):
    check_waits(record)
    assert [step.name for step in record.steps if step.disk > 0.9 * NAP] == ["nap"]


def test_worker_processes_record_the_same(tmp_path):
    with gpf.local_client(cores=2, processes=2, scratch=tmp_path) as client:
        record = recorded(client, all_kinds)
    check_waits(record)
    assert set(record.tasks["worker"]) == {"0", "1"}
    assert record.tasks["fetch"].sum() > 0


def test_tasks_know_their_steps_and_dependencies(record):
    table = record.tasks
    assert set(table["process"]) == {"job"}
    assert table["step"].tolist() == [record.steps[n].name for n in table["step_number"]]
    for task in table.query("group == 'address'").itertuples():
        (source,) = table.loc[task.dependencies].itertuples()
        assert (source.group, source.number) == ("make", task.number)
        assert source.end <= task.start


def test_a_shuffle_reports_what_it_moved(record):
    (moved,) = record.shuffles.itertuples()
    assert (moved.name, moved.step) == ("zeros", "move")
    assert 30_000 * 8 < moved.bytes < 30_000 * 32
    assert moved.tasks == len(["send"] * 3 + ["barrier"] + ["receive"] * 2)


def test_time_goes_to_sections_and_partitions(record):
    seconds = record.process_seconds()
    assert seconds["napping"] >= 3 * NAP
    assert seconds.sum() == pytest.approx(record.tasks["seconds"].sum())
    assert list(record.partitions) == ["rank", "label", "seconds", "seconds: make"]
    assert (record.partitions["seconds"] >= [NAP, 2 * NAP, NAP]).all()


def test_spills_are_recorded(client):
    (worker,) = client.cluster.workers.values()
    target, worker.data.fast.n = worker.data.fast.n, 1_000_000
    try:
        record = recorded(client, lambda run: run.compute("big", tasks("big", np.ones, [300_000])))
    finally:
        worker.data.fast.n = target
    assert record.tasks["spilled_bytes"].sum() > 0 < record.tasks["spill"].sum()


def test_other_work_on_the_cluster_is_left_out_and_no_row_is_lost(client, monkeypatch):
    def action(run):
        other = threading.Thread(target=recorded, args=[client, all_kinds])
        other.start()
        run.client.submit(abs, -1).result()
        run.compute("own", tasks("own", abs, range(20)))
        other.join()

    monkeypatch.setattr(collector, "BATCH", 7)
    assert sorted(recorded(client, action).tasks["number"]) == list(range(20))
    assert not [name for name in client.cluster.scheduler.plugins if name.startswith("gpfdask")]


def test_a_run_without_tasks_has_empty_tables(client, tmp_path):
    recorded(client, lambda run: None, tmp_path / "run.json")
    record = gpf.RunRecord.load(tmp_path)
    tables = record.tasks, record.sections, record.partitions, record.shuffles, record.skew()
    assert all(table.empty for table in (*tables, record.stragglers(), record.process_seconds()))
    assert (record.utilization()["idle"] == 1).all()
    assert record.blocked_time()["replayed"].iloc[-1] == record.seconds


def test_a_saved_run_opens_as_it_was(record, folder):
    loaded = gpf.RunRecord.load(folder)
    for table in ("tasks", "sections", "partitions", "shuffles"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(record, table))
    assert (loaded.plan, loaded.plan_as_written) == (record.plan, record.plan_as_written)
    assert loaded.about == record.about
    pd.testing.assert_frame_equal(loaded.blocked_time(), record.blocked_time(), atol=0.01)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", "[1", "not the record of a run"),
        ("run.json", json.dumps({"format_version": 99}), "version 99"),
        ("run.tasks.parquet", "PAR1", "cut short or damaged"),
    ],
)
def test_a_damaged_record_is_named(client, tmp_path, name, content, message):
    recorded(client, lambda run: run.compute("one", [opaque(1)]), tmp_path / "run.json")
    (tmp_path / name).write_text(content)
    with pytest.raises(gpf.InputError, match=f"{name}: .*{message}"):
        gpf.RunRecord.load(tmp_path)


def test_files_report_their_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(waits, "_off_cpu", itertools.count().__next__)
    with waits.stopwatch() as writing:
        write_whole(tmp_path / "file", b"content")
    with waits.open_metered(tmp_path / "file") as file, waits.stopwatch() as reading:
        assert file.read(3) + file.read() == b"content"
    assert writing.disk > 0 < reading.disk

"""Without a client, a query runs on threads: with few imports, in bounded memory, and stoppably."""

import errno
import io
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask.engine import progress
from gpfdask.engine.shelf import Shelf
from gpfdask.regions import settings
from gpfdask.regions.data.columns import LONG_RUN
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.operators.sources import InMemory

SCRIPT = """
import gc, sys
import gpfdask.regions as gl
assert gc.isenabled()
peaks = gl.load_from_file(sys.argv[1])
for query in peaks.map(peaks), peaks.cover(1, "ANY"), peaks.closest(peaks):
    assert len(query.materialize().regs)
print(*sys.modules)
"""
NOT_NEEDED = "asyncio bokeh dask.dataframe distributed fsspec pyarrow.parquet pysam scipy.linalg"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def peaks():
    random = np.random.default_rng(0)
    start = random.integers(10**6, size=3000)
    columns = {"sample": start % 3, "chr": random.choice(["chr1", "chr2", "chr10"], len(start))}
    frame = pd.DataFrame(columns | {"start": start, "stop": start + 500, "name": start.astype(str)})
    return gl.from_pandas(frame, sample_name="sample")


def test_a_script_imports_only_what_its_queries_need(tmp_path, monkeypatch):
    (path := tmp_path / "a.bed").write_text("chr2\t5\t20\nchr1\t7\t9\nchr2\t1\t8\n")
    monkeypatch.setattr(sys, "argv", ["script", path])
    exec(SCRIPT, {})  # so that its kernels are in the cache: compiling imports more
    modules = subprocess.check_output([sys.executable, "-c", SCRIPT, path], text=True).split()
    assert "gpfdask.engine.thread_runner" in modules
    assert not set(NOT_NEEDED.split()) & set(modules)


def test_a_large_unsorted_file_of_plain_coordinates_is_merged_as_by_pandas(tmp_path):
    """Such regions are sorted as single words, and long runs of a name share their memory."""
    random, size = np.random.default_rng(1), 10 * LONG_RUN
    start = random.integers(10**8, size=size)
    names = random.choice(["chr1", "chr2", "chrM"], size, p=[0.7, 0.2999, 0.0001])
    bed = pd.DataFrame(
        {"chr": names, "start": start, "stop": start + random.integers(1, 999, size)}
    )
    bed.to_csv(tmp_path / "a.bed", sep="\t", header=False, index=False)
    bed = bed.sort_values(["chr", "start"])
    reach = bed.groupby("chr").stop.cummax().groupby(bed.chr).shift(fill_value=-1)
    chains = bed.groupby((bed.start > reach).cumsum())
    expected = chains.agg({"chr": "first", "start": "min", "stop": "max"}).assign(strand="*")
    common = (chains.stop.min() - chains.start.max()).clip(0)
    expected["JaccardResult"] = common / (expected.stop - expected.start)
    found = gl.load_from_file(tmp_path / "a.bed").cover(1, "ANY").materialize().regs
    pd.testing.assert_frame_equal(found[expected.columns].set_axis(expected.index), expected)


@pytest.mark.parametrize("memory", [10**10, 500_000, 1])
def test_what_does_not_fit_is_spilled_and_the_result_is_a_clusters(
    memory, peaks, client, scratch, monkeypatch
):
    dataset, spilled, spill = peaks.to_GMQLDataset(), [], Shelf._spill
    query = dataset.cover(2, "ANY").closest(dataset).map(dataset, {"names": gl.BAG("name")})
    gl.set_partition_size(2000)
    monkeypatch.setattr(settings, "machine_memory", lambda: memory)
    monkeypatch.setattr(Shelf, "_spill", lambda *both: spilled.append(1) or spill(*both))
    on_threads = query.materialize()
    assert bool(spilled) == (memory < 10**10)
    assert not list(scratch.iterdir())
    gl.set_master(client)
    pd.testing.assert_frame_equal(on_threads.regs, query.materialize().regs)


def test_a_shuffle_does_not_read_a_spilled_piece_again_for_each_tile(peaks, monkeypatch):
    files, load = [], pickle.load
    gl.set_master("local[1]")
    gl.set_partition_size(250)  # 12 pieces, each dealt to 12 tiles
    monkeypatch.setattr(settings, "machine_memory", lambda: 1)
    monkeypatch.setattr(pickle, "load", lambda file: files.append(file.name) or load(file))
    peaks.to_GMQLDataset().cover(1, "ANY").materialize()
    *_, second_most, _ = sorted(Counter(files).values())  # the last piece takes turns with sorts
    assert second_most <= 3


def test_a_shelf_keeps_to_its_room_and_gets_it_back(tmp_path):
    shelf, values = Shelf(2500, tmp_path), [np.full(1000, number, np.int8) for number in range(4)]
    shelf.update(enumerate(values[:3]))
    assert len(list(tmp_path.iterdir())) == 1
    assert shelf[1] is values[1] and np.array_equal(shelf[2], values[2])
    del shelf[0], shelf[2]
    shelf[3] = values[3]
    assert shelf[3] is values[3] and not list(tmp_path.iterdir())


def test_a_full_disk_is_named(peaks, scratch, monkeypatch):
    def dump(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(settings, "machine_memory", lambda: 1)
    monkeypatch.setattr(pickle, "dump", dump)
    with pytest.raises(gpf.DiskFullError, match="scratch"):
        peaks.to_GMQLDataset().cover(1, "ANY").materialize()
    assert not list(scratch.iterdir())


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("has_shuffle", [False, True])
def test_stop_ends_the_tasks_and_leaves_nothing(has_shuffle, peaks, scratch, tmp_path, monkeypatch):
    """The tasks make regions for ever, and the first presses Stop once the bar has counted them."""
    source, presser, terminal = peaks.as_source(), threading.Lock(), Terminal()

    def endless():
        while True:
            if "endless: 0 of " in terminal.getvalue() and presser.acquire(blocking=False):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.01)
            yield source.regions[:1]

    monkeypatch.setattr(InMemory, "pieces", lambda *_: [Piece("endless", endless)] * 8)
    monkeypatch.setattr(progress, "DELAY", 0.05)
    monkeypatch.setattr(progress, "INTERVAL", 0.01)
    monkeypatch.setattr(sys, "stderr", terminal)
    query = gl.GMQLDataset(source)
    with pytest.raises(KeyboardInterrupt) as stop:
        (query.cover(1, "ANY") if has_shuffle else query).materialize(tmp_path / "out")
    assert stop.value._render_traceback_() == ["Stopped."]
    assert not [one for one in threading.enumerate() if one.name.startswith("gpfdask_")]
    assert [path.name for path in tmp_path.rglob("*")] == ["scratch"]


def test_a_query_that_is_watched_is_profiled_on_the_cores_that_are_set(peaks, client):
    with client.as_current():
        run = gpf.start(peaks.to_GMQLDataset().cover(1, "ANY").materialize)
    assert "cover" in set(run.wait(60).tasks["step"])

"""What a notebook's cell shows of long work, of Stop and of errors, in a real kernel."""

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support import tool

PATIENCE = 180  # seconds, which allow for compiling the kernels

# Each kind of work goes on until it is stopped, and takes next to no CPU.
START = """
import os, shutil, time
from pathlib import Path

import dask, numpy as np, pandas as pd

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask import arrays, blast
from gpfdask.engine.tasks import tasks
from gpfdask.regions.operators.sources import OnWorkers

client = gpf.local_client(cores=2)

class Slow(gpf.Process):
    def run(self, run):
        run.compute(self.name, tasks("sleep", time.sleep, [0.5] * 1000))

pipeline = gpf.Pipeline()
pipeline.add_process(Slow("dawdle", [], []))

def endlessly(samples, fields, regions):
    while True:
        time.sleep(0.1)
        yield regions[:1]

peaks = gl.from_pandas(pd.DataFrame({"chr": ["1"], "start": 0, "stop": 9})).as_source().regions
query = gl.GMQLDataset(OnWorkers(client.scatter([peaks] * 4, hash=False), endlessly, {}, [{}]))

class SlowSeed:
    shape, dtype = (300, 300), np.dtype(float)

    def extract(self, index):
        time.sleep(0.5 * all(map(len, index)))
        return np.ones(tuple(map(len, index)))

dask.config.set({"gpfdask.block-size": 800})

Path("db.fa").write_text(">a\\n" + "ACGGT" * 40)
script = f'case "$*" in *-version*) exec {shutil.which("blastn")} "$@";; esac; exec sleep 600'
Path("blastn").write_text("#!/bin/sh\\n" + script)
Path("blastn").chmod(0o755)
os.environ["PATH"] = f"{Path.cwd()}:{os.environ['PATH']}"
"""
LONG_WORK = {
    "pipeline.run()": "dawdle",
    "pipeline.start().wait()": "dawdle",
    "query.materialize()": "0 of 4",
    "arrays.row_vars(arrays.DelayedArray(SlowSeed()))": "read the matrix",
    "blast.search('blastn', 'ACGGT' * 20, 'db.fa')": "search",
}
IS_FREE = "client.gather(client.map(time.sleep, [0.1] * 2, pure=False)); import gc; gc.collect();"


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    tool("blastn", "-version")
    folder = str(tmp_path_factory.mktemp("cells"))
    manager, kernel = start_new_kernel(startup_timeout=PATIENCE, cwd=folder)

    def run(code, stop_at=None):
        """The contents of the cell's outputs. Stop is pressed once a bar shows the step given."""
        outputs, steps = [], [stop_at] if stop_at else []

        def hear(message):
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append(message["content"])
                if steps and steps[0] in outputs[-1].get("data", {}).get("text/plain", ""):
                    steps.clear()
                    manager.interrupt_kernel()

        kernel.execute_interactive(code, output_hook=hear, timeout=PATIENCE, stop_on_error=False)
        return outputs

    assert run(START) == []
    yield run
    kernel.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize(("code", "step"), LONG_WORK.items())
def test_long_work_shows_a_bar_and_stops_quietly(run_cell, code, step):
    *bar, error = run_cell(code, stop_at=step)
    assert list(bar[0]["data"]) == ["text/plain"] and bar[-1]["data"] == {"text/plain": ""}
    assert len({output["transient"]["display_id"] for output in bar}) == 1
    assert (error["ename"], error["traceback"]) == ("KeyboardInterrupt", ["Stopped."])
    assert run_cell(IS_FREE) == []


@pytest.mark.parametrize(
    "code",
    [
        "gpf.germline('absent.fa', 'absent.fq').run()",
        "gl.load_from_file('absent.bed').materialize()",
        "gpf.start(arrays.open, 'absent.h5').result()",
        "blast.search('blastn', 'absent.fa', 'db.fa')",
    ],
)
def test_bad_input_shows_as_its_message(run_cell, code):
    (error,) = run_cell(code)
    (line,) = error["traceback"]
    assert line.startswith("InputError: ") and "absent." in line

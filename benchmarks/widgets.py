"""What the views cost.

python benchmarks/widgets.py views                # CPU seconds, at 100,000 tasks
python benchmarks/widgets.py live SAMPLE [PAIRS]  # runs with and without a dashboard, in turn
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pyarrow as pa
from common import link_inputs, print_table
from playwright.sync_api import sync_playwright

import gpfdask as gpf
from gpfdask.engine.profiling.blocked_time import Step
from gpfdask.engine.profiling.task_log import COLUMNS, TaskLog
from gpfdask.formats.header import Contigs
from gpfdask.qc.depth import Windows
from gpfdask_widgets.assets import as_json, bokeh_js, static
from gpfdask_widgets.figures.blocked_time import blocked_time
from gpfdask_widgets.figures.partition import partition
from gpfdask_widgets.figures.plan import plan
from gpfdask_widgets.figures.results import results
from gpfdask_widgets.figures.skew import skew
from gpfdask_widgets.subject import Subject

PARTITIONS, TASKS, WORKERS, THREADS = 5000, 100_000, 16, 16
STEPS = ["align", "markdup", "realign", "call"]
FIGURES = {
    "plan": plan,
    "skew": lambda subject: skew(subject.record),
    "skew, slider moved": lambda subject: skew(subject.record, 500_000),
    "skew, partition clicked": lambda subject: partition(subject, 2500),
    "blocked time, live": lambda subject: blocked_time(Live(subject.record)),
    "blocked time, with the final replay": blocked_time,
    "results": lambda subject: results(subject.record),
}
NEW_BOARD = "async code => void (board = new Board(await loadBokeh(code), document.body))"
DRAW = """async text => {
  board.show(JSON.parse(text));
  await Promise.all(board.drawn.map((drawn) => drawn.view));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""
LIVE = """
import json, threading, time
import gpfdask as gpf
from gpfdask_widgets import Dashboard
from gpfdask_widgets.views import View

def timed(view, refresh=View.refresh):
    start = time.thread_time()
    refresh(view)
    drawing.append(time.thread_time() - start)

View.refresh, drawing = timed, []

def cost(tab):
    reads = "reads_1.fq.gz", "reads_2.fq.gz"
    pipeline = gpf.germline("ref.fa", *reads, known_sites="known.vcf.gz")
    drawing.clear()
    cpu, run = time.process_time(), pipeline.start()
    if tab is not None:
        display(dashboard := Dashboard(run))
        dashboard.set("tab", tab)
    run.wait()
    spent = run.elapsed, time.process_time() - cpu, sum(drawing)
    for thread in threading.enumerate():  # or the last picture would count for the next run
        if thread.name == "gpfdask-view":
            thread.join()
    return spent

cost("Plan")  # builds the index, and loads the kernels
print(json.dumps([[cost(None), cost("Blocked time")] for _ in range({pairs})]))  # the busiest
"""


class Live(Subject):
    is_live = True


def made_up_tasks(rng):
    """Each step works through the partitions several times over, on all threads."""
    number, cores = np.arange(TASKS), WORKERS * THREADS
    step, start = number * len(STEPS) // TASKS, number // cores * 1.0
    seconds = rng.beta(2, 8, TASKS)
    names = np.array(STEPS)[step]
    columns = dict.fromkeys(COLUMNS.names, np.zeros(TASKS, int)) | {
        **dict.fromkeys(["step", "process", "group"], names),
        **dict.fromkeys(["number", "partition"], number % PARTITIONS),
        **dict.fromkeys(["disk", "network"], seconds / 20),
        "step_number": step,
        "worker": (number % WORKERS).astype(str),
        "thread": number // WORKERS % THREADS,
        "cores": np.full(TASKS, cores),
        "start": start,
        "end": start + seconds,
        "dependencies": [[task - cores] if task >= cores else [] for task in range(TASKS)],
        "sections": [[{"section": name, "seconds": 0.1}] for name in names],
    }
    table = pa.table({name: pa.array(values) for name, values in columns.items()}).cast(COLUMNS)
    spans = (start[step == place] for place in range(len(STEPS)))
    return table, [Step(name, own[0], own[-1] + 1) for name, own in zip(STEPS, spans, strict=True)]


def made_up_record():
    """A small real run, whose tasks and partitions are replaced by those of a human's size."""
    with tempfile.TemporaryDirectory() as folder, gpf.local_client() as client:
        sample = gpf.DemoSample.simulate(folder, scale=0.2)
        record = gpf.germline(sample.reference, sample.first, sample.second).run(client)
    rng = np.random.default_rng(1)
    contigs = Contigs(tuple(f"chr{n}" for n in range(1, 26)), np.full(25, 120_000_000))
    partitions = gpf.PartitionInfo.of(contigs, 3_000_000_000 // PARTITIONS).to_pandas()
    partitions["reads"] = rng.poisson(120_000, PARTITIONS)
    depth = Windows.of(contigs).table(np.empty((3, 0), int), contigs)
    depth = depth.assign(sample="demo", reads=10_000, depth=rng.normal(30, 3, len(depth)))
    record.tables |= {"partitions": partitions, "base_partitions": partitions, "depth": depth}
    record.tables["partition_costs"] = partitions[["reads"]].set_axis(["cost"], axis=1)
    rows, record.steps = made_up_tasks(rng)
    record.log, record.seconds = TaskLog(rows), record.steps[-1].end
    return record


def drawing_seconds(page, text):
    """The CPU time of the page's main thread, which other jobs disturb less than the clock's."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.evaluate(DRAW, text)
    metrics = session.send("Performance.getMetrics")["metrics"]
    session.detach()
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def views():
    record, rows = made_up_record(), []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page()
        page.add_style_tag(content=static("style.css"))
        page.add_script_tag(content=static("draw.js", "charts.js"))
        page.evaluate(NEW_BOARD, bokeh_js())
        for name, figure in FIGURES.items():
            start = time.process_time()
            text = as_json(figure(Subject(record)))
            kernel = time.process_time() - start
            first, again = (drawing_seconds(page, text) for _ in range(2))
            rows.append([name, len(text) // 1000, *(f"{t:.2f}" for t in (kernel, first, again))])
    print_table(["View", "kB", "Kernel", "Browser, first", "Browser, update"], *rows)


def live(sample, pairs=5):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(LIVE.format(pairs=pairs))])
    with tempfile.TemporaryDirectory() as folder:
        link_inputs(Path(sample), Path(folder))
        nbclient.execute(notebook, cwd=folder, timeout=None, store_widget_state=False)
    costs = np.array(json.loads(notebook.cells[0].outputs[-1].text))
    seconds, cpu, (_, drawing) = costs.T
    rows = []
    for name, (alone, watched) in {"Seconds": seconds, "CPU seconds": cpu}.items():
        spreads = (
            f"{np.median(one):.1f} ({min(one):.1f} to {max(one):.1f})" for one in (alone, watched)
        )
        rows.append([name, *spreads, f"{np.median(watched / alone) - 1:+.1%}"])
    print_table(["Median", "Alone", "With a dashboard", "Added"], *rows)
    shares = (f"{np.median(drawing / one[1]):.1%}" for one in (seconds, cpu))
    print("Drawing took {} of a run's seconds, and {} of its CPU seconds".format(*shares))


if __name__ == "__main__":
    {"views": views, "live": live}[sys.argv[1]](*sys.argv[2:])

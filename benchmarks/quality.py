"""What the default checks add to a run, in CPU seconds.

quality.py SAMPLE_FOLDER

Two runs differ by more than the checks cost, so each check's own methods are timed within one run,
in the threads that call them. The caller's estimate of contamination counts as a check.
"""

import functools
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from common import link_inputs, print_table

import gpfdask as gpf
from gpfdask.caller import process as caller
from gpfdask.qc import lanes, measures, process
from gpfdask.qc.identity.signs import Signs

METHODS = "prepare", "start", "survey", "summarize", "collect", "finish", "run"
HELPERS = [
    (measures.Measures, "__add__", "ReadQualityProcess"),
    (lanes.Lanes, "__add__", "RawReadsProcess"),
    (process, "_count", "VariantQualityProcess"),
    (Signs, "__add__", "IdentityProcess"),
    *((caller, name, "Contamination") for name in ("AlleleCounter", "known_snps", "estimate")),
    *((caller.Evidence, name, "Contamination") for name in ("of", "__add__")),
]
seconds, lock = Counter(), threading.Lock()


def time_calls(owner, name, label):
    function = getattr(owner, name)

    @functools.wraps(function)
    def timed(*arguments):
        start = time.thread_time()
        result = function(*arguments)
        with lock:
            seconds[label] += time.thread_time() - start
        return result

    setattr(owner, name, timed)


def cpu_seconds(pipeline):
    seconds.clear()
    start = time.process_time()
    pipeline.run()
    return time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, gpf.local_client(cores=2, processes=1):
        link_inputs(Path(sys.argv[1]), folder := Path(name))
        gpf.index(folder / "ref.fa")
        demo = gpf.DemoSample.simulate(folder / "demo", scale=0.1)
        cpu_seconds(
            gpf.germline(
                demo.reference,
                demo.first,
                demo.second,
                known_sites=demo.known_sites,
                output=folder / "warm",
            )
        )

        inputs = [folder / file for file in ("ref.fa", "reads_1.fq.gz", "reads_2.fq.gz")]
        germline = functools.partial(gpf.germline, *inputs, known_sites=folder / "known.vcf.gz")
        plain, checked = (
            germline(output=folder / "a", skip=["quality"]),
            germline(output=folder / "b"),
        )
        for check in {
            type(x) for key, x in checked.processes.items() if key not in plain.processes
        }:
            for method in (method for method in METHODS if hasattr(check, method)):
                time_calls(check, method, check.__name__)
        for helper in HELPERS:
            time_calls(*helper)
        without = cpu_seconds(checked) - seconds.total()
    rows = [*sorted(seconds.items()), ("All checks", seconds.total()), ("The rest", without)]
    print_table(
        ["", "CPU seconds", "Of the rest"],
        *((label, f"{own:.2f}", f"{own / without:.1%}") for label, own in rows),
    )

"""Time `gpfdask demo` with an empty cache and again, and then a first `call` and `genotype`.

    python benchmarks/first_run.py [--cores 2] [--rounds 3]

The CPU time of the command's own process is given apart from that of the processes that compile
beside it. With a core for each, the run cannot be much shorter than the larger of them.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from common import GPFDASK

CALL = "call -r demo.fa demo.bam --gvcf -o own.g.vcf.gz"
GENOTYPE = "genotype -r demo.fa own.g.vcf.gz -o joint.vcf.gz"


def measure(name: str, command: str, cores: int, folder: Path) -> None:
    cache, beside, peak = folder / "cache", {}, 0
    before, start = len(list(cache.rglob("*.nbc"))), time.perf_counter()
    process = psutil.Popen(
        [*GPFDASK, *command.split(), "--cores", str(cores)],
        cwd=folder,
        env=os.environ | {"GPFDASK_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            own = sum(process.cpu_times()[:2])
            for child in process.children():
                beside[child.pid] = sum(child.cpu_times()[:2])
                peak = max(peak, child.memory_info().rss)
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"gpfdask {command} failed")
    seconds, compiled = time.perf_counter() - start, len(list(cache.rglob("*.nbc"))) - before
    cells = f"{seconds:.1f}", f"{own:.1f}", f"{sum(beside.values()):.1f}", peak // 10**6, compiled
    print("| " + " | ".join(map(str, [name, *cells])) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of the demo with a full cache")
    options = parser.parse_args()
    print("| Run | Seconds | Own CPU | CPU beside it | MB of one beside it | Kernels compiled |")
    with tempfile.TemporaryDirectory() as temporary:
        runs = [("demo, empty cache", "demo -o ."), *[("demo", "demo")] * options.rounds]
        for name, command in [*runs, ("first call", CALL), ("first genotype", GENOTYPE)]:
            measure(name, command, options.cores, Path(temporary))


if __name__ == "__main__":
    main()

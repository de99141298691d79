"""Runs programs for the benchmarks, and measures them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).parents[2] / "shared"
GPFDASK = [sys.executable, "-m", "gpfdask"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of its largest process

    def __add__(self, other):
        return Cost(self[0] + other[0], self[1] + other[1], max(self[2], other[2]))


def measure(*command, folder=None):
    """Run a program. One argument alone is a line for bash."""
    words = ["bash", "-o", "pipefail", "-c", *command] if len(command) == 1 else command
    start = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, words)), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    messages = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{command} failed:\n{messages.decode()[-2000:]}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10)


def errors(sample, calls, least_quality=0):
    """False and missed SNPs, and indels, against the truth in a sample's folder."""
    files = (sample / name for name in ("ref.fa", "truth.vcf.gz", "confident.bed"))
    found = scores(*files, calls, f"--min-qual={least_quality}")
    return [found[kind]["fp"] + found[kind]["fn"] for kind in ("snp", "indel")]


def scores(reference, truth, confident, calls, *flags):
    command = [sys.executable, SHARED / "tools/score_vcf.py", reference, truth, confident, calls]
    return json.loads(subprocess.check_output([*command, *flags]))


def link_inputs(sample, folder):
    """Give a working folder the sample's files, so that no index is built beside the originals."""
    for name in ("ref.fa", "reads_1.fq.gz", "reads_2.fq.gz", "known.vcf.gz"):
        (folder / name).symlink_to((sample / name).resolve())


def print_table(*rows):
    """As Markdown. The first row names the columns."""
    for cells in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

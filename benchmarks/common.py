"""Runs programs for the benchmarks, and measures them."""

import csv
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
# Public data, which CONTRIBUTING.md lists.
SHARED = Path(os.environ.get("GPFDASK_SHARED", ROOT.parent / "shared")).absolute()
CHROMOSOME_X = Path("/usr/share/doc/smalt/test/data/hs37chrXtrunc.fa.gz")  # Debian's smalt-examples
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


def scores(reference, truth, confident, calls, least_quality=0):
    """The counts and rates of `gpfdask compare`, for "snp" and "indel"."""
    with tempfile.TemporaryDirectory() as name:
        flags = "--regions", confident, "--min-qual", least_quality, "-o", name
        measure(*GPFDASK, "compare", "-r", reference, truth, calls, *flags)
        lines = Path(name, "summary.tsv").read_text().splitlines()
    return {
        row["type"]: {count: int(row[count]) for count in ("tp", "fp", "fn")}
        | {rate: float(row[rate] or "nan") for rate in ("precision", "recall", "f1")}
        for row in csv.DictReader(lines, delimiter="\t")
    }


def independent_scores(reference, truth, confident, calls, least_quality=0):
    """The counts of the tests' scorer. It matches no spellings that lie over 40 bases apart."""
    scorer = runpy.run_path(ROOT / "tests/scorer.py")
    return scorer["scores"](reference, truth, confident, calls, least_quality)


def errors(sample, calls, least_quality=0, scorer=scores):
    """False and missed SNPs, and indels, against the truth in a sample's folder."""
    with tempfile.TemporaryDirectory() as name:
        (reference := Path(name, "ref.fa")).symlink_to((sample / "ref.fa").resolve())
        truth = sample / "truth.vcf.gz", sample / "confident.bed"
        found = scorer(reference, *truth, calls, least_quality)
    return [found[kind]["fp"] + found[kind]["fn"] for kind in ("snp", "indel")]


def link_inputs(sample, folder):
    """Give a working folder the sample's files, so that no index is built beside the originals."""
    for name in ("ref.fa", "reads_1.fq.gz", "reads_2.fq.gz", "known.vcf.gz"):
        (folder / name).symlink_to((sample / name).resolve())


def print_table(*rows):
    """As Markdown. The first row names the columns."""
    for cells in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

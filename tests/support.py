"""What tests need from outside the project. Without it they skip, except in CI."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pysam
import pytest

from benchmarks.common import GPFDASK, ROOT, SHARED
from gpfdask.formats import text
from tests import scorer

RELEASE = "62e4ce6"  # 0.2.0
DRAWN_AND_REAL = ["drawn", pytest.param("real", marks=pytest.mark.full)]  # sources of inputs
PYSAMS_COPY = """
import sys, pysam
collection, command, *arguments = sys.argv[1:]
if command == "query":  # which would close pysam's stdout a second time
    arguments = ["-o", "/dev/stdout", *arguments]
run = pysam.utils.PysamDispatcher(collection, command)
run(*arguments, save_stdout="/dev/stdout")
sys.stderr.write(run.get_messages())
"""


def missing(what):
    if os.environ.get("GPFDASK_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"needs {what}")


def shared(path):
    """A file of the public test data, which is only ever read."""
    if not (SHARED / path).exists():
        missing(f"the public {path}; see CONTRIBUTING.md")
    return SHARED / path


def program(name):
    """The words that start a program. pysam has copies of samtools and bcftools."""
    if shutil.which(name):
        return [name]
    if name not in ("samtools", "bcftools"):
        missing(f"the program {name}")
    return [sys.executable, "-c", PYSAMS_COPY, name]


def tool(name, *arguments):
    """Run a program, and return what it prints."""
    done = subprocess.run([*program(name), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def released_files(folder):
    """Unpack the docs and notebooks of the last release, whose programs must go on working."""
    if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", RELEASE]).returncode:
        missing("the project's git history")
    archive = folder / "release.tar"
    names = "README.md", "docs", "notebooks", "pyproject.toml"
    tool("git", "-C", ROOT, "archive", "-o", archive, RELEASE, *names)
    tool("tar", "-xf", archive, "-C", folder)
    return folder


def examples(manual, *pages, language="python"):
    """The code of some pages of the docs, as one program."""
    text = "".join((manual / page).read_text(encoding="utf-8") for page in pages)
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def scanned(survey, scratch):
    """A blank survey once its file has passed through it, and that file."""
    return survey, text.scan(survey.path, survey, scratch)


def copy_reference(path, folder):
    """A copy of a shared FASTA file, beside which indexes may be built."""
    return Path(shutil.copyfile(shared(path), folder / Path(path).name))


def vcf_records(path):
    with pysam.VariantFile(str(path)) as file:
        return [str(record).rstrip("\n") for record in file]


def bam_records(path, reference=None):
    """The records of a SAM, BAM or CRAM file, as lines of SAM."""
    with pysam.AlignmentFile(
        str(path), check_sq=False, reference_filename=reference and str(reference)
    ) as file:
        return [record.to_string() for record in file.fetch(until_eof=True)]


def errors(reference, truth, confident, calls):
    """The number of false and missed variants, by an independent scorer."""
    scores = scorer.scores(reference, truth, confident, calls)
    return sum(counts["fp"] + counts["fn"] for counts in scores.values())


def scores_in(printed):
    """Right, missed and false, over SNPs and indels, in what the demo printed."""
    rows = [line.split()[1:] for line in printed.splitlines() if line.startswith(("SNP", "indel"))]
    return [sum(map(int, column)) for column in zip(*rows, strict=True)]


def cli(*arguments, status=0, **options):
    """Run gpfdask in a process of its own, check its exit status, and return the process."""
    command = [*GPFDASK, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stderr[-4000:]
    return done

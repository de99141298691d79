"""Write a small file of each stored format into a new folder, with the gpfdask that is imported.

    PYTHONPATH=CHECKOUT_OF_A_RELEASE python tests/stored/write.py tests/stored/VERSION

Later versions must open them. Only the folder's own path is taken out of them, and the address of
the machine.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import gpfdask as gpf
from gpfdask import arrays, blast

NUMBERS = np.arange(12).reshape(4, 3) % 5
NAMES = ["g1", "g2", "g3", "g4"], ["a", "b", "c"]


def write_run(kept):
    sample = gpf.DemoSample.simulate("sample", scale=0.025)
    shutil.copy(sample.reference, "genome.fa")
    pipeline = gpf.germline("genome.fa", sample.first, sample.second, output="results")
    reads = pipeline["deduplicated"].keep()
    pipeline.run()
    reads.save(kept / "saved.reads")
    (kept / "results").mkdir()
    for path in [*Path("results").glob("run.*"), *Path("results").glob("variants.vcf.gz*")]:
        shutil.copy(path, kept / "results")
    record = kept / "results" / "run.json"
    text = record.read_text().replace(f"{Path.cwd()}/", "")
    record.write_text(re.sub(r"inproc://[\d.]+", "inproc://localhost", text))


def write_derived(kept):
    query = Path("genome.fa").read_text().splitlines()[1]
    blast.search("blastn", {"query": query}, "genome.fa")
    shutil.copy("genome.fa", kept)
    shutil.copytree("genome.fa.gpfdask", kept / "derived", ignore=shutil.ignore_patterns("lock"))


def write_arrays(kept):
    dense = arrays.DelayedArray(NUMBERS, NAMES)
    sparse = arrays.DelayedArray(sp.csc_array(NUMBERS), NAMES)
    genes = pd.DataFrame({"chr": "chr1", "start": range(4), "stop": range(5, 9)}, NAMES[0])
    cells = pd.DataFrame({"kind": ["B", "T", "B"]}, NAMES[1])
    experiment = arrays.SummarizedExperiment({"counts": sparse}, genes, cells, {"genome": "demo"})
    for suffix in "h5", "zarr":
        arrays.realize(dense, kept / f"array.{suffix}")
        experiment.save(kept / f"experiment.{suffix}")


if __name__ == "__main__":
    (kept := Path(sys.argv[1]).absolute()).mkdir()
    with tempfile.TemporaryDirectory() as folder, gpf.local_client(cores=1):
        os.chdir(folder)
        write_run(kept)
        write_derived(kept)
        write_arrays(kept)

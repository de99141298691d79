"""The share of a run that holds the GIL: python benchmarks/gil.py SAMPLE_FOLDER

It needs py-spy. The run has one thread, so its time is its CPU time, and the other core is free for
the sampling. Imports are left out, since a worker process has done them before its tasks begin.
"""

import sys
import tempfile
from pathlib import Path

from common import GPFDASK, link_inputs, measure

import gpfdask as gpf

RATE = 200
RUN = "run -r ref.fa -1 reads_1.fq.gz -2 reads_2.fq.gz --known-sites known.vcf.gz --cores 1 -o out"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        link_inputs(Path(sys.argv[1]), folder := Path(name))
        measure(*GPFDASK, "index", "ref.fa", folder=folder)
        measure(*GPFDASK, "demo")
        spy = f"py-spy record --gil --nonblocking --rate {RATE} --format raw --output stacks --"
        measure(*spy.split(), *GPFDASK, *RUN.split(), folder=folder)
        stacks = (folder / "stacks").read_text().splitlines()
        seconds = gpf.RunRecord.load(folder / "out").seconds
    held = sum(int(stack.split()[-1]) for stack in stacks if "importlib" not in stack) / RATE
    share = held / seconds
    print(f"{held:.1f} of {seconds:.1f} s: g = {share:.3f}, and 1/(2g) = {1 / (2 * share):.1f}")

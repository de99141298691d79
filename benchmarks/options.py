"""What one core, --keep-bam and --gvcf cost, against a plain run on two cores.

options.py SAMPLE_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from common import GPFDASK, link_inputs, measure, print_table

import gpfdask as gpf

READS = "-1", "reads_1.fq.gz", "-2", "reads_2.fq.gz", "--known-sites", "known.vcf.gz"
CASES = ["--cores 2", "--cores 1", "--cores 2 --gvcf", "--cores 2 --keep-bam"]


def step_seconds(results):
    return {step.name: step.end - step.start for step in gpf.RunRecord.load(results).steps}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        link_inputs(Path(sys.argv[1]), folder := Path(name))
        measure(*GPFDASK, "index", "ref.fa", folder=folder)
        measure(*GPFDASK, "demo")
        run = *GPFDASK, "run", "-r", "ref.fa", *READS
        times = [
            measure(*run, "-o", f"out{number}", *case.split(), folder=folder).seconds
            for number, case in enumerate(CASES)
        ]
        measure("samtools view -@ 2 -o plain.bam out3/reads.bam", folder=folder)
        ours, theirs = ((folder / path).stat().st_size for path in ("out3/reads.bam", "plain.bam"))
        on_two, on_one = (step_seconds(folder / results) for results in ("out0", "out1"))
    rows = [
        (f"`{c}`", f"{t:.1f}", f"{t / times[0]:.2f}") for c, t in zip(CASES, times, strict=True)
    ]
    print_table(["Flags", "Seconds", "Over the first"], *rows)
    print(f"\nThe BAM is {ours / theirs:.3f} times as large as samtools makes it.\n")
    gains = {name: on_one[name] / seconds for name, seconds in on_two.items() if seconds >= 1}
    print_table(["Step", "One core over two"], *((name, f"{g:.2f}") for name, g in gains.items()))

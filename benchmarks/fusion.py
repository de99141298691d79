"""Compares a fused run with an unfused one: python benchmarks/fusion.py SAMPLE_FOLDER [REPEATS]"""

import sys
import tempfile
from pathlib import Path

from common import link_inputs, print_table

import gpfdask as gpf


def germline(folder):
    reads = folder / "reads_1.fq.gz", folder / "reads_2.fq.gz"
    # Unfused, the quality measures would shuffle too, and flatter fusion.
    options = {"known_sites": [folder / "known.vcf.gz"], "skip": ["quality"]}
    return gpf.germline(folder / "ref.fa", *reads, **options)


def figures(record):
    shuffles = record.shuffles
    reads = shuffles[shuffles["name"] == "reads"]
    return {
        "Stages": len(record.plan.stages),
        "Shuffles": len(shuffles),
        "of them, of the reads": len(reads),
        "MB shuffled": shuffles["bytes"].sum() / 1e6,
        "of them, reads": reads["bytes"].sum() / 1e6,
        "Seconds in shuffle tasks": shuffles["seconds"].sum(),
        "CPU seconds of all tasks": record.tasks.cpu.sum(),
        "Seconds in all": record.seconds,
    }


def main(sample, repeats=3):
    with tempfile.TemporaryDirectory() as name, gpf.local_client():
        link_inputs(Path(sample), folder := Path(name))
        germline(folder).run()  # builds the index, and loads the kernels
        pairs = [
            [germline(folder).run(fuse=fuse) for fuse in (False, True)] for _ in range(int(repeats))
        ]
    unfused, fused = (
        figures(min(runs, key=lambda r: r.seconds)) for runs in zip(*pairs, strict=True)
    )
    rows = [
        (
            name,
            f"{unfused[name]:.4g}",
            f"{fused[name]:.4g}",
            f"{1 - fused[name] / unfused[name]:.1%}",
        )
        for name in fused
    ]
    print_table(("", "Unfused", "Fused", "Saved"), *rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

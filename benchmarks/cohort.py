"""How the cost of a run grows with the samples: python benchmarks/cohort.py [COUNT ...]

Each sample has 2 kb at 15x, so that what is measured is the cost of a sample and not of its reads.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import GPFDASK, measure, print_table

import gpfdask as gpf
from gpfdask.workflows import simulation

MEMORY = "2GB"


def write_cohort(folder, count):
    rng = np.random.default_rng(1)
    contigs = simulation.random_genome(rng, {"chr1": 2_000})
    sites = simulation.random_variants(rng, contigs, spacing=200)
    rows = ["sample,lane,fastq_1,fastq_2"]
    for number in range(count):
        files = [folder / f"s{number}_{side}.fq.gz" for side in (1, 2)]
        own = [site._replace(genotype=tuple(rng.integers(2, size=2))) for site in sites]
        simulation.write_reads(rng, files, contigs, own, depth=15)
        rows.append(f"s{number},1,{files[0].name},{files[1].name}")
    (sheet := folder / "samples.csv").write_text("\n".join(rows) + "\n")
    known = simulation.write_vcf(folder / "known.vcf", contigs, sites)
    return simulation.write_fasta(folder / "ref.fa", contigs), sheet, known


def row_for(folder, count):
    reference, sheet, known = write_cohort(folder, count)
    out = folder / "out"
    start = time.process_time()
    options = {"samplesheet": sheet, "known_sites": known, "gvcf": True, "keep": "bam"}
    plan = gpf.germline(reference, output=out, **options).plan()
    planning = time.process_time() - start
    inputs = "-r", reference, "--samplesheet", sheet, "--known-sites", known
    cost = measure(*GPFDASK, "run", *inputs, "-o", out, "--gvcf", "--keep-bam", "--memory", MEMORY)
    halo = json.loads((out / "run.json").read_text())["counts"]["realign"]["halo_of_its_stage"]
    steps = sum(map(len, plan.stages))
    figures = f"{planning:.2f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_bytes / 1e9:.2f}"
    return count, steps, halo, *figures


def main(counts):
    gpf.germline  # noqa: B018 - its imports are no part of planning
    rows = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(row_for(Path(folder), count))
    print_table(("Samples", "Steps", "Halo", "Planning, s", "CPU, s", "Peak, GB"), *rows)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [1, 100, 1000])

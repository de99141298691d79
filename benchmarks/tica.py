"""The paper's TICA query at the size of its GM12878 run, beside `bedtools closest` on its pairs.

    python benchmarks/tica.py FOLDER

The data is simulated, and stays in FOLDER. The result, of about 3 GB, is removed again.
"""

import argparse
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import measure, print_table

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask.workflows.regions_demo import factor_peaks, genes

SAMPLES, FACTORS, PEAKS, GENES = 164, 116, 3_003_121, 20_000
PAPERS_CORE_MINUTES = 214


def sites_in_promoters(folder):
    tss = gl.load_from_path(folder / "genes").project()
    promoters = tss.reg_project(new_field_dict={"start": tss.start - 500, "stop": tss.stop + 200})
    peaks = gl.load_from_path(folder / "peaks")
    peaks = peaks[peaks["biosample_term_name"] == "GM12878"]
    summit = peaks.left + peaks.peak
    summits = peaks.reg_project(new_field_dict={"left": summit, "right": summit + 1})
    sites = summits.normal_cover(1, "ANY", groupBy=["experiment_target"]).project()
    return sites.join(promoters, [gl.DLE(0)], output="left")


def query(folder, memory):
    with gpf.local_client(memory=memory):
        sites = sites_in_promoters(folder)
        pairs = sites.join(sites, [gl.DLE(700), gl.MD(1)], output="contig")
        distances = pairs.project(new_field_dict={"distance": pairs.right - pairs.left})
        distances.materialize(folder / "pairs", all_load=False)


def time_bedtools(folder, share, cores):
    """For some of the pairs, on all cores. It is handed the sites ready and sorted."""
    (beds := folder / "beds").mkdir(exist_ok=True)
    sites = sites_in_promoters(folder).materialize().regs
    for sample, own in sites.sort_values(["chr", "start"]).groupby(level=0):
        own.iloc[:, :3].to_csv(beds / f"{sample}.bed", sep="\t", header=False, index=False)
    pairs = np.random.default_rng(1).integers(FACTORS, size=(round(share * FACTORS**2), 2))
    line = "bedtools closest -d -a {}.bed -b {}.bed > closest.{}\n"
    scripts = [beds / f"{core}.sh" for core in range(cores)]
    for core, script in enumerate(scripts):
        script.write_text("".join(line.format(*pair, core) for pair in pairs[core::cores]))
    with ThreadPoolExecutor(cores) as pool:
        costs = list(pool.map(lambda script: measure("bash", "-e", script, folder=beds), scripts))
    return max(cost.seconds for cost in costs) * FACTORS**2 / len(pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--memory", default="4GB")
    parser.add_argument("--share", type=float, default=0.02, help="of the pairs, for bedtools")
    parser.add_argument("--query", action="store_true", help="only run the query")
    options = parser.parse_args()
    folder, cores = options.folder, len(os.sched_getaffinity(0))
    if options.query:
        query(folder, options.memory)
        return

    if not (folder / "peaks").exists():
        genes(GENES).to_dataset_files(folder / "genes")
        factor_peaks(genes(GENES), FACTORS, SAMPLES, PEAKS).to_dataset_files(folder / "peaks")
    cost = measure(sys.executable, __file__, folder, "--query", "--memory", options.memory)
    files = list((folder / "pairs/files").glob("*.gdm"))
    regions = sum(np.count_nonzero(np.fromfile(path, np.uint8) == ord("\n")) for path in files)
    size = sum(path.stat().st_size for path in files)
    shutil.rmtree(folder / "pairs")
    theirs = time_bedtools(folder, options.share, cores)
    print_table(
        ["Measure", "Value"],
        ["Out", f"{regions:,} regions in {len(files):,} samples, {size / 1e9:.1f} GB"],
        [f"Time on {cores} cores", f"{cost.seconds:.1f} s"],
        ["Peak memory", f"{cost.peak_bytes / 1e9:.2f} GB"],
        ["Core-minutes", f"{cost.seconds * cores / 60:.2f} (the paper: {PAPERS_CORE_MINUTES})"],
        ["bedtools closest, scaled to all pairs", f"{theirs:.0f} s"],
        ["Times as fast", f"{theirs / cost.seconds:.1f}"],
    )


if __name__ == "__main__":
    main()

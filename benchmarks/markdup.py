"""Duplicate marking from file to file: python benchmarks/markdup.py SAMPLE [--cores N]

SAMPLE is a folder with ref.fa, reads_1.fq.gz and reads_2.fq.gz, and is only read. Its reads are
aligned and sorted once. Each program then turns that BAM file into a marked and indexed one, on
the same cores. samtools is given the mate scores that it needs, outside the timing.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from common import GPFDASK, measure


def prepare(sample: Path, folder: Path, cores: int) -> Path:
    reference = shutil.copyfile(sample / "ref.fa", folder / "ref.fa")
    aligned, by_name, scored, ready = (folder / f"{n}.bam" for n in ("a", "b", "c", "input"))
    reads = "-1", sample / "reads_1.fq.gz", "-2", sample / "reads_2.fq.gz"
    measure(*GPFDASK, "align", "-r", reference, *reads, "-o", aligned, "--cores", cores)
    measure("samtools", "collate", "-@", cores, "-o", by_name, aligned, folder / "collate")
    measure("samtools", "fixmate", "-@", cores, "-m", by_name, scored)
    measure("samtools", "sort", "-@", cores, "-o", ready, scored)
    return ready


def commands(reads: Path, output: Path, cores: int) -> dict[str, list[object]]:
    metrics = output.with_suffix(".txt")
    picard = [f"I={reads}", f"O={output}", f"M={metrics}", "CREATE_INDEX=true"]
    return {
        "gpfdask": [*GPFDASK, "markdup", reads, "-o", output, "--metrics", metrics],
        "Picard": ["PicardCommandLine", "MarkDuplicates", *picard],
        "samtools": ["samtools", "markdup", "-@", cores, "--write-index", reads, output],
        "sambamba": ["sambamba", "markdup", "-t", cores, reads, output],
    }


def count(path: Path, *filters: str) -> int:
    return int(subprocess.check_output(["samtools", "view", "-c", *filters, path]))


def main() -> None:
    allowed = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--cores", type=int, default=len(allowed))
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()
    os.sched_setaffinity(0, cores := allowed[: options.cores])  # the programs inherit it

    with tempfile.TemporaryDirectory() as name:
        reads, output = prepare(options.sample, Path(name), len(cores)), Path(name, "marked.bam")
        print(f"{count(reads):,} records, {len(cores)} cores, the best of {options.repeats}\n")
        print("| Program | Seconds | CPU seconds | Peak MB | Output MB | Duplicates |")
        print("|---|--:|--:|--:|--:|--:|")
        for program, words in commands(reads, output, len(cores)).items():
            best = min(measure(*words) for _ in range(options.repeats))
            print(
                f"| {program} | {best.seconds:.1f} | {best.cpu_seconds:.1f}"
                f" | {best.peak_bytes / 2**20:.0f} | {output.stat().st_size / 1e6:.0f}"
                f" | {count(output, '-f', 'DUP'):,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

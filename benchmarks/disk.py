"""What a run needs of the disk at its peak, beside what the check before the work estimates.

disk.py SAMPLE...    folders with ref.fa, reads_1.fq.gz, reads_2.fq.gz and perhaps known.vcf.gz

All results spill, as nearly all of a genome's do.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from common import print_table

import gpfdask as gpf
from gpfdask.clusters import local

KINDS = {"checkpoints": "checkpoints", "dask-scratch-space": "results", "shuffle-": "shuffle"}
KINDS |= {"sites-": "known_sites", "/out/": "outputs"}


def sizes(folder):
    found = dict.fromkeys(KINDS.values(), 0)
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with contextlib.suppress(FileNotFoundError, StopIteration):
                found[next(KINDS[mark] for mark in KINDS if mark in path)] += (
                    Path(path).stat().st_size
                )
    return found


def compare(sample, folder, client):
    reference = shutil.copyfile(sample / "ref.fa", folder / "ref.fa")
    reads, known = sorted(sample.glob("reads_?.fq.gz")), sample.glob("known.vcf.gz")
    options = {"known_sites": known, "keep": "bam", "gvcf": True, "output": folder / "out"}
    pipeline, seen = gpf.germline(reference, *reads, **options), []
    pipeline.run(client, progress=lambda *_: seen.append(sizes(folder)))
    shutil.rmtree(folder / "out")
    peak = max(sum(moment.values()) for moment in seen)
    estimates = [{kind: getattr(use, kind) for kind in seen[0]} for use in pipeline.needs.disk]
    pairs = [[max(m[kind] for m in some) for some in (seen, estimates)] for kind in seen[0]]
    pairs.append([peak, max(sum(moment.values()) for moment in estimates)])
    gzipped = sum(path.stat().st_size for path in reads)
    cells = [f"{real / 1e6:.1f} / {estimate / 1e6:.1f}" for real, estimate in pairs]
    return [sample.name, f"{gzipped / 1e6:.1f}", *cells]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    local.SETTINGS["distributed.worker.memory.target"] = 1e-5
    with tempfile.TemporaryDirectory() as name, gpf.local_client(2, "2GB", scratch=name) as client:
        rows = [compare(Path(sample), Path(name), client) for sample in sys.argv[1:]]
    print_table(["Sample", "FASTQ, MB", *KINDS.values(), "Peak, measured / estimated"], *rows)

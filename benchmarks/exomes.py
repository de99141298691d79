"""Lost and gained exons in a simulated batch of exomes, against the truth.

    exomes.py FOLDER [--targets 200000] [--samples 20] [--alignments] ...

By default only the counts on the targets are simulated, and given to the code that compares and
genotypes them. With --alignments, each sample is written as a BAM and `gpfdask call` is run; take
at most a few thousand targets for that.

An event is found if a passing call of its sign in its sample takes in half its exons, and is at
most twice as long. A passing call that touches no such event is false.
"""

import argparse
import tempfile
import time
from pathlib import Path

import exomes_sample
import numpy as np
import pandas as pd
import pysam
from common import GPFDASK, measure, print_table

import gpfdask as gpf
from gpfdask.caller.ploidy import Ploidy
from gpfdask.engine.run import Run
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Spans
from gpfdask.structural import depth
from gpfdask.structural.depth import counting
from gpfdask.structural.depth_events import with_segments
from gpfdask.structural.events import STEPS
from gpfdask.structural.libraries import Cohort, Sample

READS_ON_TARGET = 1.6  # of a fragment's two


def options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", type=int, default=200_000)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--events", type=int, help="in each sample; default: one in 2,000 targets")
    parser.add_argument("--depth", type=float, default=100, help="the mean on the targets")
    parser.add_argument("--noise", type=float, default=0.05, help="of a target, besides its reads'")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alignments", action="store_true")
    parser.add_argument("--cores", type=int, default=1)
    return parser.parse_args()


def calls_from_counts(batch, folder, run, twins=()):
    """Rows of sample, contig, start, end and sign. The `twins` are targets with a near copy."""
    reference = Reference.open(folder / "ref.fa")
    contigs, targets = reference.header.contigs, batch.targets
    spans = Spans(*np.array([targets.contig.map(contigs.names.index), targets.start, targets.end]))
    grid = depth.Grid.of(contigs, Path(tempfile.mkdtemp(dir=run.scratch)), spans)
    bins = grid.first_bins[spans.contig] + counting.middles(spans) // counting.BIN
    rng, samples = np.random.default_rng(0), []
    for name, fragments in zip(batch.names, batch.fragments.T, strict=True):
        rows = np.zeros(2 * len(targets), counting.ROW)
        rows["unit"] = np.r_[bins, grid.bin_count + targets.index]
        reads = fragments + rng.binomial(fragments, READS_ON_TARGET - 1)
        rows["reads"][:, counting.SURE] = np.tile(reads, 2)
        is_twin = np.isin(targets.index, twins)
        rows["reads"][:, counting.AMBIGUOUS] = np.tile(is_twin * reads // 4, 2)
        rows["reads"][:, counting.STARTS] = np.tile(
            np.minimum(reads, targets.end - targets.start), 2
        )
        samples.append(depth.Sample(name, depth.Counts(grid.folder).with_rows(rows), Ploidy.of(2)))
    measured = zip(samples, depth.measure(samples, grid, reference, run), strict=True)
    samples = [Sample(one.name, one.ploidy, found, is_sheared=True) for one, found in measured]
    cohort = Cohort(samples, *np.zeros((3, 0), int))
    return [
        (number, contigs.names[event.contig], event.start, event.end, STEPS[event.kind])
        for event in with_segments([], cohort, np.arange(len(contigs.names)))
        for number in np.flatnonzero(event.genotypes.copies > 0)
        if not event.filters
    ]


def calls_in(path):
    with pysam.VariantFile(str(path)) as file:
        return [
            (number, one.contig, one.pos, one.stop, STEPS[one.info["SVTYPE"]])
            for one in file
            for number, sample in enumerate(one.samples.values())
            if "PASS" in one.filter and 1 in sample["GT"]
        ]


def judge(batch, calls):
    """The events with `found`, and the calls with `is_false`."""
    targets = batch.targets
    calls = pd.DataFrame(calls, columns=["sample", "contig", "start", "end", "sign"])
    events = batch.events.assign(size=lambda e: e["last"] - e["first"] + 1, found=False)
    by_contig, is_false, sizes = dict(iter(targets.groupby("contig"))), [], []
    for sample, contig, start, end, sign in calls.itertuples(index=False):
        own = by_contig[contig]
        first = own.index[0] + own.end.searchsorted(start, "right")
        last = own.index[0] + own.start.searchsorted(end) - 1
        both = np.minimum(events["last"], last) - np.maximum(events["first"], first) + 1
        touches = (events["sample"] == sample) & (np.sign(events.change) == sign) & (both > 0)
        events["found"] |= touches & (2 * both >= np.maximum(events["size"], last - first + 1))
        is_false.append(not touches.any())
        sizes.append(last - first + 1)
    return events, calls.assign(exons=sizes, is_false=np.array(is_false, bool))


def print_scores(events, calls, samples):
    kinds = {"All": events.change != 0, "One copy lost": events.change == -1}
    kinds |= {"One gained": events.change == 1, "Both lost": events.change == -2}
    kinds |= {"Common": events.is_common, "In the poor sample": events["sample"] == samples - 1}
    size = events["size"]
    sizes = {"3 or more": size >= 3, "1": size == 1, "2": size == 2, "3": size == 3}
    rows = [
        [name, *(_share(events.found[kind & own]) for own in sizes.values())]
        for name, kind in kinds.items()
    ]
    print_table(["Found, by exons", *sizes], *rows)
    false = np.bincount(calls["sample"][calls.is_false].astype(int), minlength=samples)
    print(f"False calls: {false.mean():.2f} for each sample, and {false.max()} in the worst")
    short = np.count_nonzero(calls.is_false & (calls.exons < 3))
    print(f"Of all {false.sum()}, {short} have one exon or two")


def _share(found):
    return f"{found.mean():.1%} of {len(found):,}" if len(found) else ""


if __name__ == "__main__":
    flags = options()
    (folder := flags.folder).mkdir(parents=True, exist_ok=True)
    how = flags.targets, flags.samples, flags.depth, flags.noise, flags.seed, flags.events
    exomes_sample.write_reference(batch := exomes_sample.simulate(*how), folder)
    if flags.alignments:
        exomes_sample.write_alignments(batch, folder)
        bams = [f"{name}.bam" for name in batch.names]
        inputs = "-r", "ref.fa", *bams, "--intervals", "targets.bed", "--cores", flags.cores
        outputs = "-o", "variants.vcf.gz", "--structural", "structural.vcf.gz"
        seconds = measure(*GPFDASK, "call", *inputs, *outputs, folder=folder).cpu_seconds
        calls = calls_in(folder / "structural.vcf.gz")
    else:
        with gpf.local_client(cores=flags.cores) as client, Run.started(client, folder) as run:
            began = time.process_time()
            calls = calls_from_counts(batch, folder, run)
            seconds = time.process_time() - began
    print_scores(*judge(batch, calls), flags.samples)
    print(f"{seconds:.0f} CPU seconds")

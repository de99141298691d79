"""Structural variants planted in real sequence: gpfdask's calls and delly's, against the truth.

    structural.py FASTA FOLDER [--megabases 50] ...

A step whose output is in FOLDER is skipped: the sample (truth.vcf), the run (out/) and delly on
the run's alignments (delly.bcf). gpfdask's calls are those of structural.vcf.gz and, from 50 bases,
of variants.vcf.gz. Events "in repeats" are the mobile elements and those between two repeats; a
false call counts there if it has an end near one of theirs. `gpfdask compare` does the matching.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import pysam
from common import GPFDASK, measure, print_table
from structural_sample import Library, simulate

import gpfdask as gpf
from gpfdask.formats.structural_alleles import TYPES

BASES_PER_EVENT, FEWEST_EVENTS = 45_000, 120
NEAR, EXACT = 500, 25  # bases


def options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("fasta", type=Path, help="human sequence")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabases", type=float, default=50)
    parser.add_argument("--events", type=int, help="default: one in 45 kb, and at least 120")
    parser.add_argument("--depth", type=float, default=30)
    parser.add_argument("--read-length", type=int, default=150)
    parser.add_argument("--insert-size", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--calls", type=Path, nargs="+", help="score these files as gpfdask's")
    parser.add_argument("--errors", action="store_true", help="list gpfdask's errors")
    return parser.parse_args()


def prepare(flags):
    folder, size = flags.folder, round(flags.megabases * 1e6)
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "truth.vcf").exists():
        count = flags.events or max(size // BASES_PER_EVENT, FEWEST_EVENTS)
        library = Library(flags.depth, flags.read_length, flags.insert_size)
        simulate(folder, flags.fasta, size, count, library, flags.seed)
    if not (folder / "out/reads.bam").exists():
        inputs = "-r", "ref.fa", "-1", "reads_1.fq.gz", "-2", "reads_2.fq.gz", "-o", "out"
        cost = measure(
            *GPFDASK, "run", *inputs, "--keep-bam", "--cores", flags.cores, folder=folder
        )
        print(f"gpfdask run: {cost.cpu_seconds:.0f} CPU seconds")
    if not (folder / "delly.bcf").exists():
        cost = measure("delly call -g ref.fa -o delly.bcf out/reads.bam", folder=folder)
        print(f"delly call: {cost.cpu_seconds:.0f} CPU seconds")


def together(paths, joined):
    """One VCF of the files' records that may be structural. Comparing needs them in no order."""
    with joined.open("w") as file:
        for number, path in enumerate(paths):
            with pysam.VariantFile(str(path)) as records:
                file.write(str(records.header) * (number == 0))
                file.writelines(str(one) for one in records if max(map(len, one.alleles)) > 2)
    return joined


def judge(folder, calls, client):
    """The table of events that `gpfdask compare` makes, with a column for the repeats."""
    pipeline = gpf.compare(folder / "ref.fa", folder / "truth.vcf", calls)
    pipeline.run(client)
    events = pipeline["comparison"].value.structural_events
    with pysam.VariantFile(str(folder / "truth.vcf")) as truth:
        in_repeats = events.truth_id.isin([r.id for r in truth if r.info["ORIGIN"] != "plain"])
    repeats = [end for event in events[in_repeats].itertuples() for end in ends_of(event)]
    for call in events.query("verdict == 'fp'").itertuples():
        pairs = itertools.product(ends_of(call), repeats)
        in_repeats[call.Index] = any(a[0] == b[0] and abs(a[1] - b[1]) <= NEAR for a, b in pairs)
    return events.assign(in_repeats=in_repeats)


def ends_of(event):
    return (event.contig, event.pos), (event.end_contig, event.end)


def figures(events):
    tp, fp, fn = ((events.verdict == verdict).sum() for verdict in ("tp", "fp", "fn"))
    return f"{2 * tp / (2 * tp + fp + fn):.3f} ({tp} / {fp} / {fn})" if len(events) else ""


def shares(found):
    """A call without a genotype has no right one."""
    is_right = found.cause.isna() & (found.calls_gt != ".")
    return [
        f"{own.mean():.1%}" if len(found) else "" for own in (is_right, found.distance <= EXACT)
    ]


def print_scores(judged):
    rows = []
    for kind, (caller, events) in itertools.product((*TYPES, "all"), judged.items()):
        own = events if kind == "all" else events[events.type == kind]
        parts = own, own[~own.in_repeats], own[own.in_repeats]
        rows.append([kind, caller, *map(figures, parts), *shares(own[own.verdict == "tp"])])
    scores = "F1 (tp / fp / fn)", "Outside repeats", "In repeats"
    print_table(["Type", "Caller", *scores, "Right genotypes", f"Ends within {EXACT}"], *rows)


if __name__ == "__main__":
    prepare(flags := options())
    out = flags.folder / "out"
    ours = flags.calls or [*out.glob("structural.vcf.gz"), out / "variants.vcf.gz"]
    with tempfile.TemporaryDirectory() as scratch, gpf.local_client(cores=1) as client:
        files = together(ours, Path(scratch, "calls.vcf")), flags.folder / "delly.bcf"
        judged = {
            caller: judge(flags.folder, calls, client)
            for caller, calls in zip(("gpfdask", "delly"), files, strict=True)
        }
    print_scores(judged)
    if flags.errors:
        print(judged["gpfdask"].dropna(subset="cause").to_string(index=False))

"""Structural variants planted in real sequence: gpfdask's calls and delly's, against the truth.

    structural.py FASTA FOLDER [--megabases 50] ...

A step whose output is in FOLDER is skipped: the sample (truth.vcf), the run (out/) and delly on
the run's alignments (delly.bcf). gpfdask's calls are those of structural.vcf.gz and, from 50 bases,
of variants.vcf.gz. Events "in repeats" are the mobile elements and those between two repeats; a
false call counts there if it has an end near one of theirs.
"""

import argparse
import re
from pathlib import Path

import pandas as pd
import pysam
from common import GPFDASK, measure, print_table
from structural_sample import Library, simulate

BASES_PER_EVENT, FEWEST_EVENTS = 45_000, 120
NEAR = 500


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


def read_events(*paths):
    """The two records of a junction, and the two junctions of an inversion, are one event."""
    events = []
    for path in paths:
        for record in pysam.VariantFile(str(path)):
            genotype = record.samples[0]["GT"]
            if set(record.filter) <= {"PASS"}:
                for number in set(genotype) - {0, None}:
                    event = _event(record, record.alleles[number])
                    if event and not (event["type"] in ("BND", "INV") and _partner(event, events)):
                        events.append(event | {"share": genotype.count(number) / len(genotype)})
    return events


def _event(record, alt):
    info, one = dict(record.info), (record.contig, record.pos)
    if mate := re.fullmatch(r"(\w*)([][])(.+):(\d+)[][]\w*", alt):
        ends = sorted([(*one, bool(mate[1])), (mate[3], int(mate[4]), mate[2] == "]")])
        kind, size = "BND", 0
    elif alt.startswith("<"):
        kind, ends, size = alt[1:4], [one, (record.contig, record.stop)], record.stop - record.pos
        if kind == "INS":
            ends, size = [one, one], pd.Series(info.get("SVLEN", 0)).abs().max()
    elif (size := abs(len(alt) - len(record.ref))) >= 50:
        kind = "INS" if len(alt) > len(record.ref) else "DEL"
        ends = [one, (record.contig, record.pos + size * (kind == "DEL"))]
    else:
        return None
    return {"type": kind, "ends": ends, "size": size, "origin": info.get("ORIGIN")}


def _partner(event, others):
    kinds = ("DUP", "INS") if event["type"] in ("DUP", "INS") else (event["type"],)
    for other in others:
        sizes, pairs = sorted((event["size"], other["size"])), zip(event["ends"], other["ends"])  # noqa: B905
        is_near = [a[::2] == b[::2] and abs(a[1] - b[1]) <= NEAR for a, b in pairs]
        is_near = all(is_near) if event["type"] == other["type"] else any(is_near)
        is_alike = sizes[0] >= 0.7 * sizes[1] or not sizes[0]
        if other["type"] in kinds and is_near and is_alike:
            return other
    return None


def judge(truth, calls):
    repeats = [end for event in truth if event["origin"] != "plain" for end in event["ends"]]
    rows, calls = [], list(calls)
    for event in truth:
        if call := _partner(event, calls):
            calls.remove(call)
        is_right = bool(call) and call["share"] == event["share"]
        verdict, in_repeats = "tp" if call else "fn", event["origin"] != "plain"
        rows.append(event | {"verdict": verdict, "in_repeats": in_repeats, "genotype": is_right})
    for call in calls:
        near = (a[0] == b[0] and abs(a[1] - b[1]) <= NEAR for a in call["ends"] for b in repeats)
        rows.append(call | {"verdict": "fp", "in_repeats": any(near), "genotype": False})
    return pd.DataFrame(rows)


def figures(events):
    tp, fp, fn = ((events.verdict == verdict).sum() for verdict in ("tp", "fp", "fn"))
    return f"{2 * tp / (2 * tp + fp + fn):.3f} ({tp} / {fp} / {fn})" if len(events) else ""


def print_scores(judged):
    rows = []
    for kind in ("DEL", "DUP", "INS", "INV", "BND", "all"):
        for caller, events in judged.items():
            own = events if kind == "all" else events[events.type == kind]
            parts = own, own[~own.in_repeats], own[own.in_repeats]
            right = own.genotype[own.verdict == "tp"].mean()
            rows.append([kind, caller, *map(figures, parts), f"{right:.1%}".replace("nan%", "")])
    names = (
        "Type",
        "Caller",
        "F1 (tp / fp / fn)",
        "Outside repeats",
        "In repeats",
        "Right genotypes",
    )
    print_table(names, *rows)


if __name__ == "__main__":
    prepare(flags := options())
    ours = flags.calls or [
        *flags.folder.glob("out/structural.vcf.gz"),
        flags.folder / "out/variants.vcf.gz",
    ]
    files = {"gpfdask": ours, "delly": [flags.folder / "delly.bcf"]}
    truth = read_events(flags.folder / "truth.vcf")
    judged = {caller: judge(truth, read_events(*paths)) for caller, paths in files.items()}
    print_scores(judged)
    if flags.errors:
        print(judged["gpfdask"].query("not genotype").to_string())

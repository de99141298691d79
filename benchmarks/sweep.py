"""Plants variants of many kinds in many kinds of sample, and counts the confident wrong calls.

    sweep.py [--seed N] [--scale SHARE] [--mixed N] [--only TEXT] [--list] [--keep FOLDER]

Each sample goes from FASTQ to VCF and gVCF with default settings. docs/accuracy.md has the method.
"""

import argparse
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from common import print_table
from sweep_sample import LENGTHS, SHEARED, Locus, Setup, simulate
from sweep_score import RIGHT, UNSURE, WRONG, Verdict, is_true, judge, read_calls, read_deletions

import gpfdask as gpf

BASE = Setup()
AXES = {
    "library": ("shotgun", "short insert", "amplicon", "RAD", "ddRAD"),
    "depth": (10, 30, 100, 500, 2000),
    "read_length": (75, 100, 150, 250),
    "ploidy": (1, 2, 4),
    "divergence": (0.001, 0.01, 0.03),
}
COMBINATIONS = 8
VARIANTS = 200  # in a sample; the base has three times as many, and deep ones have fewer


class Result(NamedTuple):
    setup: Setup
    contig: str
    locus: Locus
    is_spanned: bool
    verdict: Verdict
    elsewhere: list[Verdict]

    @property
    def cells(self):
        """A sample that differs from the base on several axes is in no cell of those."""
        changes = {a: v for a, v in self.setup._asdict().items() if v != getattr(BASE, a)}
        return {
            "kind": self.locus.kind,
            "length to": next(high for _, high in LENGTHS if self.locus.length <= high),
            "context": self.locus.context,
            "zygosity": self.locus.zygosity,
            "spanned": "yes" if self.is_spanned else "no",
            **(changes if len(changes) == 1 else {"sample": "mixed" if changes else "base"}),
        }


def setups(combinations):
    """The base, each other value of each axis, and some combinations, which no seed changes."""
    rng = random.Random(0)
    single = [BASE._replace(**{axis: value}) for axis in AXES for value in AXES[axis]]
    dealt = [rng.sample((v * COMBINATIONS)[:COMBINATIONS], COMBINATIONS) for v in AXES.values()]
    mixed = list(map(Setup, *dealt))
    return list(dict.fromkeys(single + mixed[:combinations]))


def name_of(setup):
    return "{}_{}x_{}bp_{}n_{}".format(*setup).replace(" ", "_")


def variants_in(setup):
    depth = setup.depth if setup.library in SHEARED else setup.depth / 5  # in reads, per contig
    return VARIANTS * (3 if setup == BASE else min(1, (30 / depth) ** 0.6))


def run(client, folder, setup, count, seed):
    """Plant `count` variants, call them, and judge the calls."""
    folder.mkdir(parents=True)
    loci = simulate(folder, setup, count, seed)
    inputs = (folder / name for name in ("ref.fa", "1.fq", "2.fq"))
    ploidy = {} if setup.ploidy == BASE.ploidy else {"ploidy": setup.ploidy}
    gpf.germline(*inputs, output=folder, sample="s", gvcf=True, **ploidy).run(client)
    return scored(folder, setup, loci)


def scored(folder, setup, loci):
    records, gvcf = read_calls(folder / "variants.vcf.gz"), read_calls(folder / "s.g.vcf.gz")
    deletions, results = read_deletions(folder / "structural.vcf.gz"), []
    for name, (locus, is_spanned) in loci.items():
        both = sorted(records[name] + deletions[name], key=lambda call: call.span.start)
        result = judged(setup, name, locus, is_spanned, both, gvcf[name])
        # A true deletion does not deny the variants that another copy has in its span.
        are_true = all(is_true(locus.reference, locus.edits, call) for call in deletions[name])
        if deletions[name] and are_true and result.verdict.outcome != RIGHT:
            result = judged(setup, name, locus, is_spanned, records[name], gvcf[name])
        results.append(result)
    return results


def judged(setup, contig, locus, is_spanned, records, gvcf):
    ends = (locus.reach(edit) for edit in locus.planted if edit)
    site = range(locus.tract.start, max(ends))
    verdicts = judge(locus.reference, locus.edits, records, gvcf, [site])
    (own,) = (verdict for verdict in verdicts if site.start in verdict.span)
    verdicts.remove(own)
    return Result(setup, contig, locus, is_spanned, own, verdicts)


def row(name, results):
    outcomes = Counter(result.verdict.outcome for result in results)
    promised = [r.verdict.outcome for r in results if r.is_spanned and r.setup.depth >= 30]
    elsewhere = [verdict for result in results for verdict in result.elsewhere]
    return [
        name,
        len(results),
        *(f"{outcomes[outcome] / len(results):.1%}" for outcome in (RIGHT, UNSURE, WRONG)),
        f"{promised.count(RIGHT) / len(promised):.1%}" if promised else "",
        sum(len(verdict.false) for verdict in elsewhere),
        sum(len(verdict.missed) for verdict in elsewhere),
    ]


def print_cells(results):
    cells = defaultdict(lambda: defaultdict(list))
    for result in results:
        for axis, value in result.cells.items():
            cells[axis][value].append(result)
    rows = [row("all", results)]
    for axis, values in cells.items():
        rows += [row(f"{axis} {v}".replace("_", " "), values[v]) for v in sorted(values)]
    shares = "Right", "Unsure", "Wrong", "Right, if spanned and from 30x"
    print_table(["Cell", "Planted", *shares, "False elsewhere", "Missed elsewhere"], *rows)


def print_wrong(result):
    for verdict in (result.verdict, *result.elsewhere):
        if verdict.outcome == WRONG:
            where = "planted" if verdict is result.verdict else "elsewhere"
            locus = result.locus
            traits = locus.kind, locus.length, locus.context, locus.zygosity
            span = "spanned" if result.is_spanned else "unspanned"
            print(where, name_of(result.setup), result.contig, *traits, span)
            print("  planted:", *dict.fromkeys(filter(None, locus.planted)))
            for call in verdict.false:
                print("  false:", call.line)
            for edit in verdict.missed:
                print("  missed:", edit)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="of the number of variants")
    parser.add_argument("--mixed", type=int, default=COMBINATIONS, help="how many mixed samples")
    parser.add_argument("--only", default="", help="the samples whose names hold this text")
    parser.add_argument("--list", action="store_true", help="print each wrong call")
    parser.add_argument("--keep", type=Path, help="a new folder for the samples and their calls")
    options, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch, gpf.local_client(cores=1) as client:
        for setup in setups(options.mixed):
            if options.only in (name := name_of(setup)):
                count = max(1, round(options.scale * variants_in(setup)))
                folder = (options.keep or Path(scratch)) / name
                results += run(client, folder, setup, count, options.seed)
    for result in results if options.list else []:
        print_wrong(result)
    print_cells(results)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()

"""Genotypes on tiled amplicons, with --primers and without.

    amplicons.py [--amplicons N] [--seed N] [--only TEXT] [--list]

docs/amplicons.md has the method.
"""

import argparse
import logging
import tempfile
from pathlib import Path

from amplicon_sample import UNDER, Setup, simulate
from common import print_table
from sweep_score import RIGHT, WRONG, judge, read_calls

import gpfdask as gpf

SETUPS = {
    "Diploid": Setup(),
    "Haploid": Setup(ploidy=1),
    "Diploid, 400 molecules beside 25": Setup(depths=(400, 25)),
    "Haploid, 400 molecules beside 12": Setup(ploidy=1, depths=(400, 12)),
    "Diploid, 4,000 molecules beside 40": Setup(depths=(4000, 40)),
    "Amplicons shorter than the reads": Setup(size=220, read_length=250, depths=(200, 30)),
    "Single reads": Setup("single", depths=(200, 60)),
    "Primers trimmed before": Setup("trimmed", depths=(200, 30)),
    "Tagmented": Setup("tagmented", size=600, depths=(200, 80)),
}


def run(client, folder, setup, tiling, has_scheme, **settings):
    """Call the sample in a folder, and give each stretch's verdict and the run's record."""
    reads = [folder / "1.fq", folder / "2.fq"][: 1 if setup.library == "single" else 2]
    out, primers = folder / f"out{has_scheme:d}", folder / "primers.bed" if has_scheme else None
    settings |= {"sample": "s", "ploidy": setup.ploidy, "primers": primers, "gvcf": True}
    record = gpf.germline(folder / "ref.fa", *reads, output=out, **settings).run(client)
    records, gvcf = (read_calls(out / name)["c"] for name in ("variants.vcf.gz", "s.g.vcf.gz"))
    return judge(tiling.reference, tiling.copies, records, gvcf), record


def outcomes(tiling, verdicts, kind=None):
    """The outcome of each planted variant, or of those of one kind."""
    planted = [edit for edit, own in tiling.kinds.items() if kind in (None, own)]
    return [next(v.outcome for v in verdicts if edit.start in v.span) for edit in planted]


def cells(tiling, verdicts):
    found = outcomes(tiling, verdicts), outcomes(tiling, verdicts, UNDER)
    wrong = sum(verdict.outcome == WRONG for verdict in verdicts)
    return *(f"{own.count(RIGHT)} of {len(own)}" for own in found), wrong


def main(arguments, client, parent):
    rows = []
    for name, setup in SETUPS.items():
        if arguments.only not in name:
            continue
        (folder := parent / str(len(rows))).mkdir()
        tiling, row = simulate(folder, setup, arguments.amplicons, arguments.seed), [name]
        for has_scheme in (True, False):
            verdicts, _ = run(client, folder, setup, tiling, has_scheme, skip=["quality"])
            row += cells(tiling, verdicts)
            for verdict in verdicts if arguments.list else ():
                if verdict.outcome != RIGHT:
                    kinds = {e: kind for e, kind in tiling.kinds.items() if e.start in verdict.span}
                    print(name, has_scheme, verdict, kinds)
        rows.append(row)
    titles = "right", "of those under primers", "wrong and sure"
    print_table(["Library", *(f"{x}: {y}" for x in ("With", "Without") for y in titles)], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--amplicons", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the libraries whose names have this text")
    parser.add_argument("--list", action="store_true", help="print what is not right")
    logging.getLogger("gpfdask").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name, gpf.local_client(cores=1) as client:
        main(parser.parse_args(), client, Path(name))

"""Real reads of one person mixed into another's, at 30x: python benchmarks/contamination.py

It prints the estimates, and then the errors of the calls with and without the allowance for them.
The shares are of the bases, since the two have reads of different lengths. A star marks an estimate
whose 95% interval misses the share.
"""

import functools
import gzip
import itertools
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from common import SHARED, errors, link_inputs, print_table

import gpfdask as gpf
from gpfdask.caller.contamination.estimate import Contamination

REAL = SHARED / "data/real"
SHARES = 0, 0.02, 0.05, 0.1, 0.2
SEEDS = 101, 102
BASES = 30 * 100_000


def pairs_of(name):
    sides = (gzip.decompress((REAL / name / f"reads_{n}.fq.gz").read_bytes()) for n in (1, 2))
    lines = [np.array(side.splitlines(keepends=True), object).reshape(-1, 4) for side in sides]
    return np.stack(lines, axis=1)


def write_mixture(folder, own, other, share, rng):
    parts = []
    for pairs, bases in ((own, BASES * (1 - share)), (other, BASES * share)):
        parts.append(rng.permutation(pairs)[: round(bases / (2 * len(pairs[0, 0, 1].strip())))])
    for side, lines in enumerate(np.concatenate(parts).swapaxes(0, 1), 1):
        (folder / f"{side}.fq").write_bytes(b"".join(lines.ravel()))


def estimates(client, folder, people, share):
    found = []
    for seed in SEEDS:
        write_mixture(folder, *people, share, np.random.default_rng(seed))
        gpf.align(*inputs_in(folder), output=(bam := folder / "mixture.bam")).run(client)
        pipelines = (
            gpf.quality_control(folder / "ref.fa", bam, known_sites=known)
            for known in ([folder / "known.vcf.gz"], [])
        )
        found.append([shown(one.run(client).tables["qc"].iloc[0], share) for one in pipelines])
    return [", ".join(own) for own in zip(*found, strict=True)]


def shown(row, share):
    is_covered = row.contamination_low <= share <= row.contamination_high
    return f"{100 * row.contamination:.1f}{'' if is_covered else '*'}"


def error_count(client, folder, name, people, share):
    count, known = 0, folder / "known.vcf.gz"
    for seed in SEEDS:
        write_mixture(folder, *people, share, np.random.default_rng(seed))
        out = folder / "out"
        gpf.germline(*inputs_in(folder), known_sites=known, output=out, force=True).run(client)
        count += sum(errors(REAL / name, out / "variants.vcf.gz"))
    return count


def inputs_in(folder):
    return [folder / file for file in ("ref.fa", "1.fq", "2.fq")]


def main():
    people = {name: pairs_of(name) for name in ("hg002", "na12878")}
    with tempfile.TemporaryDirectory() as name, gpf.local_client(cores=1) as client:
        link_inputs(REAL / "hg002", folder := Path(name))
        rows = [
            (
                f"{other} in {own}",
                share,
                *estimates(client, folder, (people[own], people[other]), share),
            )
            for own, other in itertools.permutations(people)
            for share in SHARES
        ]
        print_table(("Mixture", "Share", "With known sites (%)", "Without"), *rows)
        count = functools.partial(error_count, client, folder, "hg002", list(people.values()))
        counts = count(0), count(0.05)
        with mock.patch.object(Contamination, "for_calling", 0.0):
            print_table(("Errors: clean", "5%", "5% without allowance"), (*counts, count(0.05)))


if __name__ == "__main__":
    main()

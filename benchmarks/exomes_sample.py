"""A batch of exomes with capture bias, and planted losses and gains: as counts, or as alignments.

Probes differ in efficiency, and a few fail. Each sample has its own depth, GC bias and noise, one
of two batches, and its share of three further factors. Noise has heavy tails, differs between
targets and is partly common to a gene. Half the samples are men, three are siblings who share
events, some events are common, and the last sample is poor.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pysam

CONTIGS = "chr1", "chr2", "chr3", "chrX"
EXONS_PER_GENE, INTRON = 10, 700
READ, FRAGMENT = 100, 220
TARGETS_PER_EVENT, TARGETS_PER_COMMON_EVENT = 2000, 5000
SIZES, SIZE_SHARES = (1, 2, 3, 4, 5, 7, 10, 20), (0.15, 0.15, 0.2, 0.15, 0.1, 0.1, 0.1, 0.05)
CHANGES, CHANGE_SHARES = (-1, 1, -2), (0.47, 0.47, 0.06)
SIBLINGS = 0, 1, 2
APART = 3  # targets between two events


class Batch(NamedTuple):
    bases: dict[str, bytes]
    targets: pd.DataFrame  # contig, start, end, gene, gc
    events: pd.DataFrame  # sample, first, last (rows of the targets), change, is_common
    fragments: np.ndarray  # by target and sample

    @property
    def names(self):
        return [f"s{number:02}" for number in range(self.fragments.shape[1])]


def simulate(targets, samples=20, depth=100, noise=0.05, seed=1, events=None):
    rng = np.random.default_rng(seed)
    table = _targets(rng, targets)
    count = max(targets // TARGETS_PER_EVENT, 1) if events is None else events
    planted = _events(rng, table, samples, count)
    copies = np.full((targets, samples), 2.0)
    copies[(table.contig == "chrX").to_numpy(), 1::2] = 1
    for sample, first, last, change, _ in planted.itertuples(index=False):
        copies[first : last + 1, sample] = (copies[first, sample] + change).clip(0.01)
    sizes = (table.end - table.start + FRAGMENT / 2).to_numpy()[:, None]
    due = depth / (2 * READ) * sizes * _capture(rng, table, samples, noise) * copies / 2
    return Batch(_bases(rng, table), table, planted, rng.poisson(due))


def _targets(rng, count):
    gene = np.cumsum(rng.random(count) < 1 / EXONS_PER_GENE)
    contig = np.searchsorted([0.4, 0.7, 0.92], np.arange(count) / count, "right")
    lengths = rng.lognormal(np.log(140), 0.5, count).clip(40, 900).astype(int)
    gc = (rng.normal(0.48, 0.07, gene[-1] + 1)[gene] + rng.normal(0, 0.05, count)).clip(0.22, 0.8)
    end = pd.Series(lengths + INTRON).groupby(contig).cumsum()
    columns = {"start": end - lengths, "end": end, "gene": gene, "gc": gc}
    return pd.DataFrame({"contig": np.array(CONTIGS)[contig], **columns})


def _bases(rng, targets):
    bases = {}
    for contig, own in targets.groupby("contig"):
        gc = np.repeat(own.gc.to_numpy(np.float32), np.diff(own.end + INTRON // 2, prepend=0))
        codes = 2 * (rng.random(len(gc), np.float32) < gc) + rng.integers(2, size=len(gc))
        bases[contig] = np.frombuffer(b"ATCG", np.uint8)[codes].tobytes()
    return bases


def _capture(rng, targets, samples, noise):
    count, gc = len(targets), (targets.gc.to_numpy()[:, None] - 0.48) / 0.1
    logs = rng.normal(0, 0.45, (count, 1)) - 5 * (rng.random((count, 1)) < 0.003)
    logs = logs + rng.normal(0, 0.12, samples) * gc - rng.uniform(0, 0.1, samples) * gc**2
    logs += rng.normal(0, 0.15, (count, 2))[:, rng.integers(2, size=samples)]
    logs += rng.normal(0, 0.05, (count, 3)) @ rng.normal(size=(3, samples))
    scales = noise * rng.lognormal(0, 0.3, (count, 1)) * rng.lognormal(0, 0.15, samples)
    scales[:, -1] *= 3
    logs += scales * rng.standard_t(8, (count, samples))
    logs += rng.normal(0, noise / 3, (targets.gene.max() + 1, samples))[targets.gene]
    efficiency = np.exp(logs)
    return efficiency / efficiency.mean(axis=0) * rng.lognormal(0, 0.2, samples)


def _events(rng, targets, samples, count):
    is_free, rows, contig = np.ones(len(targets), bool), [], targets.contig.to_numpy()
    owners = [[sample] for sample in range(samples) for _ in range(count)]
    common = len(targets) // TARGETS_PER_COMMON_EVENT * bool(count)
    owners += [np.flatnonzero(rng.random(samples) < rng.uniform(0.1, 0.6)) for _ in range(common)]
    for number, own in enumerate(owners):
        is_common = number >= samples * count
        size, change = rng.choice(SIZES, p=SIZE_SHARES), rng.choice(CHANGES, p=CHANGE_SHARES)
        if not is_common and own[0] in SIBLINGS and rng.random() < 0.5:
            own = SIBLINGS[:samples]
        for first in rng.integers(APART, len(targets) - size - APART, 50).tolist():
            around = slice(first - APART, first + size + APART)
            if is_free[around].all() and contig[first] == contig[first + size - 1]:
                is_free[first : first + size] = False
                rows += [(sample, first, first + size - 1, change, is_common) for sample in own]
                break
    return pd.DataFrame(rows, columns=["sample", "first", "last", "change", "is_common"])


def write_reference(batch, folder):
    fasta = b"".join(b">%s\n%s\n" % (name.encode(), bases) for name, bases in batch.bases.items())
    (folder / "ref.fa").write_bytes(fasta)
    bed = batch.targets[["contig", "start", "end"]]
    bed.to_csv(folder / "targets.bed", sep="\t", header=False, index=False)


def write_alignments(batch, folder, seed=1):
    """A BAM for each sample, of pairs without errors, named after it."""
    rng = np.random.default_rng(seed)
    for name, fragments in zip(batch.names, batch.fragments.T, strict=True):
        own = batch.targets.loc[batch.targets.index.repeat(fragments)]
        lengths = rng.normal(FRAGMENT, 30, len(own)).clip(READ, INTRON // 2).astype(int)
        starts = rng.integers(own.start - FRAGMENT // 4, own.end + FRAGMENT // 4) - lengths // 2
        sam = folder / f"{name}.sam"
        with sam.open("w") as file:
            file.writelines(f"@SQ\tSN:{n}\tLN:{len(bases)}\n" for n, bases in batch.bases.items())
            file.write(f"@RG\tID:{name}\tSM:{name}\n")
            for number, row in enumerate(zip(own.contig, starts, lengths, strict=True)):
                file.writelines(_pair(f"r{number}", name, batch.bases, *row))
        pysam.sort("-l", "1", "-o", str(folder / f"{name}.bam"), str(sam))
        sam.unlink()


def _pair(name, group, bases, contig, start, length):
    far = start + length - READ
    for flag, pos, mate, span in ((99, start, far, length), (147, far, start, -length)):
        letters = bases[contig][pos : pos + READ].decode()
        place = f"{contig}\t{pos + 1}\t60\t{READ}M\t=\t{mate + 1}\t{span}"
        yield f"{name}\t{flag}\t{place}\t{letters}\t{'F' * READ}\tRG:Z:{group}\n"

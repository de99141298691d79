"""Simulated counts of shotgun libraries, with what troubles real ones: GC bias, waves and pairs."""

import numpy as np

from gpfdask.caller.ploidy import Ploidy
from gpfdask.formats.fasta import Reference
from gpfdask.structural.depth import Counts, Grid, Sample, counting
from gpfdask.structural.depth.measuring import judge_alone


def wave(rng, count, length):
    """Smooth noise with a standard deviation of 1."""
    kernel = np.hanning(length + 2)[1:-1]
    return np.convolve(
        rng.normal(size=count + length - 1), kernel / np.hypot.reduce(kernel), "valid"
    )


class Genome:
    """Contigs of so many kb, each kb with its own GC. `gaps` are slices of all the bins."""

    def __init__(self, folder, lengths, gaps=()):
        rng, count = np.random.default_rng(0), sum(lengths.values())
        self.gc = (0.42 + 0.05 * wave(rng, count, 200) + rng.normal(0, 0.04, count)).clip(0.2, 0.75)
        bases = np.where(np.arange(1000) < 1000 * self.gc[:, None], *b"GA").astype(np.uint8)
        self.is_gap = np.zeros(count, bool)
        for gap in gaps:
            bases[gap], self.is_gap[gap] = ord("N"), True
        self.first = dict(zip(lengths, np.cumsum([0, *lengths.values()]), strict=False))
        with (folder / "ref.fa").open("wb") as file:
            for name, first in self.first.items():
                file.write(b">%s\n%s\n" % (name.encode(), bases[first:][: lengths[name]].tobytes()))
        self.reference = Reference.open(folder / "ref.fa")
        self.grid = Grid.of(self.reference.header.contigs, folder)

    def ratios(self, *events):
        """Each bin's depth over the normal one, from rows of contig, start, end and ratio."""
        ratios, edges = np.ones(len(self.gc)), 1000 * np.arange(len(self.gc) + 1)
        for contig, start, end, ratio in events:
            origin = 1000 * self.first[contig]
            ratios += (ratio - 1) * np.diff(edges.clip(origin + start, origin + end)) / 1000
        return ratios

    def counts(self, ratios, depth=30, seed=1, ambiguous=0.0, waves=0.01):
        """`ambiguous` is the share of a bin that is repeated elsewhere, and so never changes."""
        rng, gc = np.random.default_rng(seed), (self.gc - 0.42) / 0.1
        noise = waves * wave(rng, len(gc), 300) + rng.normal(0, 0.03, len(gc))
        pairs = depth * 1000 / 300 * np.exp(-0.1 * gc - 0.07 * gc**2 + noise) * ~self.is_gap
        rows = np.zeros(len(gc), counting.ROW)
        rows["unit"] = np.arange(len(gc))
        for kind, share in (
            (counting.SURE, ratios * (1 - ambiguous)),
            (counting.AMBIGUOUS, ambiguous),
        ):
            firsts = rng.poisson(pairs * share)
            moved = rng.binomial(firsts, 0.25) * ~np.roll(self.is_gap | (ratios < 0.1), -1)
            rows["reads"][:, kind] = 2 * firsts - moved + np.roll(moved, 1)
        rows["reads"][:, counting.STARTS] = -1000 * np.expm1(rows["reads"].sum(axis=1) / -1000)
        return Counts(self.grid.folder).with_rows(rows)

    def judge(self, ratios, ploidy=2, is_tumour=False, number=0, **library):
        sample = Sample("s", self.counts(ratios, **library), Ploidy.of(ploidy), is_tumour)
        return judge_alone(number, sample, self.grid, self.reference)

    def sure(self, depth):
        """Rows as those of `ratios`."""
        names = self.grid.contigs.names
        found = (one for one in depth.segments if one.is_sure)
        return [(names[one.contig], one.start.pos, one.end.pos, one.ratio) for one in found]

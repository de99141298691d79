"""The regions that overlap nothing in the paired samples of another dataset."""

import functools
from collections.abc import Iterator

import numpy as np

from gpfdask.intervals.dealing import Halo
from gpfdask.intervals.neighbours import OVERLAP, Matches, Pairing, Search, Window, matches
from gpfdask.intervals.places import Array
from gpfdask.regions.data.metadata import Samples, groups, partners
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator, PerSample
from gpfdask.regions.execution.tiling import Grid, batch_numbers, label_counts, tiled
from gpfdask.regions.operators.group import grouped

TOUCH = Search(Window(most=0))  # an empty region does not overlap its equal


class Difference(PerSample):
    def __init__(
        self,
        source: Operator,
        other: Operator,
        keys: list[str],
        is_exact: bool,
        ignores_strand: bool,
    ) -> None:
        super().__init__(source, None, other)
        self.other, self.keys, self.is_exact = other, keys, is_exact
        self.ignores_strand = ignores_strand

    def metadata(self, run: Execution) -> Samples:
        samples, found = run.metadata(self.source), self._partners(run)
        return {number: own for number, own in samples.items() if found[number] or not self.keys}

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        """All values are read, since regions that are equal in all of them become one."""
        wanted = {sample: self._partners(run)[sample] for sample in samples}
        pools = {pool for own in wanted.values() for pool in own}
        labels = {member: pool for pool in sorted(pools) for member in self._pools(run)[pool]}
        kept = run.keep(self.source, samples, list(self.schema))
        others = run.keep(self.other, list(labels), [])
        halo, largest = Halo(kept.longest, 0), max(label_counts(others, labels).values(), default=0)
        grid = Grid.for_pairs(run, kept, others, largest, halo)
        pooled = tiled(run, self.other, others, grid, labels, halo)
        batch_of, pieces = batch_numbers(pooled), []
        for batch in tiled(run, self.source, kept, grid):
            pairs = [(sample, pool) for sample in batch.samples for pool in wanted[sample]]
            table = np.array(pairs, int).reshape(-1, 2)
            make = functools.partial(_subtract, table, self.is_exact, self.ignores_strand)
            needed = [pooled[number] for number in sorted({batch_of[pool] for _, pool in pairs})]
            for tiles in zip(batch.tiles, *(one.tiles for one in needed), strict=True):
                pieces.append(Piece("difference", make, tiles))
        return pieces

    def _pools(self, run: Execution) -> list[list[int]]:
        """The other samples with equal keys have the same partners, so they are swept as one."""
        find = run.samples if self.keys else run.metadata
        return run.once((self, "pools"), lambda: groups(find(self.other), self.keys))

    def _partners(self, run: Execution) -> dict[int, list[int]]:
        def pair_up() -> dict[int, list[int]]:
            others = run.metadata(self.other)
            pools = dict(enumerate(others[members[0]] for members in self._pools(run)))
            return partners(run.metadata(self.source), pools, self.keys)

        return run.once((self, "partners"), pair_up)


def _subtract(
    pairs: Array, is_exact: bool, ignores_strand: bool, regions: Regions, *pools: Regions
) -> Iterator[Regions]:
    is_kept, search = np.ones(len(regions), bool), TOUCH if is_exact else OVERLAP
    for pool in pools:
        own = pairs[np.isin(pairs[:, 1], pool.sample)]
        pairing = Pairing.of_runs(regions.sample, own[:, 0], pool.sample, own[:, 1])
        targets = pool.intervals_for(ignores_strand)
        for found in matches(regions.intervals, targets, pool.sample, pairing, search):
            hit = _equals(found, regions, pool) if is_exact else found.anchors[found.counts > 0]
            is_kept[hit] = False
    yield grouped(list(regions.values), {}, regions[is_kept])


def _equals(found: Matches, regions: Regions, pool: Regions) -> Array:
    rows, others = found.anchors[found.owners], found.others
    return rows[
        (regions.start[rows] == pool.start[others]) & (regions.end[rows] == pool.end[others])
    ]

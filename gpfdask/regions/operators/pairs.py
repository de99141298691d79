"""What map, join and closest share: a sample for each pair of an anchor and an experiment.

A task takes a tile of anchors and a tile of experiments, and all the pairs between them that its
share of the work allows.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpfdask.intervals.dealing import Halo
from gpfdask.intervals.places import Array
from gpfdask.regions.data.metadata import Samples, added, partners, prefixed
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Schema, values_among
from gpfdask.regions.errors import QueryError
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator
from gpfdask.regions.execution.tiling import Grid, batch_numbers, batches, tiled

SWEPT_IN_A_TASK = 4  # partitions' worth of regions; they stream, so this only spreads the work


class Pairs(NamedTuple):
    """Some samples of the result, with the two that each is made of."""

    samples: Array
    anchors: Array
    experiments: Array


class Sides(NamedTuple):
    anchor: Operator
    experiment: Operator
    keys: list[str]  # the attributes in which a pair must share a value
    anchor_name: str
    experiment_name: str
    ignores_strand: bool = False

    @staticmethod
    def of(anchor: Operator, experiment: Operator, keys: list[str], *names: str) -> "Sides":
        if not all(isinstance(name, str) for name in names):
            raise QueryError(f"refName and expName must be text, not {names}")
        return Sides(anchor, experiment, keys, names[0] or "left", names[1] or "right")


Work = Callable[[Pairs, Regions, Regions], Iterator[Regions]]


class PerPair(Operator):
    def __init__(self, schema: Schema, sides: Sides) -> None:
        super().__init__(schema, sides.anchor, sides.experiment)
        self.sides = sides

    def pairs(self, run: Execution) -> list[tuple[int, int]]:
        def pair_up() -> list[tuple[int, int]]:
            anchors, experiments = map(run.metadata, self.sides[:2])
            found = partners(anchors, experiments, self.sides.keys)
            return [(anchor, partner) for anchor, own in found.items() for partner in own]

        return run.once((self, "pairs"), pair_up)

    def metadata(self, run: Execution) -> Samples:
        anchor, experiment, _, anchor_name, experiment_name, _ = self.sides
        first = {n: prefixed(own, anchor_name) for n, own in run.metadata(anchor).items()}
        second = {n: prefixed(own, experiment_name) for n, own in run.metadata(experiment).items()}
        return dict(enumerate(added(first[one], second[other]) for one, other in self.pairs(run)))

    def dropped(self, run: Execution, samples: list[int]) -> set[int]:
        pairs = {sample: self.pairs(run)[sample] for sample in samples}
        anchors = run.dropped(self.sides.anchor, sorted({one for one, _ in pairs.values()}))
        others = run.dropped(self.sides.experiment, sorted({other for _, other in pairs.values()}))
        return {n for n, (one, other) in pairs.items() if one in anchors or other in others}

    def swept(
        self,
        run: Execution,
        samples: list[int],
        fields: tuple[list[str], list[str]],
        reach: int,
        work: Work,
    ) -> list[Piece]:
        """Pieces in which the anchors of a stretch meet all experiments within their reach."""
        anchor, experiment = self.sides[:2]
        pairs = {sample: self.pairs(run)[sample] for sample in samples}
        ones, others = (sorted(set(side)) for side in zip(*pairs.values(), strict=True))
        if anchor is experiment:  # then it is computed once
            run.keep(anchor, sorted({*ones, *others}), values_among([*fields[0], *fields[1]]))
        first = run.keep(anchor, ones, values_among(fields[0]))
        second = run.keep(experiment, others, values_among(fields[1]))
        halo = Halo(before=first.longest + reach, after=reach)
        grid = Grid.for_pairs(run, first, second, second.largest_sample, halo)
        tilings = tiled(run, anchor, first, grid), tiled(run, experiment, second, grid, halo=halo)
        first_batch, second_batch = map(batch_numbers, tilings)

        dropped = self.dropped(run, samples)
        costs = defaultdict[tuple[int, int], dict[int, int]](dict)
        for sample, (one, other) in pairs.items():
            if first.counts[one] and sample not in dropped:
                meeting = first_batch[one], second_batch[other]
                costs[meeting][sample] = first.counts[one] + second.counts[other]
        total = sum(sum(own.values()) for own in costs.values())
        limit = run.fair_share(total, SWEPT_IN_A_TASK) * grid.stretches
        pieces = []
        for (one, other), own in costs.items():
            tiles = list(zip(tilings[0][one].tiles, tilings[1][other].tiles, strict=True))
            for share in batches(own, limit):
                table = np.array([(sample, *pairs[sample]) for sample in share], np.int32)
                make = functools.partial(work, Pairs(*table.T))
                pieces += [Piece(type(self).__name__.lower(), make, both) for both in tiles]
        return pieces

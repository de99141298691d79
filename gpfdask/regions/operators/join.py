"""A region for each anchor and experiment region that lie as a predicate asks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpfdask.intervals.neighbours import Pairing, Search, matches
from gpfdask.intervals.places import UNSTRANDED, Array
from gpfdask.regions.data.metadata import Samples
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import ALIASES, Schema, joined, kind_of
from gpfdask.regions.errors import one_of
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator
from gpfdask.regions.language.distances import Atom, search_for
from gpfdask.regions.operators.equality import check_equal_fields, split_by_value
from gpfdask.regions.operators.group import GroupRegions
from gpfdask.regions.operators.pairs import Pairs, PerPair, Sides

OF_BOTH = "LEFT", "RIGHT", "INT", "INTERSECTION", "CONTIG", "BOTH"
OF_ONE_SIDE = "LEFT_DISTINCT", "RIGHT_DISTINCT"
PLAIN_ENDS = {"start": "left", "stop": "right"}

Sources = dict[str, str]  # fields of the result, each with the field that it is a copy of


def join(
    sides: Sides, atoms: Sequence[Atom], output: object, left_on: list[str], right_on: list[str]
) -> Operator:
    kind = one_of(output, OF_BOTH + OF_ONE_SIDE, "output")
    node = Join(sides, search_for(atoms), kind, (left_on, right_on))
    return GroupRegions(node, list(node.schema)) if kind in OF_ONE_SIDE else node


class Join(PerPair):
    def __init__(
        self, sides: Sides, search: Search, output: str, equal: tuple[list[str], list[str]]
    ) -> None:
        check_equal_fields(sides, *equal)
        self.search, self.output, self.equal = search, output, equal
        self.sources = field_sources(sides, output)
        super().__init__(schema_from(sides, self.sources), sides)

    def metadata(self, run: Execution) -> Samples:
        if self.output in OF_BOTH:
            return super().metadata(run)
        side = OF_ONE_SIDE.index(self.output)
        samples = run.metadata(self.sides[:2][side])
        return dict(enumerate(samples[pair[side]] for pair in self.pairs(run)))

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        first, second = ({n: own[n] for n in fields if n in own} for own in self.sources)
        needed = [*first.values(), *self.equal[0]], [*second.values(), *self.equal[1]]
        work = _Work(
            self.search, self.output, self.equal, (first, second), self.sides.ignores_strand
        )
        return self.swept(run, samples, needed, max(self.search.among.most, 0), work)


@dataclass(frozen=True)
class _Work:
    search: Search
    output: str
    equal: tuple[list[str], list[str]]
    sources: tuple[Sources, Sources]
    ignores_strand: bool

    def __call__(self, pairs: Pairs, anchors: Regions, others: Regions) -> Iterator[Regions]:
        if self.equal[0]:
            pairs, anchors, others = split_by_value(pairs, anchors, others, *self.equal)
        anchors, others = map(with_fields, (anchors, others), self.sources)
        pairing = Pairing.of_runs(anchors.sample, pairs.anchors, others.sample, pairs.experiments)
        targets = others.intervals_for(self.ignores_strand)
        for found in matches(anchors.intervals, targets, others.sample, pairing, self.search):
            owners = found.owners
            one, other = anchors[found.anchors[owners]], others[found.others]
            yield self._combined(one, other, pairs.samples[found.pairs[owners]])

    def _combined(self, one: Regions, other: Regions, samples: Array) -> Regions:
        base = other if self.output.startswith("RIGHT") else one
        both = replace(base, sample=samples, values=one.values | other.values)
        if self.output == "CONTIG":
            start, end = np.minimum(one.start, other.start), np.maximum(one.end, other.end)
            return replace(both, start=start, end=end)
        if self.output.startswith("INT"):
            start, end = np.maximum(one.start, other.start), np.minimum(one.end, other.end)
            strand = np.where(one.strand == other.strand, one.strand, np.int8(UNSTRANDED))
            overlaps = (one.start < other.end) & (other.start < one.end)
            return replace(both, start=start, end=end, strand=strand)[overlaps]
        return both


def field_sources(sides: Sides, output: str) -> tuple[Sources, Sources]:
    """The fields that this kind of output takes from the anchors, and from the experiments."""
    first, second = list(sides.anchor.schema), list(sides.experiment.schema)
    if output == "LEFT_DISTINCT":
        return {name: name for name in first}, {}
    if output == "RIGHT_DISTINCT":
        return {}, {name: name for name in second}
    if output == "BOTH":
        second = [*ALIASES, *second]
    return (
        {f"{sides.anchor_name}.{name}": name for name in first},
        {f"{sides.experiment_name}.{name}": PLAIN_ENDS.get(name, name) for name in second},
    )


def schema_from(sides: Sides, sources: tuple[Sources, Sources]) -> Schema:
    schemas = (
        {name: kind_of(old, node.schema) for name, old in own.items()}
        for node, own in zip(sides[:2], sources, strict=True)
    )
    return joined(*schemas)


def with_fields(regions: Regions, sources: Sources) -> Regions:
    return regions.holding({name: regions.column(old) for name, old in sources.items()})

"""Merging samples into one, and putting two datasets together."""

import functools
import itertools
from collections.abc import Iterator

from gpfdask.intervals.places import Array
from gpfdask.regions.data.columns import nulls
from gpfdask.regions.data.metadata import Metadata, Samples, added, groups, united
from gpfdask.regions.data.regions import Regions, label_table
from gpfdask.regions.data.schema import Kind, Schema
from gpfdask.regions.errors import QueryError
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator

PROVENANCE = "_provenance"


class PerGroup(Operator):
    """Has a sample for each group of its source's samples, with the metadata of them all."""

    def __init__(self, source: Operator, keys: list[str], schema: Schema) -> None:
        super().__init__(schema, source)
        self.source, self.keys = source, keys

    def groups(self, run: Execution) -> list[list[int]]:
        return run.once((self, "groups"), lambda: groups(run.samples(self.source), self.keys))

    def labels(self, run: Execution, samples: list[int]) -> dict[int, int]:
        """The members of these groups, each with its group."""
        return {member: group for group in samples for member in self.groups(run)[group]}

    def metadata(self, run: Execution) -> Samples:
        members = run.metadata(self.source)
        return dict(enumerate(united(members[one] for one in group) for group in self.groups(run)))


class Merge(PerGroup):
    def __init__(self, source: Operator, keys: list[str]) -> None:
        super().__init__(source, keys, source.schema)

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        labels = self.labels(run, samples)
        step = functools.partial(_renumbered, label_table(labels), {})
        return [piece.then(step) for piece in self.source.pieces(run, list(labels), fields)]


class Union(Operator):
    """A chain of unions is one node, so that hundreds of them need no deep recursion."""

    def __init__(self, left: Operator, right: Operator, left_name: str, right_name: str) -> None:
        schema = dict(left.schema)
        for name, kind in left.schema.items():
            other = right.schema.get(name, kind)
            if (kind is Kind.TEXT) != (other is Kind.TEXT):
                raise QueryError(f"field {name!r} is {kind} on the left, but {other} on the right")
            schema[name] = kind if other is kind else Kind.REAL
        super().__init__(schema, left, right)
        earlier = left.sides if isinstance(left, Union) else [(left, {})]
        self.sides: list[tuple[Operator, Metadata]] = [
            *((node, added(own, {PROVENANCE: (left_name,)})) for node, own in earlier),
            (right, {PROVENANCE: (right_name,)}),
        ]

    def metadata(self, run: Execution) -> Samples:
        return {
            number: added(run.metadata(node)[old], provenance)
            for (node, provenance), labels in zip(self.sides, self._labels(run), strict=True)
            for old, number in labels.items()
        }

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        pieces = []
        for node, labels in self._sides_of(run, samples):
            absent = {name: self.schema[name] for name in fields if name not in node.schema}
            present = [name for name in fields if name not in absent]
            step = functools.partial(_renumbered, label_table(labels), absent)
            pieces += [piece.then(step) for piece in node.pieces(run, list(labels), present)]
        return pieces

    def dropped(self, run: Execution, samples: list[int]) -> set[int]:
        sides = self._sides_of(run, samples)
        return {labels[old] for node, labels in sides for old in run.dropped(node, labels)}

    def _labels(self, run: Execution) -> list[dict[int, int]]:
        """The new number of each side's samples."""
        numbers = itertools.count()
        return [{old: next(numbers) for old in run.metadata(node)} for node, _ in self.sides]

    def _sides_of(
        self, run: Execution, samples: list[int]
    ) -> Iterator[tuple[Operator, dict[int, int]]]:
        wanted = set(samples)
        for (node, _), labels in zip(self.sides, self._labels(run), strict=True):
            if own := {old: new for old, new in labels.items() if new in wanted}:
                yield node, own


def _renumbered(labels: Array, absent: Schema, regions: Regions) -> Regions:
    blanks = {name: nulls(kind, len(regions)) for name, kind in absent.items()}
    return regions.relabelled(labels).holding(regions.values | blanks)

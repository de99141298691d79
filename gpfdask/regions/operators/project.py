"""Dropping and computing attributes, values and coordinates."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.intervals.places import FURTHEST, REVERSE, Array
from gpfdask.regions.data.metadata import Metadata, Samples, answers_to
from gpfdask.regions.data.regions import STRANDS, Regions
from gpfdask.regions.data.schema import COORDINATES, Kind, kind_of, values_among
from gpfdask.regions.errors import QueryError
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator, PerSample
from gpfdask.regions.language.expressions import Value, as_value
from gpfdask.regions.language.on_metadata import values_of
from gpfdask.regions.language.on_regions import Evaluator, stored_kind

Values = dict[str, Value]


class ProjectMetadata(PerSample):
    """Keeps, drops and computes attributes. `kept` is None to keep all but the `removed`."""

    def __init__(
        self, source: Operator, kept: list[str] | None, removed: list[str], new: object
    ) -> None:
        super().__init__(source)
        self.kept, self.removed, self.new = kept, removed, _values(new)
        for name, value in self.new.items():
            if value.fields:
                raise QueryError(f"attribute {name!r} cannot be made of {value}; use extend")

    def metadata(self, run: Execution) -> Samples:
        return {number: self._projected(own) for number, own in run.metadata(self.source).items()}

    def _projected(self, metadata: Metadata) -> Metadata:
        old = {
            attribute: values
            for attribute, values in metadata.items()
            if (self.kept is None or _is_listed(attribute, self.kept))
            and not _is_listed(attribute, self.removed)
        }
        new = {name: found[:1] for name, one in self.new.items() if (found := values_of(one, old))}
        others = (key for key in old if not any(answers_to(key, name) for name in new))
        return {attribute: old[attribute] for attribute in others} | new


class ProjectRegions(PerSample):
    """Keeps, drops and computes fields. `kept` is None to keep all but the `removed`."""

    def __init__(
        self, source: Operator, kept: list[str] | None, removed: list[str], new: object
    ) -> None:
        for name in (*(kept or ()), *removed):
            kind_of(name, source.schema)
        values = _values(new)
        for name, value in values.items():
            value.check_against(source.schema)
            is_text = COORDINATES.get(name) is Kind.TEXT
            if name in COORDINATES and value.kind and value.is_text != is_text:
                raise QueryError(f"{name} is {'text' if is_text else 'a number'}, unlike {value}")
        self.moves = {name: value for name, value in values.items() if name in COORDINATES}
        self.new = {name: value for name, value in values.items() if name not in COORDINATES}
        names = values_among(source.schema if kept is None else kept)
        schema = {name: source.schema[name] for name in names if name not in removed}
        super().__init__(source, schema | {key: stored_kind(one) for key, one in self.new.items()})

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        return True

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        if not self.new and not self.moves:
            return self.source.pieces(run, samples, fields)
        new = {name: value for name, value in self.new.items() if name in fields}
        old, terms = [name for name in fields if name not in new], (new | self.moves).values()
        evaluator = Evaluator.of(terms, run.metadata(self))
        step = functools.partial(_projected, old, new, self.moves, evaluator)
        needed = values_among([*old, *(name for term in terms for name in term.fields)])
        return [piece.then(step) for piece in self.source.pieces(run, samples, needed)]


def _values(new: object) -> Values:
    new = {} if new is None else new
    if not isinstance(new, Mapping) or not all(isinstance(name, str) for name in new):
        raise QueryError(f"expected a dict of names with expressions, not {new!r}")
    return {name: as_value(value) for name, value in new.items()}


def _is_listed(attribute: str, names: Sequence[str]) -> bool:
    return any(answers_to(attribute, name) or attribute.startswith(f"{name}.") for name in names)


def _projected(
    old: list[str], new: Values, moves: Values, evaluator: Evaluator, regions: Regions
) -> Regions:
    """Compute the new fields, and move the regions. One whose ends are moved together goes."""
    values = regions.only(old).values | {
        key: evaluator.column(one, regions) for key, one in new.items()
    }
    if moves:
        return _moved(regions, moves, evaluator, values)
    return regions.holding(values)


def _moved(
    regions: Regions, moves: Values, evaluator: Evaluator, values: dict[str, pa.Array]
) -> Regions:
    left, right, strand = regions.left, regions.right, regions.strand
    names = evaluator.text(moves["chr"], regions) if "chr" in moves else regions.column("chr")
    for name, value in moves.items():
        if name == "strand":
            signs = pc.index_in(evaluator.text(value, regions), STRANDS).fill_null(1)
            strand = signs.to_numpy().astype(np.int8) - 1
        elif name != "chr":
            position, is_left = np.trunc(evaluator.number(value, regions)), _is_left(name, regions)
            left, right = np.where(is_left, position, left), np.where(is_left, right, position)
    left = np.maximum(left, 0)
    keeps_ends = moves.keys() <= {"chr", "strand"}
    rows = np.flatnonzero(
        ((left < right) | keeps_ends) & names.is_valid().to_numpy(zero_copy_only=False)
    )
    if (furthest := right[rows].max(initial=0)) > FURTHEST:
        raise InputError(f"a region would end at {furthest:,.0f}, beyond the limit of {FURTHEST:,}")
    left, right = left[rows].astype(np.int64), right[rows].astype(np.int64)
    moved = Regions.at(names.take(rows), left, right, strand[rows], regions.sample[rows])
    return moved.holding({name: column.take(rows) for name, column in values.items()})


def _is_left(coordinate: str, regions: Regions) -> Array | bool:
    if coordinate in ("left", "right"):
        return coordinate == "left"
    return (regions.strand == REVERSE) == (coordinate == "stop")

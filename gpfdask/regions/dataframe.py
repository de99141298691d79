"""A dataset in memory, as two pandas frames."""

import functools
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gpfdask.engine.display import FIRST_ROWS, first_rows
from gpfdask.errors import InputError
from gpfdask.intervals.places import Array
from gpfdask.regions.data.frames import cell_texts, metadata_of, regions_of
from gpfdask.regions.data.schema import ALIASES
from gpfdask.regions.errors import QueryError, names_in
from gpfdask.regions.operators.sources import InMemory
from gpfdask.regions.storage import gdm
from gpfdask.regions.storage.writing import sample_texts

Names = Sequence[str] | None


class Frames:
    """What a `GDataframe` does with pandas alone. That class adds the ways back to a query."""

    def __init__(self, regs: pd.DataFrame | None = None, meta: pd.DataFrame | None = None) -> None:
        if not all(isinstance(frame, pd.DataFrame | None) for frame in (regs, meta)):
            raise QueryError("regs and meta must be pandas DataFrames")
        self.regs = pd.DataFrame(columns=list(ALIASES)) if regs is None else regs
        if meta is None:
            samples = self.regs.index.unique()
            meta = pd.DataFrame({"file": [[str(sample)] for sample in samples]}, samples)
        self.meta = meta

    def project_meta(self, attributes: Sequence[str]) -> Self:
        """With these attributes as columns of the regions. Several values are joined by ", "."""
        names = _columns_of(self.meta, attributes, "attribute")
        texts = self.meta[names].map(lambda cell: ", ".join(cell_texts(cell)))
        rows = self.sample_rows()
        columns = {name: texts[name].to_numpy()[rows] for name in names}
        return type(self)(self.regs.assign(**columns), self.meta)

    def to_matrix(
        self,
        index_regs: Names = None,
        index_meta: Names = None,
        columns_regs: Names = None,
        columns_meta: Names = None,
        values_regs: Names = None,
        values_meta: Names = None,
        **kwargs: Any,
    ) -> pd.DataFrame:
        """A pivot table of fields and attributes. Further keywords go to pandas' `pivot_table`."""
        attributes = functools.partial(_columns_of, self.meta, what="attribute")
        fields = functools.partial(_columns_of, self.regs, what="field")
        index = attributes(index_meta) + fields(index_regs)
        columns = attributes(columns_meta) + fields(columns_regs)
        values = fields(values_regs) + attributes(values_meta)
        used = attributes(index_meta) + attributes(columns_meta) + attributes(values_meta)
        if both := set(used) & {*fields(index_regs), *fields(columns_regs), *fields(values_regs)}:
            raise QueryError(f"{min(both)!r} is both a field and an attribute here; rename one")
        regions = self.project_meta(list(dict.fromkeys(used))).regs
        return regions.pivot_table(values, index, columns, **kwargs)

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.regs.head(FIRST_ROWS)}"

    def _repr_html_(self) -> str:
        return first_rows(self._title(), self.regs) + first_rows("Metadata", self.meta)

    def _title(self) -> str:
        return f"GDataframe (regions: {len(self.regs):,}, samples: {len(self.meta):,})"

    def as_source(self) -> InMemory:
        return InMemory(*regions_of(self.regs, self.sample_rows()), metadata_of(self.meta))

    def sample_rows(self) -> Array:
        """For each region, the row of its metadata."""
        if not self.meta.index.is_unique:
            twice = self.meta.index[self.meta.index.duplicated()][0]
            raise InputError(f"the metadata has two rows for sample '{twice}'")
        rows = self.meta.index.get_indexer(self.regs.index)
        if (rows < 0).any():
            absent = self.regs.index[rows.argmin()]
            raise InputError(f"the metadata has no row for sample '{absent}'")
        return rows

    def _write(self, folder: Path, name: str) -> None:
        source, names = self.as_source(), list(map(str, self.meta.index))
        for sample, metadata in zip(names, source.samples.values(), strict=True):
            if not gdm.is_sample_name(sample) or (folder / sample).exists():
                raise InputError(f"sample {sample!r} cannot be the name of a file; rename it")
            (folder / sample).touch()
            (folder / f"{sample}{gdm.META}").write_bytes(gdm.metadata_text(metadata))
        for number, text in sample_texts(source.regions):
            (folder / names[number]).write_bytes(text)
        (folder / gdm.SCHEMA).write_bytes(gdm.schema_text(source.schema, name))


def label_in(frame: pd.DataFrame, label: Hashable, what: str) -> Hashable:
    if label not in frame.columns:
        raise QueryError(f"there is no {what} {label!r}; there are {', '.join(map(str, frame))}")
    return label


def _columns_of(frame: pd.DataFrame, names: Names, what: str) -> list[str]:
    return [str(label_in(frame, name, what)) for name in names_in(names, f"the {what}s")]

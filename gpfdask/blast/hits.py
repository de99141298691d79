"""The result of a search. Many rows stay on the workers until they are asked for."""

import functools
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Future

from gpfdask.blast import outfmt, part
from gpfdask.blast.database import Database
from gpfdask.blast.merge import Merged, Statistics
from gpfdask.blast.model import Forecast, Split
from gpfdask.blast.options import Options
from gpfdask.engine.display import FIRST_ROWS, first_rows
from gpfdask.engine.frames import as_dataframe
from gpfdask.engine.tasks import still_held, tasks
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, concatenate, staging


@dataclass(frozen=True, repr=False)
class Hits:
    """The rows of a search. If they are many, they stay on the workers."""

    options: Options
    batches: Mapping[range, Merged | Future]  # by the places of their queries
    split: Split
    statistics: Statistics  # summed over all tasks
    forecast: Forecast  # fitted to this search, and to earlier ones like it

    def __len__(self) -> int:
        return self.statistics.rows

    @property
    def database(self) -> Database:
        return self.forecast.database

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """The columns of -outfmt, or others: the standard ones, `score` and `query` are kept."""
        empty = self._empty(columns)
        tables = (_typed(empty.column_names, _fetched(one).rows) for one in self.batches.values())
        return pa.concat_tables([empty, *tables])

    def to_pandas(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        return self.to_arrow(columns).to_pandas()

    def to_dask(self, columns: Sequence[str] | None = None) -> dd.DataFrame:
        """With a partition for each batch of queries."""
        empty = self._empty(columns)
        rows = tasks("rows", operator.attrgetter("rows"), self.batches.values())
        tables = tasks("typed", functools.partial(_typed, empty.column_names), rows or [empty])
        return as_dataframe(tables, empty.schema)

    def best_subjects(self) -> pd.DataFrame:
        """How many queries have each subject as their best hit, and how many have none."""
        names = [name for name in ("saccver", "stitle") if name in self.options.output.fetched]
        best = self.to_pandas(["query", "pident", *names]).drop_duplicates("query")
        subjects = best.groupby(names).pident.agg(queries="size", median_pident="median")
        subjects = subjects.sort_values("queries", ascending=False, kind="stable").reset_index()
        if missed := self.statistics.queries - len(best):
            rest = pd.DataFrame({"saccver": ["(no hit)"], "queries": [missed]})
            subjects = pd.concat([subjects, rest], ignore_index=True)
        return subjects.assign(share=subjects["queries"] / self.statistics.queries)

    def text(self) -> Iterator[bytes]:
        """What BLAST+ would print, batch by batch."""
        output, database = self.options.output, self.database.name
        for queries, batch in self.batches.items():
            merged = _fetched(batch)
            lines = _lines(merged.rows, output)
            if output.has_comments:
                lines = list(_commented(lines, merged, queries, output, database))
            yield "\n".join([*lines, ""]).encode(errors="surrogateescape")
        if output.has_comments and self.batches:
            yield f"# BLAST processed {self.statistics.queries} queries\n".encode()

    def write(self, path: PathLike) -> None:
        path = Path(path).expanduser().absolute()
        with staging(path.parent) as hidden:
            concatenate(hidden / path.name, self.text())

    def _empty(self, columns: Sequence[str] | None) -> pa.Table:
        schema, columns = part.schema(self.options.output), columns or self.options.output.columns
        if absent := [name for name in columns if name not in schema.names]:
            raise InputError(f"the hits have no column '{absent[0]}'; name it in outfmt")
        return _typed(columns, schema.empty_table())

    def __repr__(self) -> str:
        return f"<Hits of {self.options.program}: {len(self):,} rows, {self.split}>"

    def _repr_html_(self) -> str:
        title = f"{len(self):,} hits of {self.options.program}"
        return first_rows(title, self._head().to_pandas())

    def _head(self) -> pa.Table:
        """The first rows, from as few batches as hold them."""
        head = self._empty(None)
        for batch in self.batches.values():
            if len(head) < min(FIRST_ROWS, len(self)):
                rows = _fetched(batch).rows.slice(0, FIRST_ROWS)
                head = pa.concat_tables([head, _typed(head.column_names, rows)])
        return head


def _fetched(batch: Merged | Future) -> Merged:
    return still_held(batch).result() if isinstance(batch, Future) else batch


def _typed(columns: Sequence[str], rows: pa.Table) -> pa.Table:
    return pa.table({name: _values(name, rows[name]) for name in columns})


def _values(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != part.TEXT:
        return column
    text = column.cast(pa.large_string())
    if name in outfmt.TEXTS:
        return text
    known = pc.if_else(pc.equal(text, "N/A"), None, pc.utf8_trim_whitespace(text))
    return known.cast(pa.float64() if name in outfmt.PRINTED_FLOATS else pa.int64())


def _lines(rows: pa.Table, output: outfmt.OutputFormat) -> list[str]:
    cells = (rows[name].cast(pa.large_string()) for name in output.columns)
    between = pa.scalar(output.delimiter, pa.large_string())
    return pc.binary_join_element_wise(*cells, between).to_pylist()


def _commented(
    lines: list[str], merged: Merged, queries: range, output: outfmt.OutputFormat, database: str
) -> Iterator[str]:
    program, titles, labels = merged.comments
    edges = merged.rows["query"].to_numpy().searchsorted(np.arange(queries.start, queries.stop + 1))
    for title, (first, last) in zip(titles, itertools.pairwise(edges), strict=True):
        yield from (program, part.QUERY + title, f"# Database: {database}")
        if first < last:
            yield part.FIELDS + ", ".join(labels[name] for name in output.columns)
        yield f"# {last - first} hits found"
        yield from lines[first:last]

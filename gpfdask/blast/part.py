"""One run of BLAST+: a batch of queries against some subjects, with its hits in Arrow."""

import re
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.blast import archive, outfmt, programs
from gpfdask.blast.batches import Batch
from gpfdask.blast.database import ALIAS, Database
from gpfdask.blast.options import Options
from gpfdask.errors import GpfdaskError
from gpfdask.reads.ragged import Array

TEXT = pa.dictionary(pa.int32(), pa.large_string())  # a name is sent once, however often it is hit
QUERY, FIELDS = "# Query: ", "# Fields: "
NOISE = re.compile("Examining 5 or more matches|Sequence contains no data")


class Comments(NamedTuple):
    """What -outfmt 7 says beside the rows."""

    program: str  # the first line for each query
    titles: list[str]
    labels: dict[str, str]  # of the columns; BLAST+ tells them only with a hit


class Summary(NamedTuple):
    """All that the merge needs to know of a part, before it draws any rows."""

    subjects: pa.Table  # in BLAST+'s order: query, evalue, score, oid, sseqid, rows
    warnings: list[str]
    seconds: float


class Found(NamedTuple):
    rows: pa.Table
    comments: Comments
    summary: Summary


SUMMARY = Found._fields.index("summary")


def schema(output: outfmt.OutputFormat) -> pa.Schema:
    """The columns of the hits. `query` is the query's place in the input, as names may repeat."""
    types = {name: pa.int32() if name in outfmt.INTEGERS else TEXT for name in output.fetched}
    return pa.schema({"query": pa.int64()} | types)


def search(
    options: Options, database: Database, subjects: range | Collection[int], batch: Batch
) -> Found:
    """Run BLAST+ on a batch and some subjects. Its archive gives the rows' exact E-values."""
    start = time.perf_counter()
    with programs.workplace() as folder:
        database.write_alias(folder, subjects)
        (folder / "queries").write_bytes(batch.fasta)
        command = [options.program, "-db", ALIAS, "-query", "queries", "-outfmt", "11"]
        warnings = programs.run([*command, *options.words], folder / "hits", database.search_path)
        warnings += programs.run(_formatter(options), folder / "table", database.search_path)
        rows, comments = _read_table(folder / "table", options.output, batch.queries)
        evalues, oids = archive.evalues_and_oids(folder / "hits")
    if (len(comments.titles), len(rows)) != (len(batch.queries), len(evalues)):
        raise GpfdaskError(
            f"{options.program} wrote {len(evalues):,} rows for {len(batch.queries):,} queries, but"
            f" blast_formatter {len(rows):,} for {len(comments.titles):,}."
            " Are both of one version of BLAST+? gpfdask is tested with 2.12"
        )
    warnings = [unquote(warning) for warning in warnings if not NOISE.search(warning)]
    summary = Summary(_subjects(rows, evalues, oids), warnings, time.perf_counter() - start)
    return Found(rows, comments, summary)


def _formatter(options: Options) -> list[str]:
    columns = " ".join(options.output.fetched)
    command = ["blast_formatter", "-archive", "hits", "-outfmt", f"7 {columns}"]
    return [*command, "-max_target_seqs", str(options.targets)]


def _read_table(
    path: Path, output: outfmt.OutputFormat, queries: range
) -> tuple[pa.Table, Comments]:
    text = pa.array([path.read_bytes().decode(errors="replace").rstrip("\n")], pa.large_string())
    lines = pc.split_pattern(text, "\n").flatten()
    is_row, is_title = pc.invert(pc.starts_with(lines, "#")), pc.starts_with(lines, QUERY)
    places = pa.array(queries.start - 1 + np.cumsum(is_title)).filter(is_row)
    cells = pc.split_pattern(lines.filter(is_row), "\t")
    columns = [_column(name, pc.list_element(cells, at)) for at, name in enumerate(output.fetched)]

    titles = [unquote(line.removeprefix(QUERY)) for line in lines.filter(is_title).to_pylist()]
    fields = "".join(lines.filter(pc.starts_with(lines, FIELDS))[:1].to_pylist())
    labels = zip(output.fetched, fields.removeprefix(FIELDS).split(", "), strict=False)
    comments = Comments(lines[0].as_py(), titles, dict(labels) if fields else {})
    return pa.table([places, *columns], schema=schema(output)), comments


def _column(name: str, cells: pa.Array) -> pa.Array:
    if name in outfmt.INTEGERS:
        return cells.cast(pa.int32())
    coded = cells.dictionary_encode()
    if name in outfmt.QUERY_NAMES:
        names = pa.array(map(unquote, coded.dictionary.to_pylist()), pa.large_string())
        return pa.DictionaryArray.from_arrays(coded.indices, names)
    return coded


def _subjects(rows: pa.Table, evalues: Array, oids: Array) -> pa.Table:
    """One row for each run of rows with the same query and subject."""
    names = rows["sseqid"].combine_chunks()
    keys = np.stack([rows["query"].to_numpy(), oids, names.indices.to_numpy()])
    firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    return pa.table(
        {
            "query": keys[0, firsts],
            "evalue": np.minimum.reduceat(evalues, firsts),
            "score": np.maximum.reduceat(rows["score"].to_numpy(), firsts),
            "oid": oids[firsts],
            "sseqid": names.take(firsts),
            "rows": np.diff(firsts, append=len(rows)),
        }
    )

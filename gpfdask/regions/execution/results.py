"""Where a query's regions go in the end: into frames on the client, or into a GDM folder."""

import functools
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from gpfdask.regions.data.frames import metadata_frame, regions_frame, to_table
from gpfdask.regions.data.metadata import Samples
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Schema
from gpfdask.regions.execution.plan import Execution, Operator
from gpfdask.regions.storage import gdm
from gpfdask.regions.storage.writing import sample_texts
from gpfdask.storage.files import append_piece, writing_in
from gpfdask.storage.stores import new_folder
from gpfdask.storage.urls import name_of

Tables = defaultdict[int, list[pa.Table]]


class Outcome(NamedTuple):
    samples: Samples
    tables: Tables

    def frames(self, node: Operator) -> tuple[pd.DataFrame, pd.DataFrame]:
        regions = regions_frame([self.tables[sample] for sample in self.samples], node.schema)
        return regions, metadata_frame(list(self.samples.values()))


class _Request(NamedTuple):
    schema: Schema
    wants_tables: bool
    wants_text: bool = False
    scratch: Path | None = None  # where to put the text, if the workers see the client's folder


class _Loaded(NamedTuple):
    """Only the client cuts it, since Arrow would pickle the whole table with each slice."""

    table: pa.Table
    runs: list[tuple[int, slice]]  # of each sample's rows

    @staticmethod
    def of(block: Regions, schema: Schema) -> "_Loaded":
        block = block.by_sample()
        return _Loaded(to_table(block, schema), list(block.sample_runs()))

    def add_to(self, tables: Tables) -> None:
        for sample, rows in self.runs:
            tables[sample].append(self.table[rows])


class _Delivery(NamedTuple):
    counts: Counter[int]
    loaded: list[_Loaded]
    files: dict[int, Path]
    texts: defaultdict[int, bytearray]  # in their place, from workers that cannot see the folder


def load(run: Execution, node: Operator) -> Outcome:
    return _gather(run, node, _Request(node.schema, wants_tables=True))


def load_first(run: Execution, node: Operator, count: int) -> Outcome:
    """That many regions, and the samples that they are of."""
    metadata, tables = run.metadata(node), Tables(list)
    pieces = node.pieces(run, list(metadata), list(node.schema)) if metadata and count else []
    for blocks in run.results(pieces, functools.partial(_first, count)):
        for block in _first(count, iter(blocks)):
            _Loaded.of(block, node.schema).add_to(tables)
            count -= len(block)
        if not count:
            break
    return Outcome({sample: own for sample, own in metadata.items() if sample in tables}, tables)


def save(run: Execution, node: Operator, address: str, wants_tables: bool) -> Outcome:
    """Write a new GDM folder."""
    with new_folder(address) as hidden:
        folder, scratch = hidden / gdm.FILES, hidden / "parts"
        folder.mkdir()
        scratch.mkdir()
        (folder / gdm.SCHEMA).write_bytes(gdm.schema_text(node.schema, name_of(address)))
        is_shared = run.workers.see(str(folder / gdm.SCHEMA))
        request = _Request(node.schema, wants_tables, True, scratch if is_shared else None)
        outcome = _gather(run, node, request, scratch)
        for number, (sample, metadata) in enumerate(outcome.samples.items()):
            path = folder / gdm.sample_name(number)
            Path(f"{path}{gdm.META}").write_bytes(gdm.metadata_text(metadata))
            if (scratch / str(sample)).exists():
                (scratch / str(sample)).rename(path)
        shutil.rmtree(scratch)
    return outcome


def _gather(run: Execution, node: Operator, request: _Request, scratch: Path = Path()) -> Outcome:
    candidates = list(run.metadata(node))
    pieces = node.pieces(run, candidates, list(node.schema)) if candidates else []
    counts, tables = Counter[int](), Tables(list)
    for delivery in run.results(pieces, functools.partial(_deliver, request)):
        counts.update(delivery.counts)
        for loaded in delivery.loaded:
            loaded.add_to(tables)
        for sample, text in (delivery.files | delivery.texts).items():
            _append(text, scratch / str(sample))
    run.record_counts(node, candidates, [counts])
    return Outcome(run.samples(node), tables)


def _deliver(request: _Request, blocks: Iterator[Regions]) -> _Delivery:
    """Each try at a piece has a folder of its own, so that one which runs twice does no harm."""
    delivery = _Delivery(Counter(), [], {}, defaultdict(bytearray))
    own = request.scratch and Path(tempfile.mkdtemp(prefix="piece-", dir=request.scratch))
    for block in blocks:
        block = block.only(request.schema).by_sample()
        delivery.counts.update({one: rows.stop - rows.start for one, rows in block.sample_runs()})
        if request.wants_tables:
            delivery.loaded.append(_Loaded.of(block, request.schema))
        for sample, text in sample_texts(block) if request.wants_text else ():
            if own:
                path = delivery.files[sample] = own / str(sample)
                with writing_in(own), path.open("ab") as file:
                    file.write(text)
            else:
                delivery.texts[sample] += text
    return delivery


def _append(text: Path | bytearray, path: Path) -> None:
    if isinstance(text, Path) and not path.exists():
        text.rename(path)
        return
    with path.open("ab") as whole:
        append_piece(whole, text)


def _first(count: int, blocks: Iterator[Regions]) -> list[Regions]:
    found = []
    while count and (block := next(blocks, None)):
        found.append(block[:count])
        count -= len(found[-1])
    return found

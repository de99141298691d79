"""BLAST for a sample's reads: what are those that did not align?"""

import functools
import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from gpfdask.blast import BlastProcess, Database, Hits, Record
from gpfdask.bundles.loader import FileLoader
from gpfdask.bundles.resources import SAMBundle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import opaque, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.reads import flags
from gpfdask.reads.blocks import unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import hash_rows
from gpfdask.storage.files import PathLike, Paths
from gpfdask.workflows.urls import accepting_urls

MOST_READS = 10_000
MATES = {flags.FIRST: b"/1", flags.SECOND: b"/2"}
READ_SEARCH: dict[str, Any] = {
    "outfmt": "6 std stitle",
    "evalue": 1e-5,
    "max_target_seqs": 5,
    "max_hsps": 1,
}


class UnmappedReadsProcess(Process):
    """Fills its output with up to `most` unmapped reads, as queries for a `BlastProcess`.

    They are chosen by the hashes of their names, and so are the same in every run.
    """

    def __init__(
        self,
        name: str,
        reads: SAMBundle,
        output: Resource[Sequence[Record]] | None = None,
        *,
        most: int = MOST_READS,
    ) -> None:
        if most < 1:
            raise InputError(f"'{name}' must take at least one read, not {most}")
        super().__init__(name, [reads], [output or Resource(name)])
        self.reads, self.most = reads, most

    def run(self, run: Run) -> None:
        reads = self.reads.loaded(run)
        draws = tasks("unmapped", _draw, reads.chunks, shared(reads.packing), shared(self.most))
        joined = total([*draws, opaque(_Draw(0, []))], functools.partial(_join, self.most))
        (draw,) = run.gather(f"{self.name}: find unmapped reads", [joined])
        if draw.unmapped > self.most:
            run.note(f"{self.most:,} of the {draw.unmapped:,} unmapped reads stand for all of them")
        run.record.counts[self.name].update(unmapped=draw.unmapped, taken=len(draw.reads))
        self.output.define([record for _, record in draw.reads])


@accepting_urls
def identify_unmapped(
    reads: Paths,
    db: PathLike | Database,
    *,
    program: str = "blastn",
    reference: PathLike | None = None,
    most: int = MOST_READS,
    **settings: Any,
) -> Pipeline:
    """A pipeline whose `"origins"` count the unmapped reads by their best hit in `"hits"`.

    Only CRAM needs the reference. Further keywords are those of `BlastProcess`.
    """
    pipeline = Pipeline("identify unmapped reads")
    add, loaded = pipeline.add_process, FileLoader.load_sam(reads, reference)
    unmapped = add(UnmappedReadsProcess("unmapped", SAMBundle.defined("reads", loaded), most=most))
    search = add(BlastProcess("hits", program, unmapped.output, db, **READ_SEARCH | settings))
    add(_OriginsProcess("origins", [search.output.keep()], [Resource("origins")]))
    return pipeline


class _OriginsProcess(Process):
    def run(self, run: Run) -> None:
        hits: Hits = self.inputs[0].value
        self.output.define(hits.best_subjects())


class _Draw(NamedTuple):
    unmapped: int
    reads: list[tuple[int, Record]]  # those with the least hashes, in their order


def _draw(chunk: pa.Table, packing: Packing, most: int) -> _Draw:
    reads = unpack(chunk, packing, ("name", "seq"))
    reads = reads.take(reads.flag & (flags.UNMAPPED | flags.NOT_PRIMARY) == flags.UNMAPPED)
    hashes = hash_rows(reads.name)
    least = pd.Series(hashes).nsmallest(most, keep="all").index.to_numpy()
    chosen = reads.take(least)
    names, bases = chosen.name.to_binary().to_pylist(), chosen.seq.to_binary().to_pylist()
    mates = [MATES.get(bits, b"") for bits in chosen.flag & (flags.FIRST | flags.SECOND)]
    records = map(Record, map(bytes.__add__, names, mates), bases)
    return _Draw(reads.size, sorted(zip(hashes[least].tolist(), records, strict=True))[:most])


def _join(most: int, first: _Draw, second: _Draw) -> _Draw:
    reads = list(heapq.merge(first.reads, second.reads))
    return _Draw(first.unmapped + second.unmapped, reads[:most])

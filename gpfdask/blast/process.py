"""A search as a step of a pipeline, and on its own."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from distributed import Client

from gpfdask.blast import fasta, programs
from gpfdask.blast.batches import Batch
from gpfdask.blast.database import Database
from gpfdask.blast.fasta import Record
from gpfdask.blast.flags import ALPHABET_NAMES
from gpfdask.blast.hits import Hits
from gpfdask.blast.merge import Statistics
from gpfdask.blast.model import Split
from gpfdask.blast.options import Options
from gpfdask.blast.planning import Planner, assign_workers, search_graph
from gpfdask.engine.pipeline import run_alone
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, concatenate, existing

MOST_PARTS = 10_000
MOST_WARNINGS = 20
MOST_FETCHED = 64_000_000  # bytes of hits that come to the client, and so outlive the cluster

Queries: TypeAlias = PathLike | Mapping[str, str] | pd.Series


class BlastProcess(Process):
    """Fills its output with `Hits`, and writes them to `out` if that is given.

    `query` is a FASTA file, a pasted sequence or FASTA, sequences by name in a dict or a Series, or
    a resource of `Record`s. `db` is a BLAST database or a FASTA file. Further keywords are the
    flags of BLAST+, such as `evalue=1e-5`.
    """

    def __init__(
        self,
        name: str,
        program: str,
        query: Queries | Resource[Sequence[Record]],
        db: PathLike | Database,
        output: Resource[Hits] | None = None,
        *,
        outfmt: int | str = 6,
        out: PathLike | None = None,
        parts: int | None = None,
        groups: int | None = None,
        **flags: object,
    ) -> None:
        self.options = Options.of(program, outfmt, flags)
        for what, count in (("parts", parts), ("groups", groups)):
            if count is not None and not 1 <= count <= MOST_PARTS:
                raise InputError(f"{count} {what}: give a number from 1 to {MOST_PARTS:,}")
        if isinstance(query, str | os.PathLike) and not fasta.is_pasted(query):
            query = existing(query)
        self.query = query
        self.db, self.out, self.parts, self.groups = db, out, parts, groups
        inputs = [query] if isinstance(query, Resource) else []
        super().__init__(name, inputs, [output or Resource(name)])

    def prepare(self, run: Run) -> None:
        programs.require(self.options.program)
        if isinstance(self.query, Path):
            run.protect(self.query)
        self.staged = run.staged(Path(self.out)) if self.out else None
        if not self.inputs:
            self._records(run)
        self.database = self._open_database(run)
        for path in self.database.files if self.out else ():
            run.protect(path)

    def run(self, run: Run) -> None:
        records = self._records(run)
        run.forget((self, "records"))
        planner = Planner(self.options, self.database, records)
        split = planner.split(run, self.parts, self.groups)
        parts = self.database.parts(split.parts)
        cuts = planner.rounds.batches(split.groups)
        batches = [Batch.of(records, queries, self.options.kind) for queries in cuts]
        split = Split(len(parts), max(min(split.groups, len(batches)), 1))

        run.wait_for_a_worker()
        workers = assign_workers(run.client, split)
        work = search_graph(self.options, self.database, list(parts), batches, workers)
        timed, merged, reported = run.compute(f"{self.name}: search", *work)
        seconds, reports = run.client.gather([timed, reported])

        planner.learn(batches, parts.values(), seconds, [report.seconds for report in reports])
        _note_warnings([text for report in reports for text in report.warnings], run)
        statistics = Statistics.total(report.statistics for report in reports)
        run.record.counts[self.name].update(statistics._asdict())
        if sum(run.client.nbytes([one.key for one in merged]).values()) <= MOST_FETCHED:
            merged = run.client.gather(merged)
        rows = dict(zip(cuts, merged, strict=True))
        hits = Hits(self.options, rows, split, statistics, planner.forecast)
        if self.staged:
            concatenate(self.staged, hits.text())
        self.output.define(hits)

    def _open_database(self, run: Run) -> Database:
        alphabet = self.options.kind.database
        if not isinstance(self.db, Database):
            with run.step(f"{self.name}: open the database"):
                return Database.open(self.db, alphabet)
        if self.db.alphabet != alphabet:
            need = ALPHABET_NAMES[alphabet]
            raise InputError(f"{self.db.name}: {self.options.program} needs a {need} database")
        return self.db

    def _records(self, run: Run) -> list[Record]:
        return run.once((self, "records"), lambda: _read(self.query, self.options, run))


def search(
    program: str,
    query: Queries,
    db: PathLike | Database,
    *,
    client: Client | None = None,
    scratch: PathLike | None = None,
    **settings: Any,
) -> Hits:
    """Search now. Further keywords are those of `BlastProcess`, and the flags of BLAST+."""
    process = BlastProcess(program, program, query, db, **settings)
    run_alone(process, client, scratch)
    return process.output.value


def _read(query: Queries | Resource, options: Options, run: Run) -> list[Record]:
    origin: object
    if isinstance(query, Resource):
        origin, given = f"'{query.name}'", query.value
    elif isinstance(query, Mapping | pd.Series):
        origin, given = "the queries", fasta.from_pairs(query.items())
    elif isinstance(query, str):
        origin, given = "the query", fasta.parse(query.encode().splitlines(), "the query")
    else:
        origin, given = query, fasta.read(existing(query))
    records = [one.without_gaps() for one in fasta.checked(given, options.kind.query, origin)]
    _refuse_short(records, options.query_start, origin)
    if not records:
        run.note(f"{origin}: there is no query, and so no hit")
    if empty := [record.name for record in records if not record.letters]:
        run.note(
            f"{origin}: queries without letters have no hit: '{empty[0]}' ({len(empty)} in all)"
        )
    return records


def _refuse_short(records: Sequence[Record], start: int, origin: object) -> None:
    """Refuse a query that ends before -query_loc starts, which BLAST+ would skip silently."""
    for number, record in enumerate(records, 1):
        if start > max(record.length, 1):
            raise InputError(
                f"{origin}, sequence {number} ('{record.name}'): -query_loc starts at {start},"
                f" but it has only {record.length} letters"
            )


def _note_warnings(warnings: list[str], run: Run) -> None:
    distinct = list(dict.fromkeys(warnings))
    for warning in distinct[:MOST_WARNINGS]:
        run.note(warning)
    if rest := distinct[MOST_WARNINGS:]:
        run.note(f"BLAST+ gave {len(rest):,} more warnings")

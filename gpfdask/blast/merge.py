"""Puts the hits of the parts in the order of a search of the whole database.

The parts first send a summary of each subject. `choose` ranks those, and only the rows of the
subjects that it takes are drawn from the parts.
"""

import heapq
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.blast import part
from gpfdask.blast.archive import NO_OID
from gpfdask.blast.batches import Batch
from gpfdask.blast.database import Database
from gpfdask.blast.options import Options
from gpfdask.blast.part import Comments, Found, Summary
from gpfdask.reads.ragged import Array

ZERO_EVALUE = 1e-180  # BLAST+ takes all below it for equal
# With composition statistics, BLAST+ stops aligning once it has its targets below the upper
# E-value, and so misses a subject that the adjustment would have lifted among them.
EARLY_STOP = (1e-10, 0.002)


class Subject(NamedTuple):
    """A subject's key, which sorts as BLAST+ ranks. Ties go to the later OID, and so part."""

    evalue: float
    minus_score: int
    minus_part: int
    place: int  # in the summary of its part


class Choice(NamedTuple):
    parts: Array  # the part of each subject to draw, in their final order
    places: Array  # and its place in the part's summary
    crowded: list[int]  # the queries that need the second pass
    candidates: pa.Table  # for it: oid, sseqid
    seconds: float


class Drawn(NamedTuple):
    rows: pa.Table
    ranks: Array  # of the subject of each row
    comments: Comments


class Merged(NamedTuple):
    rows: pa.Table
    comments: Comments


class Statistics(NamedTuple):
    queries: int = 0
    query_letters: int = 0
    searches: int = 0  # of a batch in a part
    search_seconds: float = 0.0
    subjects_found: int = 0  # by the parts, for each query
    rows_found: int = 0
    rows_drawn: int = 0  # from the parts, by the merge
    second_pass_queries: int = 0
    rows: int = 0

    @staticmethod
    def total(each: Iterable["Statistics"]) -> "Statistics":
        return Statistics._make(map(sum, zip(Statistics(), *each, strict=True)))


class Report(NamedTuple):
    """What the client learns of a batch."""

    statistics: Statistics
    warnings: list[str]
    seconds: float  # of the merge


def choose(options: Options, summaries: Sequence[Summary]) -> Choice:
    start = time.perf_counter()
    tables = [summary.subjects for summary in summaries]
    streams = [_Stream(table, number) for number, table in enumerate(tables)]
    most_candidates = options.for_a_part().targets
    taken, candidates, crowded = list[Subject](), list[Subject](), []
    for query in sorted(set().union(*(stream.places for stream in streams))):
        # The heap asks a part for its next subject only when it has taken the one before.
        ranked = heapq.merge(*(stream.best_first(query) for stream in streams))
        best = list(itertools.islice(ranked, options.targets + 1))
        found = sum(len(stream.places.get(query, ())) for stream in streams)
        if len(streams) > 1 and _needs_second_pass(options, best, found):
            crowded.append(query)
            candidates += itertools.islice(itertools.chain(best, ranked), most_candidates)
        else:
            taken += best[: options.targets]
    parts, places = _where(candidates)
    by_part = [table.take(places[parts == number]) for number, table in enumerate(tables)]
    identities = pa.concat_tables(by_part).select(["oid", "sseqid"])
    return Choice(*_where(taken), crowded, identities, time.perf_counter() - start)


def draw(found: Found, choice: Choice, number: int) -> Drawn:
    """The rows that are wanted of a part. This runs where they lie."""
    counts = found.summary.subjects["rows"].to_numpy()
    ranks = np.full(len(counts), -1)
    ranks[choice.places[choice.parts == number]] = np.flatnonzero(choice.parts == number)
    ranks = np.repeat(ranks, counts)
    comments = found.comments._replace(titles=[]) if number else found.comments  # all have the same
    return Drawn(_compact(found.rows.filter(ranks >= 0)), ranks[ranks >= 0], comments)


def assemble(
    options: Options,
    database: Database,
    batch: Batch,
    summaries: Sequence[Summary],
    choice: Choice,
    drawn: Sequence[Drawn],
) -> tuple[Merged, Report]:
    start = time.perf_counter()
    order = np.concatenate([one.ranks for one in drawn]).argsort(kind="stable")
    rows = pa.concat_tables(one.rows for one in drawn).take(order)
    if choice.crowded:
        rows = pa.concat_tables([rows, _second_pass(options, database, batch, choice)])
        rows = rows.sort_by("query")
    statistics = Statistics(
        queries=len(batch.queries),
        query_letters=batch.letters,
        searches=len(summaries),
        search_seconds=sum(summary.seconds for summary in summaries),
        subjects_found=sum(len(summary.subjects) for summary in summaries),
        rows_found=sum(int(summary.subjects["rows"].to_numpy().sum()) for summary in summaries),
        rows_drawn=len(order),
        second_pass_queries=len(choice.crowded),
        rows=len(rows),
    )
    warnings = list(dict.fromkeys(text for summary in summaries for text in summary.warnings))
    report = Report(statistics, warnings, choice.seconds + time.perf_counter() - start)
    labels = max((one.comments.labels for one in drawn), key=len)
    return Merged(_compact(rows), drawn[0].comments._replace(labels=labels)), report


class _Stream:
    """The subjects of one part, by query."""

    def __init__(self, subjects: pa.Table, number: int) -> None:
        evalues = subjects["evalue"].to_numpy()
        self.evalues = np.where(evalues < ZERO_EVALUE, 0.0, evalues)
        self.scores, self.number = subjects["score"].to_numpy(), number
        queries, firsts = np.unique(subjects["query"].to_numpy(), return_index=True)
        runs = itertools.starmap(range, itertools.pairwise([*firsts.tolist(), len(subjects)]))
        self.places = dict(zip(queries.tolist(), runs, strict=True))

    def best_first(self, query: int) -> Iterator[Subject]:
        for place in self.places.get(query, ()):
            yield Subject(self.evalues.item(place), -self.scores.item(place), -self.number, place)


def _needs_second_pass(options: Options, best: Sequence[Subject], found: int) -> bool:
    """Whether a search of the whole would have dropped a subject before it knew its true score."""
    if options.late_filters or found > options.shortlist:
        return True
    is_cut = options.adjusts_for_composition and found > options.targets
    return is_cut and EARLY_STOP[0] < best[-1].evalue <= EARLY_STOP[1]


def _second_pass(options: Options, database: Database, batch: Batch, choice: Choice) -> pa.Table:
    """Let BLAST+ make its own cut, among the best subjects of all parts.

    It gets the whole batch, since the other queries can bear on the result.
    """
    oids = choice.candidates["oid"].to_numpy()
    subjects = set(oids[oids != NO_OID].tolist())
    if seqids := set(choice.candidates["sseqid"].filter(oids == NO_OID).to_pylist()):
        subjects |= database.find(seqids)
    rows = part.search(options, database, subjects, batch).rows
    return rows.filter(np.isin(rows["query"].to_numpy(), choice.crowded))


def _where(subjects: Sequence[Subject]) -> tuple[Array, Array]:
    parts = np.array([-subject.minus_part for subject in subjects], np.int32)
    return parts, np.array([subject.place for subject in subjects], np.int32)


def _compact(rows: pa.Table) -> pa.Table:
    """Drop the texts that no row uses any more."""
    columns = [
        pc.dictionary_encode(one.cast(pa.large_string())) if one.type == part.TEXT else one
        for one in rows.columns
    ]
    return pa.table(columns, schema=rows.schema).combine_chunks()

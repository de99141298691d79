"""A query is a graph of operators, and an `Execution` is one run of it.

An operator gives its samples' metadata first, and then only the regions that it is asked for.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from gpfdask.engine.tasks import Rows, tasks, tasks_of_rows
from gpfdask.regions.data.metadata import Samples
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Schema
from gpfdask.regions.execution.pieces import Held, Kept, Piece, Summary, as_blocks, count_regions
from gpfdask.regions.execution.workers import Workers

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

SMALLEST_PARTITION, LARGEST_PARTITION = 50_000, 1_000_000  # regions
BYTES_FOR_A_REGION = 200  # with its values, and the copies that a task makes
MARKS = 250  # in a full partition, to place the cuts by
TASKS_FOR_A_THREAD = 3


class Operator:
    def __init__(self, schema: Schema, *inputs: "Operator") -> None:
        self.schema = schema
        # Data that is on a cluster already decides where the query runs.
        self.clients: set[Client] = {client for node in inputs for client in node.clients}

    def metadata(self, run: "Execution") -> Samples:
        """Of its samples, and of those that will turn out to be `dropped`."""
        raise NotImplementedError

    def pieces(self, run: "Execution", samples: list[int], fields: list[str]) -> list[Piece]:
        """The regions of just these samples, with at least these values."""
        raise NotImplementedError

    def dropped(self, run: "Execution", samples: list[int]) -> set[int]:
        """Which of these a selection of regions has removed, by leaving them none.

        It is asked as late as can be, and only of samples that are not known to have regions.
        """
        return set()


class PerSample(Operator):
    """Keeps its source's samples and their numbers. As it stands, it changes nothing."""

    def __init__(self, source: Operator, schema: Schema | None = None, *others: Operator) -> None:
        super().__init__(source.schema if schema is None else schema, source, *others)
        self.source = source

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        """Whether samples may as well be selected by these attributes before it."""
        return False

    def metadata(self, run: "Execution") -> Samples:
        return run.metadata(self.source)

    def pieces(self, run: "Execution", samples: list[int], fields: list[str]) -> list[Piece]:
        return self.source.pieces(run, samples, fields)

    def dropped(self, run: "Execution", samples: list[int]) -> set[int]:
        return run.dropped(self.source, samples)


class Execution:
    """One run of a query: its workers, and what it has worked out so far."""

    def __init__(self, workers: Workers, partition_size: int | None) -> None:
        self.workers = workers
        affordable = int(workers.task_memory) // BYTES_FOR_A_REGION
        self._partition_size = partition_size or min(affordable, LARGEST_PARTITION)
        self._memo: dict[Hashable, Any] = {}
        self._counts = defaultdict[Operator, dict[int, int]](dict)
        self._kept = defaultdict[Operator, list[Kept]](list)

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def fair_share(self, total: int, scale: int = 1) -> int:
        """A task's part of so many regions, or of a measure that has `scale` for each region."""
        even = -(-total // (TASKS_FOR_A_THREAD * self.workers.threads))
        return min(max(even, SMALLEST_PARTITION * scale), self._partition_size * scale)

    def is_at_hand(self, kept: Kept) -> bool:
        """Whether any task can use all of it, with nothing to fetch from a worker or a disk."""
        size = sum(summary.size for _, summary in kept.pieces)
        return size < self.workers.shared_memory / 2

    def metadata(self, node: Operator) -> Samples:
        return self.once(node, lambda: node.metadata(self))

    def samples(self, node: Operator) -> Samples:
        """Without those that are dropped, which may take a pass over the regions to tell."""
        candidates = self.metadata(node)
        dropped = self.dropped(node, list(candidates))
        return {number: own for number, own in candidates.items() if number not in dropped}

    def dropped(self, node: Operator, samples: Iterable[int]) -> set[int]:
        doubtful = [sample for sample in samples if not self._counts[node].get(sample)]
        return node.dropped(self, doubtful) if doubtful else set()

    def counts(self, node: Operator, samples: list[int]) -> dict[int, int]:
        """Of each sample's regions."""
        if unknown := [sample for sample in samples if sample not in self._counts[node]]:
            counted = self.results(node.pieces(self, unknown, []), count_regions)
            self.record_counts(node, unknown, counted)
        return {sample: self._counts[node][sample] for sample in samples}

    def record_counts(
        self, node: Operator, samples: list[int], parts: Iterable[Counter[int]]
    ) -> None:
        total = Counter[int]()
        for counts in parts:
            total.update(counts)
        self._counts[node].update({sample: total[sample] for sample in samples})

    def keep(self, node: Operator, samples: list[int], fields: list[str]) -> Kept:
        """Compute regions, and leave them on the workers until the query ends."""
        for kept in self._kept[node]:
            if kept.counts.keys() >= set(samples) and set(kept.fields) >= set(fields):
                return Kept(kept.pieces, self.counts(node, samples), fields)
        filled = self._held(node.pieces(self, samples, fields) if samples else [], fields)
        self.record_counts(node, samples, (summary.counts for _, summary in filled))
        kept = Kept(filled, self.counts(node, samples), fields)
        self._kept[node].append(kept)
        return kept

    def results(
        self, pieces: Sequence[Piece], consume: Callable[[Iterator[Regions]], Result]
    ) -> Iterator[Result]:
        """What `consume` makes of each piece's blocks, in order. Few are computed ahead."""
        if pieces:
            rows = _rows(pieces, consume)
            yield from self.workers.stream(pieces[0].name, _flow, rows, TASKS_FOR_A_THREAD)

    def sent(self, name: str, blocks: Iterable[Regions]) -> Piece:
        """Send regions that only the client has to the workers, as one piece."""
        return Piece(name, as_blocks, list(map(self.workers.send, blocks)))

    def _held(self, pieces: Sequence[Piece], fields: list[str]) -> list[tuple[Held, Summary]]:
        """Compute the pieces. Those that have no regions are left out."""
        if not pieces:
            return []
        name, stride = pieces[0].name, max(self._partition_size // MARKS, 1)
        held = tasks_of_rows(name, _flow, _rows(pieces, functools.partial(_hold, fields)))
        summarized = tasks("summarize", functools.partial(_summarize, stride), held)
        pairs = zip(*self.workers.hold(name, held, summarized), strict=True)
        return [(regions, summary) for regions, summary in pairs if summary]


def _rows(pieces: Sequence[Piece], consume: Callable[..., Any]) -> Rows:
    """The arguments of `_flow` for each piece."""
    return [(replace(piece, inputs=()), consume, *piece.inputs) for piece in pieces]


def _hold(fields: list[str], blocks: Iterator[Regions]) -> Regions | None:
    narrow = [block.only(fields) for block in blocks]
    return Regions.concat(narrow) if narrow else None


def _summarize(stride: int, regions: Regions | None) -> Summary | None:
    return Summary.of(regions, stride) if regions else None


def _flow(piece: Piece, consume: Callable[[Iterator[Regions]], Result], *inputs: Any) -> Result:
    return consume(piece.blocks(*inputs))

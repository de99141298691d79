"""A query is a graph of nodes. Each gives its metadata first, then the regions asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from distributed import Client, Future

from gpfdask.regions.data.metadata import Samples
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Schema

if TYPE_CHECKING:
    from gpfdask.regions.execution.run import Execution

Step = Callable[[Regions], Regions]


@dataclass(frozen=True)
class Piece:
    """One task's share of some regions, not yet computed.

    It streams small blocks through its steps, so that what a join makes is never held whole.
    """

    name: str
    make: Callable[..., Iterable[Regions]]
    inputs: Sequence[Future | None] = ()  # the arguments of `make`
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Piece":
        return replace(self, steps=(*self.steps, step))

    def blocks(self, *inputs: Any) -> Iterator[Regions]:
        for block in self.make(*inputs):
            for step in self.steps:
                block = step(block) if len(block) else block
            if len(block):
                yield block


def as_blocks(*blocks: Regions) -> Iterable[Regions]:
    """The `make` of a piece whose inputs are its blocks."""
    return blocks


class Node:
    def __init__(self, schema: Schema, *inputs: "Node") -> None:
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


class PerSample(Node):
    """Keeps its source's samples and their numbers. As it stands, it changes nothing."""

    def __init__(self, source: Node, schema: Schema | None = None, *others: Node) -> None:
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

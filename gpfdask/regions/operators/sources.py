"""Where regions come from: files, the client's memory, or what a pipeline left on the workers."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpfdask.engine.tasks import still_held
from gpfdask.regions.data.metadata import Metadata, Samples
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Schema
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator
from gpfdask.regions.execution.tiling import batches
from gpfdask.regions.storage import gdm
from gpfdask.regions.storage.compression import is_compressed
from gpfdask.regions.storage.layout import Layout
from gpfdask.regions.storage.reading import FilePart, read
from gpfdask.storage.stores import StoredFile

if TYPE_CHECKING:
    from distributed import Future

BYTES_FOR_A_LINE = 24


class Files(Operator):
    def __init__(self, samples: Sequence[gdm.SampleFiles], layout: Layout) -> None:
        super().__init__(layout.schema)
        self.samples, self.layout = samples, layout

    def metadata(self, run: Execution) -> Samples:
        return dict(enumerate(gdm.read_metadata(self.samples)))

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        """Large files are cut, and small ones share a task."""
        files = {sample: file for sample in samples if (file := self.samples[sample].regions)}
        if not files:
            return []
        size = run.fair_share(sum(file.size for file in files.values()), BYTES_FOR_A_LINE)
        cut = [one for sample, file in files.items() for one in _parts(file, sample, size)]
        sizes = [min(one.end, files[one.sample].size) - one.start for one in cut]
        is_shared = run.once((self, "seen"), lambda: run.workers.see(cut[0].address))
        pieces = []
        for batch in batches(dict(enumerate(sizes)), size):
            make = functools.partial(read, [cut[index] for index in batch], self.layout, fields)
            pieces.append(Piece("read", make) if is_shared else run.sent("read", make()))
        return pieces


class InMemory(Operator):
    def __init__(self, regions: Regions, schema: Schema, metadata: Sequence[Metadata]) -> None:
        super().__init__(schema)
        self.regions, self.samples = regions, dict(enumerate(metadata))

    def metadata(self, run: Execution) -> Samples:
        return self.samples

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        regions, size = self.regions.only(fields), run.fair_share(len(self.regions))
        rows = np.flatnonzero(np.isin(regions.sample, samples))
        return [
            run.sent("load", [regions[rows[at : at + size]]]) for at in range(0, len(rows), size)
        ]


class OnWorkers(Operator):
    """Regions that a pipeline left on the workers, which `convert` makes of each of its parts."""

    def __init__(
        self,
        parts: Sequence["Future"],
        convert: Callable[[list[int], list[str], Any], Iterator[Regions]],
        schema: Schema,
        metadata: Sequence[Metadata],
    ) -> None:
        super().__init__(schema)
        self.parts, self.convert, self.samples = parts, convert, dict(enumerate(metadata))
        self.clients = {part.client for part in parts}

    def metadata(self, run: Execution) -> Samples:
        return self.samples

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        make = functools.partial(self.convert, samples, fields)
        return [Piece("convert", make, [still_held(part)]) for part in self.parts]


def _parts(file: StoredFile, sample: int, size: int) -> list[FilePart]:
    """Cut a file into parts for tasks. A compressed one cannot be entered, and stays whole."""
    if file.size <= size or is_compressed(file.address):
        return [FilePart(file.address, sample)]
    starts = range(0, file.size, size)
    ends = [*starts[1:], sys.maxsize]
    return [FilePart(file.address, sample, *edges) for edges in zip(starts, ends, strict=True)]

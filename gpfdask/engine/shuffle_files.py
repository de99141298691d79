"""The files of a shuffle: where each part's pieces lie, and how files are merged into fewer pieces.

A file is nothing but pieces, in the order of their parts. Tasks hand each other the index.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.storage.files import write_whole
from gpfdask.waits import disk_wait

PIECE = np.dtype([("part", np.int32), ("file", np.int32), ("start", np.int64), ("size", np.int64)])
LARGE_PIECE = 1 << 20  # bytes; a read of that many is worth its seek
SMALLEST_MERGED_FILE = 1 << 24


class Index(NamedTuple):
    paths: list[Path]
    pieces: np.ndarray  # of PIECE, by part and then in the order of the senders

    @staticmethod
    def of(path: Path, parts: np.ndarray, sizes: np.ndarray) -> "Index":
        """The index of one file, which holds one piece for each of the parts."""
        pieces = np.zeros(len(parts), PIECE)
        pieces["part"], pieces["start"], pieces["size"] = parts, np.cumsum(sizes) - sizes, sizes
        return Index([path], pieces)

    @staticmethod
    def concat(indexes: Sequence["Index"]) -> "Index":
        pieces = np.concatenate([index.pieces for index in indexes])
        firsts = np.cumsum([0, *(len(index.paths) for index in indexes[:-1])], dtype=np.int32)
        pieces["file"] += np.repeat(firsts, [len(index.pieces) for index in indexes])
        paths = [path for index in indexes for path in index.paths]
        return Index(paths, pieces[np.argsort(pieces["part"], kind="stable")])

    def between(self, first: int, last: int) -> "Index":
        """The index of the parts from `first` up to, but without, `last`."""
        start, end = np.searchsorted(self.pieces["part"], [first, last])
        return Index(self.paths, self.pieces[start:end])

    def read(self) -> list[memoryview]:
        """Read all the pieces, with one read of each file."""
        stretches = {
            file: (start, _read(self.paths[file], start, end))
            for file, start, end in self.stretches()
        }
        found = []
        for _, file, start, size in self.pieces.tolist():
            origin, content = stretches[file]
            found.append(content[start - origin : start - origin + size])
        return found

    def stretches(self) -> Iterator[tuple[int, int, int]]:
        """For each file: its number, and where the pieces start and end, which are adjacent."""
        files, firsts = np.unique(self.pieces["file"], return_index=True)
        starts = self.pieces["start"][firsts]
        sizes = np.bincount(self.pieces["file"], self.pieces["size"])[files].astype(np.int64)
        return zip(files.tolist(), starts.tolist(), (starts + sizes).tolist(), strict=True)

    def merged(self, path: Path) -> "Index":
        """The index of a new file that holds these pieces end to end, one for each part."""
        parts, firsts = np.unique(self.pieces["part"], return_index=True)
        return Index.of(path, parts, np.add.reduceat(self.pieces["size"], firsts))


class Merge(NamedTuple):
    """Files that are to be written anew, each with a range of parts, and of about equal sizes."""

    source: Index
    edges: list[int]  # of the ranges; none if the files are better left as they are
    stem: Path

    @staticmethod
    def plan(indexes: Sequence[Index], most_files: int, stem: Path) -> "Merge":
        source = Index.concat(indexes)
        parts, sizes = source.pieces["part"], source.pieces["size"]
        if (size := int(sizes.sum())) >= LARGE_PIECE * len(sizes):
            return Merge(source, [], stem)
        count = min(-(-size // SMALLEST_MERGED_FILE), most_files)
        firsts = np.searchsorted(np.cumsum(sizes), size * np.arange(count) // count)
        merge = Merge(source, np.unique([*parts[firsts], parts[-1] + 1]).tolist(), stem)
        reads = sum(len(np.unique(own.pieces["file"])) for own, _ in merge.files())
        is_worth_it = 2 * (reads + len(np.unique(parts))) <= len(parts)
        return merge if is_worth_it else Merge(source, [], stem)

    def file(self, number: int) -> tuple[Index, Path]:
        """What goes into one of the new files, and its path."""
        pieces = self.source.between(*self.edges[number : number + 2])
        return pieces, Path(f"{self.stem}-{number}")

    def files(self) -> Iterator[tuple[Index, Path]]:
        return map(self.file, range(len(self.edges) - 1))

    def write(self, number: int) -> None:
        """Write the new file of this number. Do nothing if the merge has fewer files."""
        if number + 1 < len(self.edges):
            own, path = self.file(number)
            try:
                write_whole(path, *own.read())
            except FileNotFoundError:
                if not path.exists():  # else the task has run before, and its sources are gone
                    raise

    def finish(self, written: Sequence[None]) -> Index:
        """Remove the old files, once all the new ones are written."""
        if not self.edges:
            return self.source
        for path in self.source.paths:
            path.unlink(missing_ok=True)
        return Index.concat([own.merged(path) for own, path in self.files()])


def _read(path: Path, start: int, end: int) -> memoryview:
    with disk_wait(), path.open("rb") as file:
        file.seek(start)
        return memoryview(file.read(end - start))

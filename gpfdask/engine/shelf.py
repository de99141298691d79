"""Results that are kept in this process: in memory while there is room, and then in files."""

import functools
import pickle
import threading
import uuid
from collections.abc import Hashable, Iterator, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

from dask.sizeof import sizeof

from gpfdask.storage.files import writing_in


class _InMemory(NamedTuple):
    value: Any
    size: int


class Shelf(MutableMapping[Hashable, Any]):
    """Holds `room` bytes in memory. Nothing makes way for later values, since all are read in turn.

    The value that was last read back stays too: in a shuffle, hundreds of tasks in a row each take
    a small part of it. Each key is set only once. Any thread may use it.
    """

    def __init__(self, room: float, folder: Path) -> None:
        self._room, self._folder = room, folder
        self._places: dict[Hashable, _InMemory | Path] = {}
        self._lock = threading.Lock()
        self._read_back = functools.lru_cache(maxsize=1)(_read)

    def __setitem__(self, key: Hashable, value: Any) -> None:
        size = sizeof(value)
        with self._lock:
            if fits := size <= self._room:
                self._room -= size
        self._places[key] = _InMemory(value, size) if fits else self._spill(value)

    def __getitem__(self, key: Hashable) -> Any:
        place = self._places[key]
        return place.value if isinstance(place, _InMemory) else self._read_back(place)

    def __delitem__(self, key: Hashable) -> None:
        if isinstance(place := self._places.pop(key), _InMemory):
            with self._lock:
                self._room += place.size
        else:
            place.unlink()

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def clear(self) -> None:
        """Drop all values, without reading the files back as a mapping's own method would."""
        for key in list(self):
            del self[key]
        self._read_back.cache_clear()

    def _spill(self, value: Any) -> Path:
        path = self._folder / uuid.uuid4().hex  # never that of an earlier value
        with writing_in(self._folder), path.open("wb") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        return path


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)

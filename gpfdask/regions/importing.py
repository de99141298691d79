"""Shortens the import, which is about half of the time of a script with one query."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Spare the search for garbage among the objects of new modules, which are there to stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # which makes them the oldest generation, without a look at any
        if was_enabled:
            gc.enable()

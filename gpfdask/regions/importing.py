"""Shortens the import, which is about half of the time of a script with one query."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Spare the search for garbage among the objects of new modules, which are there to stay.

    Left frozen, they would shorten the exit too. But the script's own globals would be among them,
    and a file that it had not closed would lose its end.
    """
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

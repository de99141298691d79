"""Keeps a view up to date without starving the run."""

import threading
import time
from collections.abc import Callable

from gpfdask_widgets.subject import Subject

INTERVAL = 1.0  # seconds, at least
# Busy Python holds the GIL, which the aligner needs between any two reads.
MOST_BUSY = 1 / 75
GLANCE = 0.25  # seconds between looks at whether the run is over


def keep_fresh(subject: Subject, refresh: Callable[[], None], is_open: Callable[[], bool]) -> None:
    """Refresh now, then from time to time in a thread, and once more when the run is over."""

    def follow() -> None:
        due = time.monotonic() + INTERVAL
        while is_open() and subject.is_live:
            if time.monotonic() >= due:
                spent = time.thread_time()
                refresh()
                due = time.monotonic() + max(INTERVAL, (time.thread_time() - spent) / MOST_BUSY)
            time.sleep(GLANCE)
        if is_open():
            refresh()

    was_live = subject.is_live
    refresh()
    if was_live:
        threading.Thread(target=follow, name="gpfdask-view", daemon=True).start()

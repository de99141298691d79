"""Keeps a view up to date without starving the run."""

import threading
import time
from collections.abc import Callable

from gpfdask_widgets import kernel
from gpfdask_widgets.subject import Subject

INTERVAL = 1.0  # seconds, at least
# Busy Python holds the GIL, which the aligner needs between any two reads.
MOST_BUSY = 1 / 150
GLANCE = 0.25  # seconds between looks at whether the run is over


def keep_fresh(subject: Subject, refresh: Callable[[], None], closed: threading.Event) -> None:
    """Refresh from time to time in a thread, and a last time when the run is over."""

    def follow() -> None:
        due = time.monotonic() + INTERVAL
        while subject.is_live:
            if closed.wait(GLANCE):
                return
            if time.monotonic() >= due:
                spent = time.thread_time()
                refresh()
                due = time.monotonic() + max(INTERVAL, (time.thread_time() - spent) / MOST_BUSY)
        refresh()

    def is_final() -> bool:
        """A cell that has waited for the run also waits for its last picture, to save that."""
        if is_over := closed.is_set() or not subject.is_live:
            thread.join()
        return is_over

    thread = threading.Thread(target=follow, name="gpfdask-view", daemon=True)
    thread.start()
    kernel.after_each_cell(is_final)

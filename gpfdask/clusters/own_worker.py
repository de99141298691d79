"""What a task may use of the worker that runs it."""

from pathlib import Path

from distributed import Worker, get_worker


def own_worker() -> Worker | None:
    """None outside a task."""
    try:
        return get_worker()
    except ValueError:
        return None


def worker_threads() -> int:
    worker = own_worker()
    return worker.state.nthreads if worker else 1


def worker_folder() -> Path | None:
    """The place for a task's temporary files: within --scratch, or on a cluster node's own disk."""
    worker = own_worker()
    return Path(worker.local_directory) if worker else None

"""Code that runs in the workers: what a task may ask of its own, and calls to all of them.

Until somebody else has imported `distributed`, which is slow, there is no worker and no client.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from distributed import Client, Worker

Result = TypeVar("Result")


def existing_client() -> "Client | None":
    """The current client, if there is one."""
    if "distributed" not in sys.modules:
        return None
    from distributed import Client

    try:
        return Client.current()
    except ValueError:
        return None


def own_worker() -> "Worker | None":
    """The worker that runs this task, or None outside a task."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker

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


def on_each_worker(
    client: "Client", function: Callable[..., Result], *arguments: Any
) -> dict[str, Result]:
    """Call a function once in each worker, outside the graph, and return the results by worker.

    Workers that leave before they answer are left out. The function runs in a thread, so a worker's
    heartbeat goes on unless it holds the GIL. What it raises is raised here.
    """
    outcomes = client.run(_outcome, function, *arguments, on_error="ignore")
    for _, error in outcomes.values():
        if error:
            raise error
    return {worker: result for worker, (result, _) in outcomes.items()}


async def _outcome(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Exception | None]:
    """Call the function. Its error is returned, to tell it from a broken connection."""
    import asyncio  # which a query on threads does not need

    try:
        return await asyncio.to_thread(function, *arguments), None
    except Exception as error:
        return None, error

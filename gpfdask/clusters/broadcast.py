"""Calls a function once in each worker, outside the graph of tasks."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from distributed import Client

Result = TypeVar("Result")


def on_each_worker(
    client: Client, function: Callable[..., Result], *arguments: Any
) -> dict[str, Result]:
    """The results by worker. Workers that leave, or are dropped, before they answer are left out.

    The function runs in a thread, so a worker's heartbeat goes on unless it holds the GIL.
    What it raises is raised here.
    """
    outcomes = client.run(_outcome, function, *arguments, on_error="ignore")
    for _, error in outcomes.values():
        if error:
            raise error
    return {worker: result for worker, (result, _) in outcomes.items()}


async def _outcome(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Exception | None]:
    """The function's own error travels as a value, to tell it from a broken connection."""
    try:
        return await asyncio.to_thread(function, *arguments), None
    except Exception as error:
        return None, error

"""The kernel's end of static/kernel.js: it takes the page's requests, also while a cell runs.

Messages of Jupyter's widgets queue behind a running cell. These come on the control channel, which
has a thread of its own. The Jupyter server carries them, behind its login; no port is opened.
"""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ipykernel.connect import get_connection_file
from ipykernel.kernelbase import Kernel
from IPython import get_ipython

REQUEST = "gpfdask_request"
Answer = Callable[[str, Any], None]


@dataclass
class _Cell:
    """The panels that one execution of a cell has shown."""

    execution: str
    answers: dict[str, Answer] = field(default_factory=dict)  # by panel
    replaced: threading.Event = field(default_factory=threading.Event)


_cells: dict[str, _Cell] = {}
# One at a time and in order, but not in the control thread, which must stay free for a shutdown.
_answering = ThreadPoolExecutor(1, "gpfdask-controls")


def identity() -> str:
    """The id by which the Jupyter server knows this kernel."""
    return Path(get_connection_file()).stem.removeprefix("kernel-") if Kernel.initialized() else ""


def listen(answers: Mapping[str, Answer]) -> threading.Event:
    """Pass on the requests for some panels, until the present cell is run again or deleted."""
    if not Kernel.initialized():
        return threading.Event()
    kernel = Kernel.instance()
    if REQUEST not in kernel.control_handlers:
        kernel.control_handlers[REQUEST] = _receive
        get_ipython().events.register("pre_execute", _close_replaced_cells)
    request = kernel.get_parent()
    execution = request["header"]["msg_id"]
    name = request["metadata"].get("cellId", execution)
    cell = _cells.setdefault(name, _Cell(execution))
    cell.answers.update(answers)
    return cell.replaced


def after_each_cell(is_done: Callable[[], bool]) -> None:
    """Call a function as each cell ends, until it returns True."""

    def call() -> None:
        if is_done():
            events.unregister("post_execute", call)

    if shell := get_ipython():
        events = shell.events
        events.register("post_execute", call)


def _close_replaced_cells() -> None:
    """A request to run a cell names that cell, and those that were deleted since the last."""
    request = Kernel.instance().get_parent()
    metadata = request["metadata"]
    for name in metadata.get("cellId"), *metadata.get("deletedCells", ()):
        # Magics such as %run execute again within one request.
        if name in _cells and _cells[name].execution != request["header"]["msg_id"]:
            _cells.pop(name).replaced.set()


def _receive(stream: object, sender: object, message: dict[str, Any]) -> None:
    request = message["content"]
    for cell in list(_cells.values()):
        if answer := cell.answers.get(request["panel"]):
            answered = _answering.submit(answer, request["control"], request["value"])
            answered.add_done_callback(Future.result)  # which logs a failure
            return

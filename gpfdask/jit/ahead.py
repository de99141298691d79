"""Processes that compile a pipeline's kernels while it runs, since numba compiles one at a time.

The run compiles what it needs next. These start from what it will need last, so neither waits for
the other until they meet, and then all is compiled.
"""

import contextlib
import gc
import importlib
import os
import subprocess
import sys
import threading

from filelock import FileLock

from gpfdask.jit.listed import Listed, listed, missing, numba_type
from gpfdask.jit.pruning import prune

MOST = 7  # more would spend their time on imports, and on the helpers that kernels share
MEMORY = 500_000_000  # of each

_started: dict[str, list[subprocess.Popen[bytes]]] = {}


def start(run: str, pipeline: str, most: int) -> int:
    """Start processes for a run, if the cache lacks kernels of its pipeline. Return how many.

    Those that other runs of this process have going count towards the `most`.
    """
    command = [sys.executable, "-P", "-m", __name__, pipeline]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "OPENBLAS_NUM_THREADS": "1",
    }
    with contextlib.suppress(OSError):  # the run will compile for itself
        if not (lacking := missing(pipeline)):
            return 0
        (folder := lacking[0].path.parent).mkdir(parents=True, exist_ok=True)
        prune(folder.parent, but={one.path.parent for one in listed()})
        busy = sum(one.poll() is None for others in list(_started.values()) for one in others)
        wanted = min(most, MOST, len(lacking)) - busy
        for _ in range(wanted if os.access(folder, os.W_OK) else 0):
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _started.setdefault(run, []).append(process)
    return len(_started.get(run, []))


def stop(run: str) -> None:
    if processes := _started.pop(run, []):
        for process in processes:
            with process:
                process.kill()
        _clear_stale_locks()


def _clear_stale_locks() -> None:
    """Without flock, a lock outlasts its holder, and only this machine can tell that it is dead."""
    for one in listed():
        with contextlib.suppress(OSError):  # which includes that its holder is alive
            if (lock := one.path.with_suffix(".lock")).exists() and not one.path.exists():
                FileLock(lock).acquire(blocking=False).lock.release()


def _compile(one: Listed) -> None:
    try:
        kernel = getattr(importlib.import_module(one.module), one.name)
        signature = tuple(map(numba_type, one.arguments))
        with kernel._cache.claimed(signature, patience=0) as is_taken:
            if is_taken:
                return
            if not one.path.exists():
                kernel.compile(signature)
    except Exception:  # the list is older than the kernel, which the run will compile
        one.path.parent.mkdir(parents=True, exist_ok=True)
    one.path.touch()  # an empty file loads as nothing, but keeps later runs from trying again


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the pipe closes even if the parent is killed
    os._exit(0)


def _main(pipeline: str) -> None:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    gc.disable()
    for one in reversed(missing(pipeline)):
        _compile(one)
        gc.collect(0)
        gc.freeze()
    os.nice(19)  # what other pipelines need is compiled only with time to spare
    for one in listed():
        if not one.path.exists():
            _compile(one)


if __name__ == "__main__":
    _main(sys.argv[1])

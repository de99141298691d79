"""The files of a read-only reference go to the user's cache, which may be a node's own."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from gpfdask.clusters.workers import on_each_worker
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.jit import cache_folder
from gpfdask.storage.derived import Derived


def in_the_cache(files: Mapping[str, Derived]) -> list[str]:
    """The names of those that are there, or would be built there."""
    return [name for name, own in files.items() if own.is_in_cache]


def require_shared(
    path: Path, cached: Callable[[], Collection[str]], command: str, run: Run
) -> None:
    """Refuse a run in which one node would keep some of a reference's files from the others.

    `cached` names the files that need the cache. Finding those out may take a while.
    """
    if run.is_local or run.once("shared cache", lambda: _is_cache_shared(run)):
        return
    if lacking := cached():
        raise InputError(
            f"{path}.gpfdask lacks {' and '.join(lacking)}, and cannot be written. The cache,"
            f" {cache_folder()}, cannot serve instead, since the workers do not share it. Have"
            f" someone who can write there run `{command} {path}`, or set GPFDASK_CACHE, for this"
            " command and its jobs, to a folder that all nodes share"
        )


def _is_cache_shared(run: Run) -> bool:
    """A node's own folder may have the same path, so the workers look for a new file in theirs."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        probe = tempfile.NamedTemporaryFile(dir=cache_folder(), prefix="probe-")  # noqa: SIM115
    except OSError:
        return True  # nothing can be built there, which `Derived` says if it has to
    with probe:
        return all(on_each_worker(run.client, _is_in_cache, Path(probe.name).name).values())


def _is_in_cache(name: str) -> bool:
    return (cache_folder() / name).exists()

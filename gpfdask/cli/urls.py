"""Lets the files of a command be URLs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from gpfdask.cli.options import PATH

OUTPUTS = ("output", "metrics", "table")


def any_among(options: dict[str, Any]) -> bool:
    return any("://" in str(options[name]) for name in _files(options))


@contextmanager
def mirrored(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the options, with local paths for URLs. Outputs are uploaded if the block succeeds."""
    if not any_among(options):
        yield options
        return
    from gpfdask.engine.record_files import FILE_NAME
    from gpfdask.storage.files import scratch_folder
    from gpfdask.storage.remote_files import Mirror, digest  # too slow an import for --help

    parent = scratch_folder(options["scratch"] or Path.cwd())
    with Mirror(parent / f".gpfdask-copies-{digest(options['output'])}") as mirror:
        local = dict(options)
        for name in _files(options):
            if name in OUTPUTS:
                local[name] = mirror.output(options[name], marker=FILE_NAME)
            elif isinstance(options[name], tuple):
                local[name] = tuple(map(mirror.input, options[name]))
            else:
                local[name] = mirror.input(options[name])
        yield local


def _files(options: dict[str, Any]) -> list[str]:
    """The names of the options that give files, outputs first: they are checked the fastest."""
    names = [p.name for p in click.get_current_context().command.params if p.type is PATH]
    given = [name for name in names if name and name != "scratch" and options.get(name)]
    return sorted(given, key=lambda name: name not in OUTPUTS)

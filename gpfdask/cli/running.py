"""Runs a pipeline for a command: its cluster, its progress bars, and how it ends."""

import contextlib
import errno
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

import gpfdask
from gpfdask.cli.options import Command
from gpfdask.errors import GpfdaskError, InputError

CLUSTER_OPTIONS = ("cores", "memory", "processes", "scheduler", "scratch")


class Group(click.Group):
    """Bad input ends with one message and status 2."""

    command_class = Command

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a killed job tidies up
        try:
            return super().invoke(ctx)
        except GpfdaskError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted. No unfinished output was left.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise click.ClickException(f"the disk is full: {error}") from None


@contextlib.contextmanager
def finished(
    make: Callable[..., "gpfdask.Pipeline"], **options: Any
) -> Iterator["gpfdask.Pipeline"]:
    """Make a pipeline of a command's options, run it, and yield it while its results are there."""
    cluster = {name: options.pop(name) for name in CLUSTER_OPTIONS}
    fuse = not options.pop("no_fuse", False)
    pipeline = make(**options)
    with _client(**cluster) as client:
        with _progress() as progress:
            pipeline.run(client, fuse=fuse, progress=progress, scratch=cluster["scratch"])
        yield pipeline


def run(make: Callable[..., "gpfdask.Pipeline"], **options: Any) -> None:
    with finished(make, **options):
        click.echo(f"Wrote {options['output']}", err=True)


def _client(scheduler: str | None, **local: Any) -> Any:
    if not scheduler:
        return gpfdask.local_client(**local)
    from distributed import Client

    try:
        return Client(scheduler)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal; in a log, one line for each finished step."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    bars = progress.Progress(
        *columns, console=console, refresh_per_second=2, disable=not console.is_terminal
    )
    steps: dict[str, progress.TaskID] = {}

    def show(step: str, done: int, total: int) -> None:
        if done == 0:
            steps[step] = bars.add_task(step, total=total)
        bars.update(steps[step], completed=done)
        if done == total and bars.disable:
            click.echo(f"{step}: {bars.tasks[steps[step]].elapsed:.1f} s", err=True)

    with bars:
        notes = logging.StreamHandler(sys.stderr)  # rich's, which prints above the bars
        notes.setFormatter(logging.Formatter("Note: %(message)s"))
        logging.getLogger("gpfdask").addHandler(notes)
        try:
            yield show
        finally:
            logging.getLogger("gpfdask").removeHandler(notes)

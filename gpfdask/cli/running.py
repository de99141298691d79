"""Runs a pipeline for a command: its cluster, and how it ends."""

import contextlib
import errno
import gc
import os
import signal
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
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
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
    from gpfdask.cli.progress import shown_progress  # too slow an import for --help

    cluster = {name: options.pop(name) for name in CLUSTER_OPTIONS}
    fuse = not options.pop("no_fuse", False)
    if codec := options.pop("quality_codec", None):
        options["packing"] = gpfdask.Packing.named(qualities=codec)
    gc.disable()  # importing makes a million objects, none of them garbage
    pipeline = make(**options)
    gc.freeze()
    gc.enable()
    with _client(options.get("reference"), **cluster) as client:
        with shown_progress() as progress:
            pipeline.run(client, fuse=fuse, progress=progress, scratch=cluster["scratch"])
        yield pipeline


def run(make: Callable[..., "gpfdask.Pipeline"], **options: Any) -> None:
    with finished(make, **options):
        click.echo(f"Wrote {options['output']}", err=True)


def _client(reference: str | None, scheduler: str | None, **local: Any) -> Any:
    from distributed import Client

    from gpfdask.workflows.machine import processes_for

    if not scheduler:
        local["processes"] = local["processes"] or processes_for(
            reference, local["cores"], local["memory"]
        )
        return gpfdask.local_client(**local)
    try:
        return Client(scheduler)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None

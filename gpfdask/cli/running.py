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
from gpfdask.errors import GpfdaskError, InputError, WorkerLostError

CLUSTER_OPTIONS = ("cores", "memory", "processes", "scheduler", "cluster", "jobs", "scratch")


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
            ctx.exit(1 if isinstance(error, WorkerLostError) else 2)
        except KeyboardInterrupt:
            click.echo("Interrupted. No unfinished output was left.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise click.ClickException(f"the disk is full: {error}") from None


@contextlib.contextmanager
def finished(
    make: Callable[..., "gpfdask.Pipeline"], unless_written: bool = False, **options: Any
) -> Iterator["gpfdask.Pipeline"]:
    """Make a pipeline of a command's options, run it, and yield it while its results are there."""
    from gpfdask.cli.progress import shown_progress  # too slow an import for --help

    cluster = {name: options.pop(name) for name in CLUSTER_OPTIONS}
    if not cluster["cluster"] and (cluster["jobs"] or options["dry_run"]):
        raise click.UsageError("--jobs and --dry-run need --cluster")
    if cluster["cluster"] and cluster["scheduler"]:
        raise click.UsageError("give --cluster or --scheduler, not both")
    is_dry, fuse = options.pop("dry_run"), not options.pop("no_fuse", False)
    if codec := options.pop("quality_codec", None):
        options["packing"] = gpfdask.Packing.named(qualities=codec)
    gc.disable()  # importing makes a million objects, none of them garbage
    pipeline = make(**options)
    gc.freeze()
    gc.enable()
    if is_dry:
        _rehearse(pipeline, options.get("reference"), cluster)
        raise click.exceptions.Exit
    if unless_written and pipeline.is_written(fuse):
        click.echo(f"{options['output']} is up to date; --force would run again", err=True)
        raise click.exceptions.Exit
    with _client(options.get("reference"), **cluster) as client:
        with shown_progress() as progress:
            pipeline.run(client, fuse=fuse, progress=progress, scratch=cluster["scratch"])
        yield pipeline


def run(make: Callable[..., "gpfdask.Pipeline"], **options: Any) -> None:
    with finished(make, **options):
        click.echo(f"Wrote {options['output']}", err=True)


def _rehearse(pipeline: "gpfdask.Pipeline", reference: str | None, flags: dict[str, Any]) -> None:
    click.echo(gpfdask.job_script(flags["cluster"], **_job(reference, flags)))
    if pipeline.needs.core_hours:
        click.echo(pipeline.needs.estimate, err=True)


def _job(reference: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    from gpfdask.workflows.machine import footprint

    size = {name: flags[name] for name in ("cores", "memory", "processes")}
    return size | {"footprint": footprint(reference)}


def _client(
    reference: str | None,
    scheduler: str | None,
    cluster: str | None,
    jobs: int | None,
    **local: Any,
) -> Any:
    from distributed import Client

    from gpfdask.workflows.machine import processes_for

    if cluster:
        return gpfdask.batch_client(cluster, jobs, **_job(reference, local))
    if not scheduler:
        local["processes"] = local["processes"] or processes_for(
            reference, local["cores"], local["memory"]
        )
        return gpfdask.local_client(**local)
    try:
        return Client(scheduler)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None

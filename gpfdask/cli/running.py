"""Runs a pipeline for a command: its cluster, and how it ends."""

import contextlib
import gc
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import click

import gpfdask
from gpfdask.cli.options import Command
from gpfdask.errors import DiskFullError, GpfdaskError, InputError, WorkerLostError, without_secrets
from gpfdask.storage.files import NO_ROOM

CLUSTER_OPTIONS = ("cores", "memory", "processes", "scheduler", "cluster", "jobs", "scratch")
RUN_OPTIONS = (*CLUSTER_OPTIONS, "dry_run", "no_fuse")  # the others describe the pipeline

WORDS = "gpfdask.words"  # where click's context keeps the command line

Maker = Callable[..., "gpfdask.Pipeline"]


class Group(click.Group):
    """Bad input ends with one message and status 2."""

    command_class = Command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[WORDS] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a killed job tidies up
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
        try:
            return super().invoke(ctx)
        except GpfdaskError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, WorkerLostError | DiskFullError) else 2)
        except click.UsageError as error:
            raise _without_secrets(error, ctx.meta[WORDS]) from None
        except KeyboardInterrupt:
            click.echo("Interrupted. No unfinished output was left.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            raise click.ClickException(f"the disk is full: {error}") from None


def _without_secrets(error: click.UsageError, words: list[str]) -> click.UsageError:
    """Click's messages quote the words of the command, and any of them may be a link."""
    if not any("://" in word for word in words):
        return error
    from gpfdask.storage.provenance import public_word  # too slow an import for --help

    message = error.format_message()
    for word in words:
        message = message.replace(word, public_word(word))
    return click.UsageError(without_secrets(message), error.ctx)


@contextlib.contextmanager
def finished(make: Maker, **options: Any) -> Iterator["gpfdask.Pipeline"]:
    """Make a pipeline of a command's options, run it, and yield it while its results are there."""
    _check_cluster(make, options)
    with _mirror(options), _running(pipeline := _made(make, options), options):
        yield pipeline


def run(make: Maker, unless_written: bool = False, **options: Any) -> "gpfdask.Pipeline":
    _check_cluster(make, options)
    message = f"Wrote {options['output']}"
    with _mirror(options):
        pipeline = _made(make, options)
        if unless_written and pipeline.is_written(fuse=not options.get("no_fuse")):
            message = f"{options['output']} is up to date; --force would run again"
        else:
            with _running(pipeline, options):
                pass
    click.echo(without_secrets(message), err=True)
    return pipeline


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Keep the collector from the million objects that imports make, none of which is garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def compiling_early(pipeline: str, options: dict[str, Any]) -> AbstractContextManager[None]:
    """Start on the kernels of a local run on a small reference, before its pipeline is made."""
    from gpfdask.clusters.compilers import compiling_here  # too slow an import for --help
    from gpfdask.clusters.local import whole_size

    if options["cluster"] or options["scheduler"]:
        return contextlib.nullcontext()
    return compiling_here(pipeline, [whole_size(options["cores"], options["memory"])], 0)


def _mirror(options: dict[str, Any]) -> "gpfdask.Mirror":
    """Where the local copies of URLs lie."""
    output = options.get("output") or options.get("out")
    return gpfdask.Mirror.for_output(output, options["scratch"] or ".")


def _made(make: Maker, options: dict[str, Any]) -> "gpfdask.Pipeline":
    from gpfdask.storage.provenance import shell_command  # too slow an import for --help

    own = {name: value for name, value in options.items() if name not in RUN_OPTIONS}
    with importing():
        if codec := own.pop("quality_codec", None):
            own["packing"] = gpfdask.Packing.named(qualities=codec)
        pipeline = make(**own)
    pipeline.command = shell_command(["gpfdask", *click.get_current_context().meta[WORDS]])
    return pipeline


@contextlib.contextmanager
def _running(pipeline: "gpfdask.Pipeline", options: dict[str, Any]) -> Iterator[None]:
    from gpfdask.cli.progress import shown_progress  # too slow an import for --help

    cluster, fuse = {name: options[name] for name in CLUSTER_OPTIONS}, not options.get("no_fuse")
    mirror = gpfdask.Mirror.current()
    assert mirror
    with _client(mirror.input(options.get("reference")), **cluster) as client:
        with shown_progress() as progress:
            pipeline.run(client, fuse=fuse, progress=progress, scratch=cluster["scratch"])
        yield


def _check_cluster(make: Maker, options: dict[str, Any]) -> None:
    """A dry run ends here."""
    if not options["cluster"] and (options["jobs"] or options["dry_run"]):
        raise click.UsageError("--jobs and --dry-run need --cluster")
    if options["cluster"] and options["scheduler"]:
        raise click.UsageError("give --cluster or --scheduler, not both")
    if options["dry_run"]:
        from gpfdask.storage.remote_files import DryMirror  # too slow an import for --help

        reference = None  # and no estimate, if a file would have to be fetched
        with contextlib.suppress(DryMirror.UrlError), DryMirror(".").being_current():
            if (needs := _made(make, options).needs).core_hours:
                click.echo(needs.estimate, err=True)
            reference = options.get("reference")
        click.echo(gpfdask.job_script(options["cluster"], **_job(reference, options)))
        raise click.exceptions.Exit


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

"""`gpfdask blast`, which takes the flags of BLAST+ as BLAST+ spells them."""

import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import gpfdask
from gpfdask.blast import flags
from gpfdask.cli import options, running
from gpfdask.cli.options import PATH, POSITIVE
from gpfdask.cli.topics import CommandWithTopics

STANDARD_STREAM = "-"
HANDED_ON = " ".join(f"-{name}" for name in sorted(flags.WITH_VALUE + flags.SWITCHES))

blast_flags = options.together(
    *(click.option(f"-{name}", hidden=True) for name in flags.WITH_VALUE),
    *(click.option(f"-{name}", is_flag=True, hidden=True) for name in flags.SWITCHES),
    click.option("-num_threads", type=POSITIVE, metavar="N", help="The same as --cores."),
    click.option("-mt_mode", hidden=True, expose_value=False),
)


class Command(CommandWithTopics):
    """Left to itself, click takes a flag that it does not know, such as -html, for -h -t -m -l."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {flag: one for one in self.get_params(ctx) for flag in one.opts}
        words = iter(args)
        for word in words:
            flag, has_value, _ = word.partition("=")
            if option := known.get(flag) if flag.startswith("-") else None:
                if not has_value and not getattr(option, "is_flag", False):
                    next(words, None)
            elif flag.startswith("-") and not flag.startswith("--"):
                raise flags.refusal(flag[1:])
        return super().parse_args(ctx, args)


@click.command(
    cls=Command,
    context_settings={"help_option_names": ["-h", "-help", "--help"]},
    epilog=f"\b\nThese flags are handed on to BLAST+:\n{textwrap.fill(HANDED_ON, 76)}",
)
@click.argument("program", type=click.Choice(list(flags.PROGRAMS)))
@click.option("-query", type=PATH, default=STANDARD_STREAM, help="FASTA.  [default: stdin]")
@click.option("-db", required=True, metavar="NAME", help="A BLAST database, or a FASTA file.")
@click.option("-out", type=PATH, default=STANDARD_STREAM, help="The table.  [default: stdout]")
@click.option("-outfmt", default="6", show_default=True, help="6, 7 or 10, and any columns.")
@blast_flags
@click.option(
    "--parts", type=POSITIVE, metavar="N", help="Parts of the database.  [default: chosen]"
)
@click.option(
    "--groups", type=POSITIVE, metavar="N", help="Groups that share the queries.  [default: chosen]"
)
@options.cluster
def blast(query: str, out: str, num_threads: int | None, **given: Any) -> None:
    """Search with BLAST+ on all cores or on a cluster, and get its own rows."""
    from gpfdask.workflows.urls import accepting_urls  # too slow an import for --help

    given["cores"] = given["cores"] or num_threads
    given["processes"] = given["processes"] or 1  # the work is in BLAST+, not under the GIL
    file = None if _is_stream(out) else out
    with (
        _as_file(query) as path,
        running.finished(accepting_urls(_pipeline), query=path, out=file, **given) as pipeline,
    ):
        if not file:
            with click.open_file(out, "wb") as stream:
                stream.writelines(pipeline["hits"].value.text())
                stream.flush()


def _pipeline(program: str, **settings: Any) -> "gpfdask.Pipeline":
    pipeline, hits = gpfdask.Pipeline("blast"), gpfdask.Resource[Any]("hits")
    pipeline.add_process(gpfdask.BlastProcess(program, program, output=hits, **settings))
    return pipeline


def _is_stream(name: str) -> bool:
    path = Path(name)
    return name in (STANDARD_STREAM, "/dev/stdout") or path.is_fifo() or path.is_char_device()


@contextmanager
def _as_file(query: str) -> Iterator[str | Path]:
    if not _is_stream(query):
        yield query
        return
    if query == STANDARD_STREAM and sys.stdin.isatty():
        raise click.UsageError("give -query, or pipe the sequences in")
    with tempfile.TemporaryDirectory() as folder:
        with click.open_file(query, "rb") as stream, Path(folder, "stdin").open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield Path(folder, "stdin")

"""`gpfdask annotate`."""

from typing import Any

import click

import gpfdask
from gpfdask.cli import options, running
from gpfdask.cli.options import PATH, POSITIVE


@click.command(cls=options.Command)
@options.reference()
@click.argument("variants", type=PATH)
@options.variants_out
@options.annotating
@click.option(
    "--partition-length",
    type=POSITIVE,
    metavar="BASES",
    help="The longest partition.  [default: 10000000]",
)
@options.cluster
def annotate(**flags: Any) -> None:
    """Add consequences, and the fields of other files, to any caller's VCF."""
    running.run(gpfdask.annotate, **flags)

"""`gpfdask compare`."""

from typing import Any

import click

import gpfdask
import gpfdask_widgets
from gpfdask.cli import options, running
from gpfdask.cli.options import PATH, POSITIVE


@click.command(cls=options.Command)
@options.reference()
@click.argument("truth", type=PATH)
@click.argument("calls", type=PATH)
@options.output("The folder for the tables and the report.")
@click.option("--regions", type=PATH, help="BED: where the truth is complete.  [default: all]")
@click.option("--strata", type=PATH, multiple=True, help="BED files to give figures for.")
@click.option("--sample", help="The sample of CALLS, if it has several.")
@click.option("--truth-sample", help="The sample of TRUTH, if it has several.")
@click.option(
    "--min-qual", type=float, metavar="QUAL", help="Treat calls with a lower QUAL as filtered."
)
@click.option("--keep-filtered", is_flag=True, help="Count the calls that fail their filters too.")
@click.option("--force", is_flag=True, help="Replace the comparison of other files.")
@click.option(
    "--partition-length",
    type=POSITIVE,
    metavar="BASES",
    help="The longest partition.  [default: by the number of variants]",
)
@options.cluster
def compare(**flags: Any) -> None:
    """Compare any caller's VCF with a truth set: small variants and structural ones."""
    click.echo(running.run(_reported, **flags)["comparison"].value)


def _reported(**flags: Any) -> "gpfdask.Pipeline":
    pipeline = gpfdask.compare(**flags)
    folder = pipeline["folder"].value
    return gpfdask_widgets.add_comparison_report(pipeline, folder / "report.html")

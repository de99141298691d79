"""Validation: any caller's VCF against a truth set, from files to a folder of tables."""

from pathlib import Path
from typing import Any

from gpfdask.comparison.process import CompareProcess
from gpfdask.comparison.result import Comparison
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats.tsv import write_tsv
from gpfdask.storage.files import PathLike
from gpfdask.workflows.earlier_results import EarlierResults
from gpfdask.workflows.results_folder import write_results_to
from gpfdask.workflows.urls import accepting_urls

TABLES = "summary", "strata", "curve", "remarks", "errors", "structural", "structural_events"
DECIMALS = 7  # one error among a genome's variants still shows


@accepting_urls
def compare(
    reference: PathLike,
    truth: PathLike,
    calls: PathLike,
    output: PathLike | None = None,
    *,
    force: bool = False,
    **settings: Any,
) -> Pipeline:
    """Compare calls with a truth set, into `pipeline["comparison"]` and a folder.

    A comparison of other files in that folder is replaced only with `force`. Further keywords,
    such as `regions` and `strata`, are those of `CompareProcess`.
    """
    pipeline, comparison = Pipeline("compare"), Resource[Comparison]("comparison").keep()
    process = CompareProcess("compare", reference, truth, calls, comparison, **settings)
    pipeline.add_process(process)
    if output is not None:
        folder = Resource.defined("folder", path := Path(output).expanduser().absolute())
        pipeline.add_process(_TablesProcess("write the tables", [comparison, folder], []))
        beds = [bed for bed in (process.regions, *process.strata.values()) if bed]
        about = {name: one for name, one in settings.items() if name not in ("regions", "strata")}
        results = write_results_to(
            path, pipeline, reference, [], beds, about, force=force, variants=process.paths
        )
        _refuse_a_run(results.earlier())
    return pipeline


def _refuse_a_run(earlier: EarlierResults) -> None:
    if earlier.record.get("samples"):
        raise InputError(
            f"{earlier.folder.address()} holds the results of a run, and its report; give the"
            f" comparison a folder of its own, such as {earlier.folder.address('comparison')}"
        )


class _TablesProcess(Process):
    def prepare(self, run: Run) -> None:
        self.paths = {name: run.staged(self.inputs[1].value / f"{name}.tsv") for name in TABLES}

    def run(self, run: Run) -> None:
        comparison: Comparison = self.inputs[0].value
        with run.step(self.name):
            for name, path in self.paths.items():
                table = getattr(comparison, "error_table" if name == "errors" else name)
                write_tsv(table, path, DECIMALS)

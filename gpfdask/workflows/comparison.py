"""Validation: any caller's VCF against a truth set, from files to a folder of tables."""

from pathlib import Path
from typing import Any

from gpfdask.comparison.process import CompareProcess
from gpfdask.comparison.result import Comparison
from gpfdask.engine import record
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats.tsv import to_tsv
from gpfdask.storage.files import PathLike
from gpfdask.workflows.urls import accepting_urls

SMALL_TABLES = "summary", "strata", "curve", "remarks"
DECIMALS = 7  # one error among a genome's variants still shows
ROWS_AT_ONCE = 100_000


@accepting_urls
def compare(
    reference: PathLike,
    truth: PathLike,
    calls: PathLike,
    output: PathLike | None = None,
    **settings: Any,
) -> Pipeline:
    """Compare calls with a truth set by haplotype, into `pipeline["comparison"]` and a folder.

    Further keywords, such as `regions` and `strata`, are those of `CompareProcess`.
    """
    pipeline, comparison = Pipeline("compare"), Resource[Comparison]("comparison").keep()
    pipeline.add_process(CompareProcess("compare", reference, truth, calls, comparison, **settings))
    if output is not None:
        folder = Resource.defined("folder", _apart_from_runs(Path(output).expanduser()))
        pipeline.add_process(_TablesProcess("write the tables", [comparison, folder], []))
    return pipeline


def _apart_from_runs(folder: Path) -> Path:
    if (folder / record.FILE_NAME).exists():
        raise InputError(
            f"{folder} holds the results of a run, and its report;"
            f" give the comparison a folder of its own, such as {folder / 'comparison'}"
        )
    return folder


class _TablesProcess(Process):
    def prepare(self, run: Run) -> None:
        names, folder = (*SMALL_TABLES, "errors"), self.inputs[1].value
        self.paths = {name: run.staged(folder / f"{name}.tsv") for name in names}

    def run(self, run: Run) -> None:
        comparison: Comparison = self.inputs[0].value
        with run.step(self.name):
            for name in SMALL_TABLES:
                text = to_tsv(getattr(comparison, name), decimals=DECIMALS)
                self.paths[name].write_text(text, encoding="utf-8")
            with self.paths["errors"].open("w", encoding="utf-8") as file:
                for first in range(0, len(comparison.error_table) or 1, ROWS_AT_ONCE):
                    rows = comparison.error_table.slice(first, ROWS_AT_ONCE).to_pandas()
                    file.write(to_tsv(rows, header=not first))

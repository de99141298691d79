"""The checks of a run for reads that are aligned already, and the files of the verdicts."""

from pathlib import Path
from typing import Any

import pandas as pd

from gpfdask.engine.pipeline import Pipeline
from gpfdask.errors import InputError
from gpfdask.formats.tsv import to_tsv
from gpfdask.qc import multiqc
from gpfdask.qc.verdicts import FIRST_COLUMNS, QC
from gpfdask.storage.files import PathLike, Paths
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask.workflows.estimates import Work
from gpfdask.workflows.results_folder import write_results_to
from gpfdask.workflows.samples import find_samples, is_unaligned
from gpfdask.workflows.settings import Settings
from gpfdask.workflows.urls import accepting_urls
from gpfdask.workflows.wiring import Wiring


@accepting_urls
def quality_control(
    reference: PathLike,
    reads: Paths,
    output: PathLike | None = None,
    *,
    force: bool = False,
    **settings: Any,
) -> Pipeline:
    """A pipeline that checks aligned reads as `germline` does, into the tables of its record.

    The alignments and the flags of duplicates are taken as they are. With an `output` folder the
    tables are written there too; those of other inputs are replaced only with `force`. Further
    keywords are those of `Settings`.
    """
    wiring = Wiring("quality control", reference, options := Settings(**settings))
    samples = find_samples((None, None), reads, None, options)
    for path in (path for sample in samples for path in sample.alignments):
        if is_unaligned(path, reference):
            raise InputError(
                f"{path}: its reads are not aligned; `run --bam` aligns and checks them"
            )
    folder = None if output is None else Path(output).expanduser().absolute()
    loaded = [wiring.load(sample.alignments, f" {sample.name}") for sample in samples]
    wiring.expect(samples, Work(surveys=True, folder=folder), others := options.files)
    wiring.partition(loaded)
    wiring.measure(loaded, [], folder)
    wiring.measure_amplicons(loaded, folder)
    wiring.check_identity(loaded, samples, folder)
    pipeline = wiring.pipeline
    if folder:
        write_verdicts(pipeline, folder)
        about = options.recorded
        results = write_results_to(folder, pipeline, reference, samples, others, about, force=force)
        if VARIANTS in (earlier := results.earlier()).names:
            raise InputError(
                f"{earlier.folder.address()} holds the calls of a run, which these results would"
                " replace; choose another folder"
            )
    return pipeline


def write_verdicts(pipeline: Pipeline, folder: Path) -> None:
    """Have each run end by writing what its checks have handed in."""
    pipeline.reports[folder / "qc.tsv"] = lambda done: to_tsv(_verdicts(done))
    pipeline.reports[folder / multiqc.GENERAL] = lambda done: multiqc.general(_verdicts(done))


def _verdicts(pipeline: Pipeline) -> pd.DataFrame:
    """Without rows if the user has taken all the checks out of the pipeline."""
    assert pipeline.record
    return pipeline.record.tables.get(QC, pd.DataFrame(columns=FIRST_COLUMNS))

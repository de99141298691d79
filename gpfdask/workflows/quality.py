"""Adds the checks of quality to a pipeline, or makes one of them alone for aligned reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpfdask.bundles.resources import SAMBundle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.formats.tsv import to_tsv
from gpfdask.qc import multiqc
from gpfdask.qc.amplicons import AmpliconQualityProcess
from gpfdask.qc.identity.process import IdentityProcess
from gpfdask.qc.process import RawReadsProcess, ReadQualityProcess
from gpfdask.qc.verdicts import FIRST_COLUMNS, QC
from gpfdask.storage.files import PathLike, Paths
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask.workflows.estimates import Work
from gpfdask.workflows.results_folder import write_results_to
from gpfdask.workflows.samples import find_samples, given_sexes, is_unaligned, normals_of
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
    check_reads(wiring, loaded, [], folder)
    check_identity(wiring, loaded, samples, folder)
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


def check_reads(
    wiring: Wiring, reads: Sequence[SAMBundle], before: Sequence[SAMBundle], folder: Path | None
) -> None:
    """Add the checks of the reads. `before` are the same reads before recalibration, if any."""
    settings, partitions, add = wiring.settings, wiring.partitions, wiring.pipeline.add_process
    common: dict[str, Any] = {"folder": folder, "thresholds": settings.thresholds}
    where: dict[str, Any] = {"reference": wiring.reference, "intervals": settings.intervals}
    add(ReadQualityProcess("read quality", reads, partitions, before=before, **where, **common))
    add(RawReadsProcess("raw reads", before or reads, partitions, **common))
    if settings.primers:
        given = "amplicons", wiring.reference, reads, partitions
        add(AmpliconQualityProcess(*given, primers=settings.primers, **common))


def check_identity(
    wiring: Wiring, reads: Sequence[SAMBundle], samples: Sequence[Sample], folder: Path | None
) -> None:
    settings = wiring.settings
    process = IdentityProcess(
        "identity",
        wiring.reference,
        reads,
        wiring.partitions,
        known_sites=settings.known_sites,
        settings=settings,
        pedigree=settings.pedigree,
        sexes=given_sexes(samples, settings.pedigree),
        normals=normals_of(samples),
        patients={sample.name: sample.patient for sample in samples},
        folder=folder,
        thresholds=settings.thresholds,
    )
    wiring.pipeline.add_process(process)


def write_verdicts(pipeline: Pipeline, folder: Path) -> None:
    """Have each run end by writing what its checks have handed in."""
    pipeline.reports[folder / "qc.tsv"] = lambda done: to_tsv(_verdicts(done))
    pipeline.reports[folder / multiqc.GENERAL] = lambda done: multiqc.general(_verdicts(done))


def _verdicts(pipeline: Pipeline) -> pd.DataFrame:
    """Without rows if the user has taken all the checks out of the pipeline."""
    assert pipeline.record
    return pipeline.record.tables.get(QC, pd.DataFrame(columns=FIRST_COLUMNS))

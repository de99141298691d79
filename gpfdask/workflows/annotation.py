"""Annotation of any caller's VCF, and of the variants that a ready pipeline calls."""

from collections.abc import Sequence
from pathlib import Path

from gpfdask.annotation.file_process import AnnotateFileProcess
from gpfdask.annotation.process import AnnotateProcess, Requests
from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.steps.parquet_writer import ParquetWriterProcess
from gpfdask.storage.files import PathLike
from gpfdask.variants.header import Field
from gpfdask.workflows.search_table import SEARCH_TABLE, SearchTableProcess
from gpfdask.workflows.urls import accepting_urls
from gpfdask.workflows.wiring import Wiring


@accepting_urls
def annotate(
    reference: PathLike,
    variants: PathLike,
    output: PathLike,
    *,
    genes: PathLike | None = None,
    annotate: Requests = (),
    partition_length: int | None = None,
) -> Pipeline:
    """Add to any VCF the consequences for `genes`, and the fields that `annotate` names.

    Each of those is FILE:FIELD,... If the output ends in .gz, it is `pipeline["variants"]` too.
    """
    pipeline = Pipeline("annotate")
    process = AnnotateFileProcess(
        "annotate",
        reference,
        variants,
        output,
        VCFBundle("variants").keep(),
        genes=genes,
        annotate=annotate,
        partition_length=partition_length,
    )
    pipeline.add_process(process)
    return pipeline


def annotated(wiring: Wiring, variants: VCFBundle, fields: Sequence[Field]) -> VCFBundle:
    """Add the step that the settings ask for, if any. `fields` are the caller's own, of INFO."""
    settings, name = wiring.settings, variants.name
    if not settings.annotates:
        return variants
    process = AnnotateProcess(
        "annotate" if name == "variants" else f"annotate {name}",
        wiring.reference,
        variants,
        successor(variants, "unannotated"),
        genes=settings.genes,
        annotate=settings.annotate,
    )
    process.expected_fields = fields
    return wiring.pipeline.add_process(process).output


def successor(variants: VCFBundle, state: str) -> VCFBundle:
    """A kept bundle that takes over the name of the variants, which are named by their `state`."""
    name = variants.name
    variants.name, variants.is_kept = f"{state} {name}", False
    return VCFBundle(name).keep()


def write_tables(wiring: Wiring, bundles: Sequence[VCFBundle], folder: Path, parquet: bool) -> None:
    """Add writers of the dataframes, if asked, and of the first one's table for searches."""
    for bundle in bundles if parquet else ():
        path = folder / f"{bundle.name}.parquet"
        wiring.pipeline.add_process(ParquetWriterProcess(f"write {path.name}", bundle, path))
    if wiring.settings.annotates:
        path = folder / SEARCH_TABLE
        wiring.pipeline.add_process(SearchTableProcess("write search table", bundles[0], path))

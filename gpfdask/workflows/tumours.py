"""Adds the caller of tumours to a pipeline."""

from collections.abc import Sequence
from pathlib import Path

from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.caller.somatic.process import SomaticCallerProcess
from gpfdask.caller.somatic.records import INFO
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.workflows.annotation import annotated
from gpfdask.workflows.samples import normals_of
from gpfdask.workflows.settings import Settings
from gpfdask.workflows.wiring import Wiring

SOMATIC = "somatic.vcf.gz"


def check_tumours(samples: Sequence[Sample], settings: Settings, gvcf: bool) -> list[str]:
    """Refuse the options that the samples cannot use. Return notes on those with tumours."""
    normals = normals_of(samples)
    if not normals and (settings.germline_resource or settings.panel_of_normals):
        raise InputError(
            "--germline-resource and --panel-of-normals are for tumours, and there is none;"
            " give a tumour the status 1 in a sample sheet"
        )
    if len(normals) < len(samples):
        return []
    if gvcf:
        raise InputError("a gVCF holds germline calls, and all the samples are tumours")
    return ["All samples are tumours, so there are no germline calls and no callable regions"]


def without_tumours(reads: Sequence[SAMBundle], samples: Sequence[Sample]) -> list[SAMBundle]:
    return [own for own, sample in zip(reads, samples, strict=True) if not sample.is_tumour]


def recalibrate_normals(
    wiring: Wiring, reads: Sequence[SAMBundle], samples: Sequence[Sample]
) -> list[SAMBundle]:
    """Tumours keep their qualities, since their caller learns their errors better.

    Recalibration takes damage for misreading, and would lower every T and A in a fixed tumour.
    """
    normals = without_tumours(reads, samples)
    if len(normals) < len(reads) and wiring.settings.known_sites:
        wiring.pipeline.notes.append(
            "Tumours are not recalibrated: their caller learns their errors"
        )
    changed = dict(zip(normals, wiring.recalibrate(normals), strict=True)) if normals else {}
    return [changed.get(own, own) for own in reads]


def call_tumours(
    wiring: Wiring, reads: Sequence[SAMBundle], samples: Sequence[Sample], folder: Path | None
) -> VCFBundle | None:
    """Fill `pipeline["somatic"]` from the `reads` of all samples, if some are tumours."""
    if not (normals := normals_of(samples)):
        return None
    names, settings = {*normals, *normals.values()}, wiring.settings
    process = SomaticCallerProcess(
        "call somatic",
        wiring.reference,
        [own for own, sample in zip(reads, samples, strict=True) if sample.name in names],
        wiring.partitions,
        VCFBundle("somatic").keep(),
        normals=normals,
        germline_resource=settings.germline_resource,
        panel_of_normals=settings.panel_of_normals,
        settings=settings,
        footprints=wiring.footprints,
    )
    output = annotated(wiring, wiring.pipeline.add_process(process).output, INFO)
    if folder:
        wiring.write_variants(output, folder / SOMATIC)
    return output

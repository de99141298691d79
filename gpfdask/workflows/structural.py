"""Adds the structural caller to a pipeline, on either side of the caller of small variants."""

from collections.abc import Sequence

from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage.files import PathLike
from gpfdask.structural.process import StructuralCallerProcess
from gpfdask.structural.small_variants import SmallVariantFilterProcess
from gpfdask.workflows.samples import given_sexes, normals_of
from gpfdask.workflows.wiring import Wiring

STRUCTURAL = "structural.vcf.gz"


def find_structural(wiring: Wiring, reads: Sequence[SAMBundle], samples: Sequence[Sample]) -> None:
    """Add the search for events. Given reads before recalibration, it needs no pass of its own."""
    process = StructuralCallerProcess(
        "call structural",
        wiring.reference,
        reads,
        wiring.partitions,
        VCFBundle("events"),
        settings=wiring.settings,
        sexes=given_sexes(samples, wiring.settings.pedigree),
        normals=normals_of(samples),
    )
    wiring.pipeline.add_process(process)
    wiring.events, wiring.footprints = process.variants, process.footprints


def finish_structural(
    wiring: Wiring, events: VCFBundle, variants: Sequence[VCFBundle], path: PathLike | None
) -> None:
    """Fill `pipeline["structural"]` with the events, less what passes among the `variants`."""
    output = VCFBundle("structural").keep()
    process = SmallVariantFilterProcess("filter structural", events, variants, output)
    wiring.pipeline.add_process(process)
    if path:
        wiring.write_variants(output, path)

"""Adds each sample's consensus sequence to a pipeline."""

from collections.abc import Sequence
from pathlib import Path

from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.consensus.process import ConsensusProcess
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.messages import some_of
from gpfdask.qc.verdicts import Thresholds
from gpfdask.workflows.results_folder import sample_file
from gpfdask.workflows.wiring import Wiring


def check_consensus(samples: Sequence[Sample], folder: Path | None) -> list[str]:
    """Refuse a run that would write none. Return a note on the samples that get none."""
    if not folder:
        raise InputError("the consensus can be written only in an output folder")
    tumours = [sample.name for sample in samples if sample.is_tumour]
    if len(tumours) == len(samples):
        raise InputError("a tumour gets no consensus, and the sheet has no other sample")
    return [f"Tumours get no consensus: {some_of(tumours)}"] if tumours else []


def write_consensus(
    wiring: Wiring,
    variants: VCFBundle,
    gvcfs: Sequence[VCFBundle],
    reads: Sequence[SAMBundle],
    samples: Sequence[Sample],
    folder: Path,
) -> None:
    """A base needs the depth that makes no gap for the checks of coverage."""
    paths, aligned_paths = (
        [sample_file(folder, one.name, suffix) for one in samples if not one.is_tumour]
        for suffix in ("consensus.fa", "aligned.fa")
    )
    process = ConsensusProcess(
        "consensus",
        wiring.reference,
        variants,
        gvcfs,
        reads,
        wiring.partitions,
        paths,
        events=wiring.events,
        least_depth=Thresholds.of(wiring.settings.thresholds).gap_depth,
        low_fraction=wiring.settings.low_fraction,
        aligned_paths=aligned_paths if wiring.settings.ploidy == 1 else (),
    )
    wiring.pipeline.add_process(process)

"""Adds the callers to a pipeline, in the one order that `germline` and `call` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.caller.records import GVCF_INFO
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage.files import PathLike
from gpfdask.workflows.annotation import annotated
from gpfdask.workflows.consensus import write_consensus
from gpfdask.workflows.families import interpreted
from gpfdask.workflows.samples import given_sexes
from gpfdask.workflows.structural import finish_structural
from gpfdask.workflows.tumours import call_tumours, without_tumours
from gpfdask.workflows.wiring import Wiring

CALLABLE = "callable.bed"


class Calls(NamedTuple):
    reads: list[SAMBundle]  # that they are called from, without primers
    germline: VCFBundle | None  # None if all samples are tumours
    somatic: VCFBundle | None

    @property
    def bundles(self) -> list[VCFBundle]:
        return [one for one in (self.germline, self.somatic) if one]


def call_variants(
    wiring: Wiring,
    reads: Sequence[SAMBundle],
    samples: Sequence[Sample],
    *,
    only_gvcf: bool = False,
    gvcfs: Sequence[VCFBundle] = (),
    structural: PathLike | None = None,
    folder: Path | None = None,
) -> Calls:
    """Clip primers, then call and interpret the small variants of normal samples and of tumours.

    If `find_structural` came before, its events are finished, and written to `structural`.
    The callable regions, the consensus and the tumours' VCF are written to the `folder`.
    """
    clipped, variants = wiring.clip_primers(reads), None
    if normals := without_tumours(clipped, samples):
        sexes = given_sexes(samples, wiring.settings.pedigree)
        variants = wiring.call(normals, sexes, only_gvcf, gvcfs, folder and folder / CALLABLE)
        if wiring.settings.consensus and folder:
            write_consensus(wiring, variants, gvcfs, normals, samples, folder)
        if only_gvcf:
            variants = annotated(wiring, variants, GVCF_INFO)
        else:
            variants = interpreted(wiring, variants, sexes)
    calls = Calls(clipped, variants, call_tumours(wiring, clipped, samples, folder))
    if wiring.events:
        finish_structural(wiring, wiring.events, calls.bundles, structural)
    return calls

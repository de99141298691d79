"""The steps that a pedigree adds to a ready pipeline, before and after those of annotation."""

from collections.abc import Mapping

from gpfdask.bundles.resources import VCFBundle
from gpfdask.caller.records import INFO
from gpfdask.families.process import CompoundHeterozygoteProcess, FamilyProcess
from gpfdask.workflows.annotation import annotated, successor
from gpfdask.workflows.wiring import Wiring


def interpreted(wiring: Wiring, variants: VCFBundle, sexes: Mapping[str, str]) -> VCFBundle:
    """Add what the pedigree, the genes and other files tell. The result takes over the name.

    Consequences depend on the phase by inheritance, and compound heterozygotes on consequences.
    """
    settings, add = wiring.settings, wiring.pipeline.add_process
    if not settings.pedigree:
        return annotated(wiring, variants, INFO)
    output, phase = successor(variants, "called"), settings.runs("phase")
    add(FamilyProcess("family", variants, settings.pedigree, output, sexes=sexes, phase=phase))
    variants = annotated(wiring, output, INFO)
    if not settings.genes:
        return variants
    output = successor(variants, "annotated")
    add(CompoundHeterozygoteProcess("compound", variants, settings.pedigree, output, sexes=sexes))
    return output

"""Each stage alone, from file to file. Further keywords are those of `Settings`.

Each function but `index` returns a pipeline to `run()`. Reads are written sorted and indexed, as
BAM, CRAM or SAM by the output's suffix.
"""

import logging
from pathlib import Path
from typing import Any

from dask.system import CPU_COUNT

from gpfdask.aligner.index.building import Machine
from gpfdask.aligner.minibwa import Minibwa
from gpfdask.aligner.process import ALIGNERS, cached_files, check_aligner
from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.caller.joint_genotyping.process import GenotypeGVCFsProcess
from gpfdask.clusters.local import memory_limit
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.progress import Progress, no_progress
from gpfdask.engine.resource import as_list
from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.samplesheet import Sample
from gpfdask.jit import cache_folder
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.workflows.calling import call_variants
from gpfdask.workflows.estimates import Work, check_room_for_index
from gpfdask.workflows.families import interpreted
from gpfdask.workflows.samples import find_samples, forgotten_mates
from gpfdask.workflows.settings import Settings
from gpfdask.workflows.structural import find_structural
from gpfdask.workflows.tumours import check_tumours
from gpfdask.workflows.urls import accepting_urls
from gpfdask.workflows.wiring import Wiring


def index(
    reference: PathLike,
    aligner: str = "minibwa",
    cores: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Check the reference and build its index now, not in the first run. Return the folder.

    `progress(step, done, total)` is called as the work goes on.
    """
    check_aligner(aligner)
    machine = Machine(cores or CPU_COUNT, memory_limit(memory), progress or no_progress)
    check_room_for_index(existing(reference), aligner == Minibwa.name)
    machine.progress("check the reference", 0, 1)
    checked = Reference.open(reference)
    machine.progress("check the reference", 1, 1)
    folder = ALIGNERS[aligner].open(checked, machine).prefix.parent
    if cached := cached_files(aligner, checked):
        logging.getLogger("gpfdask").warning(
            f"{checked.path}.gpfdask cannot be written, so your cache, {cache_folder()}, has"
            f" {' and '.join(cached)}. That serves no other user, and a cluster only if all nodes"
            " share it. Otherwise have someone who can write there run this command"
        )
    return folder


@accepting_urls
def align(
    reference: PathLike,
    first: PathLike | None = None,
    second: PathLike | None = None,
    *,
    bam: Paths = (),
    output: PathLike,
    **settings: Any,
) -> Pipeline:
    """Align FASTQ, or the reads of `bam` files anew."""
    wiring = Wiring("align", reference, options := Settings(**settings))
    sample, *others = find_samples((first, second), bam, None, options)
    if others:
        raise InputError(f"align takes one sample, not both {sample.name} and {others[0].name}")
    wiring.pipeline.notes += forgotten_mates(first, second)
    wiring.expect([sample], Work(remap=True).writing(output))
    reads = wiring.load_lanes(sample) if sample.lanes else wiring.load(sample.alignments)
    wiring.partition(aligned := wiring.align([reads]), has_halos=False)
    wiring.write_reads(aligned, output)
    return wiring.pipeline


@accepting_urls
def markdup(
    reads: Paths,
    output: PathLike,
    *,
    metrics: PathLike | None = None,
    reference: PathLike | None = None,
    **settings: Any,
) -> Pipeline:
    """Flag duplicates, and write Picard's `metrics` if asked. Only CRAM needs the reference."""
    wiring = Wiring("markdup", reference, Settings(**settings))
    loaded = _loaded(wiring, reads, Work(markdup=True, compares=False).writing(output))
    wiring.partition(marked := wiring.markdup(loaded, metrics), has_halos=False)
    wiring.write_reads(marked, output)
    return wiring.pipeline


@accepting_urls
def realign(reference: PathLike, reads: Paths, output: PathLike, **settings: Any) -> Pipeline:
    """Realign around the indels of `known_sites`, and those that the reads show."""
    wiring = Wiring("realign", reference, Settings(**settings))
    wiring.partition(loaded := _loaded(wiring, reads, Work().writing(output)))
    wiring.write_reads(wiring.realign(loaded), output)
    return wiring.pipeline


@accepting_urls
def recalibrate(
    reference: PathLike | None,
    reads: Paths,
    output: PathLike,
    *,
    table: PathLike | None = None,
    apply_table: PathLike | None = None,
    **settings: Any,
) -> Pipeline:
    """Learn from `known_sites`, and write the `table` if asked.

    Or learn nothing, and use `apply_table`, which needs no reference.
    """
    wiring = Wiring("recalibrate", reference, options := Settings(**settings))
    if bool(options.known_sites) == bool(apply_table):
        raise InputError("recalibration needs either --known-sites to learn from, or --apply-table")
    if options.known_sites and not reference:
        raise InputError("learning from known sites needs the reference (-r)")
    work = Work(compares=not apply_table, surveys=not apply_table).writing(output)
    wiring.partition(loaded := _loaded(wiring, reads, work), has_halos=False)
    wiring.write_reads(wiring.recalibrate(loaded, table=table, apply_table=apply_table), output)
    return wiring.pipeline


@accepting_urls
def call(
    reference: PathLike,
    reads: Paths,
    output: PathLike | None = None,
    *,
    gvcf: bool = False,
    structural: PathLike | None = None,
    **settings: Any,
) -> Pipeline:
    """Call all samples jointly into `pipeline["variants"]`, or one into `pipeline["gvcf"]`.

    With `structural`, structural variants are called too, and written to that VCF.
    """
    wiring = Wiring("call", reference, options := Settings(**settings))
    samples = find_samples((None, None), reads, None, options)
    options.check_gvcf(gvcf)
    check_tumours(samples, options, gvcf)
    loaded = [wiring.load(sample.alignments, f" {sample.name}") for sample in samples]
    wiring.partition(loaded, samples)
    wiring.expect(samples, Work(surveys=True, structural=bool(structural), gvcf=gvcf))
    if structural:
        find_structural(wiring, loaded, samples)
    calls = call_variants(wiring, loaded, samples, only_gvcf=gvcf, structural=structural)
    if output and calls.germline:
        wiring.write_variants(calls.germline, output)
    return wiring.pipeline


@accepting_urls
def genotype(
    reference: PathLike, gvcfs: Paths, output: PathLike | None = None, **settings: Any
) -> Pipeline:
    """Join gVCFs into `pipeline["variants"]`."""
    wiring = Wiring("genotype", reference, options := Settings(**settings))
    process = GenotypeGVCFsProcess(
        "genotype",
        reference,
        gvcfs,
        VCFBundle("variants").keep(),
        known_sites=options.known_sites,
        hard_filters=options.hard_filters,
        partition_length=options.partition_length,
    )
    variants = interpreted(wiring, wiring.pipeline.add_process(process).output, {})
    if output:
        wiring.write_variants(variants, output)
    return wiring.pipeline


def _loaded(wiring: Wiring, reads: Paths, work: Work) -> list[SAMBundle]:
    loaded = wiring.load(paths := list(map(existing, as_list(reads))))
    wiring.expect([Sample("", alignments=paths)], work)
    return [loaded]

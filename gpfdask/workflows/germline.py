"""The whole job: from reads to germline variants."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.bundles.saved_reads import codec_names
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.resource import as_list
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask.workflows.estimates import Work
from gpfdask.workflows.results_folder import sample_file, write_results_to
from gpfdask.workflows.samples import find_samples, forgotten_mates, is_unaligned, known_sexes
from gpfdask.workflows.settings import Settings
from gpfdask.workflows.urls import accepting_urls
from gpfdask.workflows.wiring import Wiring

CAPPED, CALLABLE = "capped.bed", "callable.bed"


@accepting_urls
def germline(
    reference: PathLike,
    first: PathLike | None = None,
    second: PathLike | None = None,
    *,
    bam: Paths = (),
    samplesheet: PathLike | None = None,
    remap: bool = False,
    gvcf: bool = False,
    output: PathLike | None = None,
    keep: Literal["bam", "cram"] | None = None,
    force: bool = False,
    keep_checkpoints: bool = False,
    **settings: Any,
) -> Pipeline:
    """A pipeline that aligns, cleans and jointly calls its samples, into `pipeline["variants"]`.

    The reads are FASTQ files, `bam` files (whose alignments are kept, unless `remap`), or those
    of a `samplesheet`. With an `output` folder the results are written there too, with the reads
    if `keep` names a format; results of other inputs are replaced only with `force`. A run that
    fails leaves checkpoints there for the next, and so does any with `keep_checkpoints`. Further
    keywords are those of `Settings`.
    """
    wiring = Wiring("germline", reference, options := Settings(**settings))
    samples = find_samples((first, second), bam, samplesheet, options)
    folder = None if output is None else Path(output).expanduser().absolute()
    if keep and not folder:
        raise InputError("the reads can be kept only in an output folder")
    if keep_checkpoints and not folder:
        raise InputError("checkpoints can be kept only in an output folder")
    others = _other_files(options, samplesheet)
    work = Work(
        remap, options.runs("markdup"), surveys=True, gvcf=gvcf, written=keep, folder=folder
    )
    wiring.expect(samples, work, others)
    tags = [f" {sample.name}" if len(samples) > 1 else "" for sample in samples]
    sexes = known_sexes(samples)
    wiring.pipeline.notes += forgotten_mates(first, second)
    wiring.pipeline.notes += [f"Skipped on request: {stage}" for stage in options.skipped]

    def files(suffix: str) -> list[Path]:
        return [sample_file(folder, sample.name, suffix) for sample in samples] if folder else []

    reads = _aligned(wiring, samples, tags, remap, is_listed=samplesheet is not None)
    if options.runs("markdup"):
        reads = wiring.markdup(reads, files("duplicates.txt"))
    wiring.partition(reads)
    if options.runs("realign"):
        reads = wiring.realign(reads)
    before = reads if options.runs("recalibrate") and options.known_sites else []
    if options.runs("recalibrate"):
        reads = wiring.recalibrate(reads)
    gvcfs = [VCFBundle(f"gvcf{tag}").keep() for tag in tags if gvcf]
    variants = wiring.call(reads, sexes, gvcfs=gvcfs, callable_bed=folder and folder / CALLABLE)
    if options.runs("quality"):
        wiring.measure(reads, before, variants, folder)

    if gvcf and folder:
        wiring.write_gvcfs(gvcfs, files("g.vcf.gz"))
    if keep:
        wiring.write_reads(reads, files(keep))
    if folder:
        wiring.write_variants(variants, folder / VARIANTS)
        wiring.pipeline.reports[folder / CAPPED] = _capped_places
        choices = {"remap": remap, "gvcf": gvcf, "keep": keep}
        write_results_to(
            folder,
            wiring.pipeline,
            reference,
            samples,
            others,
            vars(options) | choices | {"packing": codec_names(options.packing)},
            force=force,
            keep_checkpoints=keep_checkpoints,
        )
    return wiring.pipeline


def _aligned(
    wiring: Wiring, samples: Sequence[Sample], tags: Sequence[str], remap: bool, is_listed: bool
) -> list[SAMBundle]:
    """A sample that `is_listed` in a sheet takes its name from there, whatever its files say."""
    inputs: list[Any] = []
    unaligned = []
    for sample, tag in zip(samples, tags, strict=True):
        if sample.lanes:
            inputs.append(wiring.load_lanes(sample, tag))
        else:
            inputs.append(wiring.load(sample.alignments, tag, sample.name if is_listed else None))
        files = sample.alignments
        if sample.lanes or remap or any(is_unaligned(path, wiring.reference) for path in files):
            unaligned.append(inputs[-1])
    aligned = dict(zip(unaligned, wiring.align(unaligned), strict=True)) if unaligned else {}
    return [aligned.get(reads, reads) for reads in inputs]


def _capped_places(pipeline: Pipeline) -> str:
    """BED of where only some of the reads were used, and by which process."""
    assert pipeline.record
    lines = []
    for process, places in pipeline.record.capped.items():
        for place in places:
            contig, _, span = place.rpartition(":")
            first, last = map(int, span.split("-"))
            lines.append(f"{contig}\t{first - 1}\t{last}\t{process}\n")
    return "".join(lines)


def _other_files(options: Settings, samplesheet: PathLike | None) -> list[Path]:
    paths = *as_list(options.known_sites), options.intervals, options.ploidy_regions, samplesheet
    return [existing(path) for path in paths if path]

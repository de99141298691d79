"""The whole job: from reads to germline variants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gpfdask.aligner.alt_contigs import alt_files
from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.workflows.annotation import write_tables
from gpfdask.workflows.consensus import check_consensus, write_consensus
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask.workflows.estimates import Work
from gpfdask.workflows.families import interpreted
from gpfdask.workflows.kept_reads import METRICS, Kept, KeptReads, facts_of
from gpfdask.workflows.quality import write_verdicts
from gpfdask.workflows.results_folder import sample_file, write_results_to
from gpfdask.workflows.samples import find_samples, forgotten_mates, given_sexes, is_unaligned
from gpfdask.workflows.settings import Settings
from gpfdask.workflows.structural import STRUCTURAL, find_structural, finish_structural
from gpfdask.workflows.tumours import (
    call_tumours,
    check_tumours,
    recalibrate_normals,
    without_tumours,
)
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
    parquet: bool = False,
    **settings: Any,
) -> Pipeline:
    """A pipeline that aligns, cleans and jointly calls its samples, into `pipeline["variants"]`.

    The reads are FASTQ files, `bam` files (whose alignments are kept, unless `remap`), or those
    of a `samplesheet`, whose tumours are called into `pipeline["somatic"]` instead. With an
    `output` folder the results are written there too, with the reads if `keep` names a format, and
    the variants also as `parquet`; results of other inputs are replaced only with `force`. A run
    that fails leaves checkpoints there for the next, and so does any with `keep_checkpoints`. Reads
    that the last run kept there are not aligned again. Further keywords are those of `Settings`.
    """
    options = Settings(**settings)
    samples = find_samples((first, second), bam, samplesheet, options)
    folder = None if output is None else Path(output).expanduser().absolute()
    if keep and not folder:
        raise InputError("the reads can be kept only in an output folder")
    if keep_checkpoints and not folder:
        raise InputError("checkpoints can be kept only in an output folder")
    if parquet and not folder:
        raise InputError("Parquet can be written only to an output folder")
    options.check_gvcf(gvcf)
    notes = check_tumours(samples, options, gvcf)
    notes += check_consensus(samples, folder) if options.consensus else []
    is_listed = samplesheet is not None
    others = options.files + ([existing(samplesheet)] if samplesheet else [])
    job = _Job(reference, samples, others, options, folder, is_listed, remap, gvcf, keep, parquet)
    pipeline = job.pipeline({})
    pipeline.notes += forgotten_mates(first, second) + notes
    pipeline.notes += [f"Skipped on request: {stage}" for stage in options.skipped]
    if folder:
        pipeline.reports[folder / CAPPED] = _capped_places
        if options.runs("quality"):
            write_verdicts(pipeline, folder)
        choices = {"remap": remap, "gvcf": gvcf, "keep": keep, "parquet": parquet}
        results = write_results_to(
            folder,
            pipeline,
            reference,
            samples,
            [*others, *alt_files(existing(reference))],
            options.recorded | choices,
            force=force,
            keep_checkpoints=keep_checkpoints,
        )
        facts = facts_of(samples, reference, options, remap, is_listed)
        pipeline.before_run = KeptReads(pipeline, results, facts, keep, job.pipeline)
    return pipeline


@dataclass(frozen=True)
class _Job:
    """What `germline` was asked to do."""

    reference: PathLike
    samples: Sequence[Sample]
    other_files: Sequence[Path]
    options: Settings
    folder: Path | None
    is_listed: bool  # the samples come from a sheet
    remap: bool
    gvcf: bool
    keep: str | None
    parquet: bool

    def pipeline(self, kept: Mapping[str, Kept]) -> Pipeline:
        """Wire the steps. The samples that have `kept` reads join the others at the caller."""
        options, folder, samples = self.options, self.folder, self.samples
        wiring = Wiring("germline", self.reference, options)
        self._expect(wiring, kept)
        tags = {sample.name: f" {sample.name}" * (len(samples) > 1) for sample in samples}
        new = [sample for sample in samples if sample.name not in kept]
        loaded = {name: wiring.load_kept(one.path, tags[name]) for name, one in kept.items()}

        def with_kept(reads: Sequence[SAMBundle]) -> list[SAMBundle]:
            by_name = loaded | {one.name: own for one, own in zip(new, reads, strict=True)}
            return [by_name[sample.name] for sample in samples]

        reads = _aligned(wiring, new, [tags[one.name] for one in new], self.remap, self.is_listed)
        if new and options.runs("markdup"):
            reads = wiring.markdup(reads, self._files(new, METRICS))
        known = {loaded[name].value.origin: one.downsampling for name, one in kept.items()}
        wiring.partition(with_kept(reads), samples, known)
        if new and options.runs("realign"):
            reads = wiring.realign(reads)
        events = options.runs("structural") and find_structural(wiring, with_kept(reads), samples)
        before = with_kept(reads) if options.runs("recalibrate") and options.known_sites else []
        if new and options.runs("recalibrate"):
            reads = recalibrate_normals(wiring, reads, new)

        cleaned, bed = with_kept(reads), folder and folder / CALLABLE
        normals = [sample for sample in samples if not sample.is_tumour]
        has_blocks = self.gvcf or options.consensus
        gvcfs = [VCFBundle(f"gvcf{tags[one.name]}") for one in normals if has_blocks]
        gvcfs = [own.keep() if self.gvcf else own for own in gvcfs]
        clipped, variants = wiring.clip_primers(cleaned), None
        if inherited := without_tumours(clipped, samples):
            sexes = given_sexes(samples, options.pedigree)
            variants = wiring.call(inherited, sexes, gvcfs=gvcfs, callable_bed=bed)
            if options.consensus:
                paths = self._files(normals, "consensus.fa")
                write_consensus(wiring, variants, gvcfs, inherited, events or None, paths)
            variants = interpreted(wiring, variants, sexes)
        somatic = call_tumours(wiring, clipped, samples, folder)
        if events:
            small = [one for one in (variants, somatic) if one]
            finish_structural(wiring, events, small, folder and folder / STRUCTURAL)
        if options.runs("quality"):
            wiring.measure(cleaned, before, folder)
            wiring.measure_amplicons(cleaned, folder)
            wiring.check_identity(clipped, samples, folder)
        if variants and options.runs("quality"):
            wiring.count_variants(variants, folder)
        if self.gvcf and folder:
            wiring.write_gvcfs(gvcfs, self._files(normals, "g.vcf.gz"))
        if new and self.keep:
            wiring.write_reads(reads, self._files(new, self.keep))
        if variants and folder:
            wiring.write_variants(variants, folder / VARIANTS)
        if folder:
            write_tables(wiring, list(filter(None, [variants, somatic])), folder, self.parquet)
        return wiring.pipeline

    def _expect(self, wiring: Wiring, kept: Mapping[str, Kept]) -> None:
        work = Work(
            self.remap and len(kept) < len(self.samples),
            self.options.runs("markdup"),
            surveys=True,
            structural=self.options.runs("structural"),
            gvcf=self.gvcf or self.options.consensus,
            written=self.keep,
            folder=self.folder,
        )
        samples = [
            Sample(one.name, alignments=[kept[one.name].path]) if one.name in kept else one
            for one in self.samples
        ]
        wiring.expect(samples, work, self.other_files)

    def _files(self, samples: Sequence[Sample], suffix: str) -> list[Path]:
        folder = self.folder
        return [sample_file(folder, sample.name, suffix) for sample in samples] if folder else []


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

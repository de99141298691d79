"""The whole job: from reads to germline variants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gpfdask.aligner.alt_contigs import alt_files
from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.qc.process import VariantQualityProcess
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.workflows.annotation import write_tables
from gpfdask.workflows.calling import Calls, call_variants
from gpfdask.workflows.consensus import check_consensus
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask.workflows.estimates import Work
from gpfdask.workflows.kept_reads import METRICS, Kept, KeptReads, facts_of
from gpfdask.workflows.quality import check_identity, check_reads, write_verdicts
from gpfdask.workflows.results_folder import sample_file, write_results_to
from gpfdask.workflows.samples import find_samples, forgotten_mates, is_unaligned
from gpfdask.workflows.settings import Settings
from gpfdask.workflows.structural import STRUCTURAL, find_structural
from gpfdask.workflows.tumours import check_tumours, recalibrate_normals
from gpfdask.workflows.urls import accepting_urls
from gpfdask.workflows.wiring import Wiring

CAPPED = "capped.bed"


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


class _Cleaned(NamedTuple):
    """The reads of each sample."""

    reads: list[SAMBundle]
    before_recalibration: list[SAMBundle]  # none, unless it changes them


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
        wiring, folder = Wiring("germline", self.reference, self.options), self.folder
        self._expect(wiring, kept)
        cleaned, gvcfs = self._clean(wiring, kept), self._gvcfs()
        structural = folder and folder / STRUCTURAL
        calls = call_variants(
            wiring, cleaned.reads, self.samples, gvcfs=gvcfs, structural=structural, folder=folder
        )
        if self.options.runs("quality"):
            self._check(wiring, cleaned, calls)
        if folder:
            if self.gvcf:
                wiring.write_gvcfs(gvcfs, self._files(self._normals, "g.vcf.gz"))
            self._keep(wiring, cleaned.reads, kept)
            if calls.germline:
                wiring.write_variants(calls.germline, folder / VARIANTS)
            write_tables(wiring, calls.bundles, folder, self.parquet)
        return wiring.pipeline

    def _clean(self, wiring: Wiring, kept: Mapping[str, Kept]) -> _Cleaned:
        """Align and clean the new samples. Structural variants are looked for on the way."""
        options, samples = self.options, self.samples
        new = [sample for sample in samples if sample.name not in kept]
        loaded = {name: wiring.load_kept(one.path, self._tag(name)) for name, one in kept.items()}

        def with_kept(reads: Sequence[SAMBundle]) -> list[SAMBundle]:
            by_name = loaded | {one.name: own for one, own in zip(new, reads, strict=True)}
            return [by_name[sample.name] for sample in samples]

        reads = self._aligned(wiring, new)
        if new and options.runs("markdup"):
            reads = wiring.markdup(reads, self._files(new, METRICS))
        known = {loaded[name].value.origin: one.downsampling for name, one in kept.items()}
        wiring.partition(with_kept(reads), samples, known)
        if new and options.runs("realign"):
            reads = wiring.realign(reads)
        if options.runs("structural"):
            find_structural(wiring, with_kept(reads), samples)
        before = with_kept(reads) if options.runs("recalibrate") and options.known_sites else []
        if new and options.runs("recalibrate"):
            reads = recalibrate_normals(wiring, reads, new)
        return _Cleaned(with_kept(reads), before)

    def _aligned(self, wiring: Wiring, samples: Sequence[Sample]) -> list[SAMBundle]:
        """A sample that is listed in a sheet takes its name from there, whatever its files say."""
        inputs: list[Any] = []
        unaligned = []
        for sample in samples:
            tag, files = self._tag(sample.name), sample.alignments
            if sample.lanes:
                inputs.append(wiring.load_lanes(sample, tag))
            else:
                inputs.append(wiring.load(files, tag, sample.name if self.is_listed else None))
            if sample.lanes or self.remap or any(is_unaligned(x, self.reference) for x in files):
                unaligned.append(inputs[-1])
        aligned = dict(zip(unaligned, wiring.align(unaligned), strict=True)) if unaligned else {}
        return [aligned.get(reads, reads) for reads in inputs]

    def _gvcfs(self) -> list[VCFBundle]:
        """The consensus needs them too, but does not keep them."""
        samples = self._normals if self.gvcf or self.options.consensus else []
        gvcfs = [VCFBundle(f"gvcf{self._tag(sample.name)}") for sample in samples]
        return [own.keep() if self.gvcf else own for own in gvcfs]

    def _check(self, wiring: Wiring, cleaned: _Cleaned, calls: Calls) -> None:
        check_reads(wiring, cleaned.reads, cleaned.before_recalibration, self.folder)
        check_identity(wiring, calls.reads, self.samples, self.folder)
        if calls.germline:
            process = VariantQualityProcess("variant quality", calls.germline, folder=self.folder)
            wiring.pipeline.add_process(process)

    def _keep(self, wiring: Wiring, reads: Sequence[SAMBundle], kept: Mapping[str, Kept]) -> None:
        """Write the reads of the new samples, if that is asked for."""
        new = [at for at, sample in enumerate(self.samples) if sample.name not in kept]
        if new and self.keep:
            paths = self._files([self.samples[at] for at in new], self.keep)
            wiring.write_reads([reads[at] for at in new], paths)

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

    @property
    def _normals(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.is_tumour]

    def _tag(self, sample: str) -> str:
        """What ends the names of a sample's resources."""
        return f" {sample}" * (len(self.samples) > 1)

    def _files(self, samples: Sequence[Sample], suffix: str) -> list[Path]:
        folder = self.folder
        return [sample_file(folder, sample.name, suffix) for sample in samples] if folder else []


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

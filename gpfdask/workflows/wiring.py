"""Adds the stages to a pipeline, with one set of settings and the usual names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpfdask.aligner.process import BwaMemProcess
from gpfdask.bundles.loader import FileLoader
from gpfdask.bundles.resources import FASTQPairBundle, PartitionInfoBundle, SAMBundle, VCFBundle
from gpfdask.caller.process import HaplotypeCallerProcess
from gpfdask.cleaner.duplicates.process import MarkDuplicateProcess
from gpfdask.cleaner.primers.process import PrimerClipProcess
from gpfdask.cleaner.realignment.process import IndelRealignProcess
from gpfdask.cleaner.recalibration.process import BaseRecalibrationProcess
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.formats import contig_names
from gpfdask.formats.samplesheet import Sample
from gpfdask.partitions.downsampling import Downsampling
from gpfdask.steps.repartitioner import PARTITION_LENGTH, ReadRepartitioner
from gpfdask.steps.sam_writer import SAMWriterProcess
from gpfdask.steps.vcf_writer import VCFWriterProcess
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.workflows.estimates import Work, needs_of
from gpfdask.workflows.samples import (
    lowest_fraction,
    refuse_long_reads,
)
from gpfdask.workflows.settings import Settings


class Wiring:
    """Each stage takes all the samples. A `tag` ends the names of one sample's resources."""

    def __init__(self, name: str, reference: PathLike | None, settings: Settings) -> None:
        self.pipeline, self.settings = Pipeline(name), settings
        self.reference: Any = reference  # None only for the stages that can do without
        self.partitions = PartitionInfoBundle("partitions")
        # The structural events, and where they bear on small variants, once they are looked for.
        self.events: VCFBundle | None = None
        self.footprints: Resource | None = None

    def expect(self, samples: Sequence[Sample], work: Work, others: Sequence[Path] = ()) -> None:
        """Estimate the memory and the disk, for the check before the work."""
        self.pipeline.needs = needs_of(self.reference, samples, self.settings, work, others)

    def load(self, paths: Paths, tag: str = "", sample: str | None = None) -> SAMBundle:
        files = list(map(existing, as_list(paths)))
        for path in files if self.reference else ():  # marking duplicates suits any length
            refuse_long_reads(path, self.reference)
        sample, packing = sample or self.settings.sample, self.settings.packing
        reads = FileLoader.load_sam(files, self.reference, sample=sample, packing=packing)
        contig_names.check_for_sam(reads.header.contigs.names, reads.origin, contig_names.IN_HEADER)
        return SAMBundle.defined(f"reads{tag}", reads)

    def load_kept(self, path: Path, tag: str = "") -> SAMBundle:
        """Load cleaned reads that gpfdask itself wrote."""
        reads = FileLoader.load_sam(path, self.reference, packing=self.settings.packing)
        return SAMBundle.defined(f"kept{tag}", reads)

    def load_lanes(self, sample: Sample, tag: str = "") -> FASTQPairBundle:
        return FASTQPairBundle.defined(f"reads{tag}", sample.lanes)

    def align(self, reads: Sequence[FASTQPairBundle | SAMBundle]) -> list[SAMBundle]:
        process = BwaMemProcess(
            "align",
            self.reference,
            reads,
            _bundles("aligned", reads),
            aligner=self.settings.aligner,
            chunk_bases=self.settings.chunk_bases,
            packing=self.settings.packing,
        )
        return as_list(self._add(process))

    def markdup(self, reads: Sequence[SAMBundle], metrics: Paths | None = None) -> list[SAMBundle]:
        process = MarkDuplicateProcess(
            "markdup",
            reads,
            _bundles("deduplicated", reads),
            metrics=metrics,
            optical_distance=self.settings.optical_distance,
        )
        return as_list(self._add(process))

    def partition(
        self,
        reads: Sequence[SAMBundle],
        samples: Sequence[Sample] = (),
        downsamplings: Mapping[str, Downsampling] | None = None,
        has_halos: bool = True,
    ) -> None:
        """`samples` are those of the reads, if they are to be called."""
        length = self.settings.partition_length
        length = PARTITION_LENGTH if length is None else length
        lowest = [lowest_fraction(sample, self.settings) for sample in samples]
        process = ReadRepartitioner(
            "partition", reads, self.partitions, partition_length=length, lowest_fractions=lowest
        )
        process.heeds_molecules, process.has_amplicons = has_halos, bool(self.settings.primers)
        process.downsamplings.update(downsamplings or {})
        self._add(process)

    def realign(self, reads: Sequence[SAMBundle]) -> list[SAMBundle]:
        process = IndelRealignProcess(
            "realign",
            self.reference,
            reads,
            self.partitions,
            _bundles("realigned", reads),
            known_sites=self.settings.known_sites,
        )
        return as_list(self._add(process))

    def recalibrate(
        self,
        reads: Sequence[SAMBundle],
        table: PathLike | None = None,
        apply_table: PathLike | None = None,
    ) -> list[SAMBundle]:
        process = BaseRecalibrationProcess(
            "recalibrate",
            self.reference,
            reads,
            self.partitions,
            _bundles("recalibrated", reads),
            known_sites=self.settings.known_sites,
            table=table,
            apply_table=apply_table,
            bins=self.settings.quality_bins,
            keep_original=self.settings.keep_original_qualities,
        )
        return as_list(self._add(process))

    def clip_primers(self, reads: Sequence[SAMBundle]) -> list[SAMBundle]:
        """Give the reads that small variants are called from."""
        process = PrimerClipProcess(
            "primers",
            self.reference,
            reads,
            self.partitions,
            _bundles("clipped", reads),
            primers=self.settings.primers,
        )
        return as_list(self._add(process))

    def call(
        self,
        reads: Sequence[SAMBundle],
        sexes: Mapping[str, str],
        gvcf: bool = False,
        gvcfs: Sequence[VCFBundle] = (),
        callable_bed: PathLike | None = None,
    ) -> VCFBundle:
        process = HaplotypeCallerProcess(
            "call gvcf" if gvcf else "call",
            self.reference,
            reads,
            self.partitions,
            VCFBundle("gvcf" if gvcf else "variants").keep(),
            known_sites=self.settings.known_sites,
            settings=self.settings,
            gvcf=gvcf,
            gvcfs=gvcfs,
            sexes=sexes,
            callable_bed=callable_bed,
            phase=self.settings.runs("phase"),
            footprints=self.footprints,
        )
        return as_list(self._add(process))[0]

    def write_reads(self, reads: Sequence[SAMBundle], paths: Paths) -> None:
        name = f"write {reads[0].name.partition(' ')[0]}"
        self._add(SAMWriterProcess(name, reads, self.partitions, paths, reference=self.reference))

    def write_variants(self, variants: VCFBundle, path: PathLike) -> None:
        self._add(VCFWriterProcess(f"write {variants.name}", variants, path))

    def write_gvcfs(self, gvcfs: Sequence[VCFBundle], paths: Paths) -> None:
        self._add(VCFWriterProcess("write gvcf", gvcfs, paths))

    def _add(self, process: Process) -> Any:
        return self.pipeline.add_process(process).output


def _bundles(name: str, inputs: Sequence[Resource]) -> list[SAMBundle]:
    """A new bundle for each input, with the tag of its sample."""
    return [SAMBundle("".join([name, *one.name.partition(" ")[1:]])) for one in inputs]

"""Adds the stages to a pipeline, with one set of settings and the usual names."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpfdask.aligner.process import BwaMemProcess
from gpfdask.bundles.repartitioner import PARTITION_LENGTH, ReadRepartitioner
from gpfdask.bundles.resources import FASTQPairBundle, PartitionInfoBundle, SAMBundle, VCFBundle
from gpfdask.bundles.writers import SAMWriterProcess, VCFWriterProcess
from gpfdask.caller.process import HaplotypeCallerProcess
from gpfdask.cleaner.duplicates.process import MarkDuplicateProcess
from gpfdask.cleaner.realignment.process import IndelRealignProcess
from gpfdask.cleaner.recalibration.process import BaseRecalibrationProcess
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process
from gpfdask.files import PathLike
from gpfdask.workflows.settings import Settings


class Wiring:
    """`tag` tells the processes and resources of one sample from those of the others."""

    def __init__(self, name: str, reference: PathLike | None, settings: Settings) -> None:
        self.pipeline, self.settings = Pipeline(name), settings
        self.reference: Any = reference  # None only for the stages that can do without
        self.partitions = PartitionInfoBundle("partitions")

    def align(self, reads: FASTQPairBundle | SAMBundle, tag: str = "") -> SAMBundle:
        settings, output = self.settings, SAMBundle(f"aligned{tag}")
        return self._add(
            BwaMemProcess(
                f"align{tag}",
                self.reference,
                reads,
                output,
                aligner=settings.aligner,
                chunk_bases=settings.chunk_bases,
                packing=settings.packing,
            )
        )

    def markdup(
        self, reads: SAMBundle, tag: str = "", metrics: PathLike | None = None
    ) -> SAMBundle:
        output, distance = SAMBundle(f"deduplicated{tag}"), self.settings.optical_distance
        return self._add(
            MarkDuplicateProcess(
                f"markdup{tag}", reads, output, metrics=metrics, optical_distance=distance
            )
        )

    def partition(self, reads: Sequence[SAMBundle]) -> None:
        length = self.settings.partition_length
        length = PARTITION_LENGTH if length is None else length
        self._add(ReadRepartitioner("partition", reads, self.partitions, partition_length=length))

    def realign(self, reads: SAMBundle, tag: str = "") -> SAMBundle:
        wires = self.reference, reads, self.partitions, SAMBundle(f"realigned{tag}")
        return self._add(
            IndelRealignProcess(f"realign{tag}", *wires, known_sites=self.settings.known_sites)
        )

    def recalibrate(self, reads: SAMBundle, tag: str = "", **tables: PathLike | None) -> SAMBundle:
        return self._add(
            BaseRecalibrationProcess(
                f"recalibrate{tag}",
                self.reference,
                reads,
                self.partitions,
                SAMBundle(f"recalibrated{tag}"),
                known_sites=self.settings.known_sites,
                table=tables.get("table"),
                apply_table=tables.get("apply_table"),
                bins=self.settings.quality_bins,
                keep_original=self.settings.keep_original_qualities,
            )
        )

    def call(
        self,
        reads: Sequence[SAMBundle],
        sexes: Mapping[str, str],
        gvcf: bool = False,
        tag: str = "",
    ) -> VCFBundle:
        return self._add(
            HaplotypeCallerProcess(
                f"call gvcf{tag}" if gvcf else "call",
                self.reference,
                reads,
                self.partitions,
                VCFBundle(f"gvcf{tag}" if gvcf else "variants").keep(),
                known_sites=self.settings.known_sites,
                settings=self.settings,
                gvcf=gvcf,
                sample=self.settings.sample,
                sexes=sexes,
            )
        )

    def write_reads(self, reads: SAMBundle, path: PathLike) -> None:
        self._add(
            SAMWriterProcess(
                f"write {reads.name}", reads, self.partitions, path, reference=self.reference
            )
        )

    def write_variants(self, variants: VCFBundle, path: PathLike) -> None:
        self._add(VCFWriterProcess(f"write {variants.name}", variants, path))

    def _add(self, process: Process) -> Any:
        return self.pipeline.add_process(process).output

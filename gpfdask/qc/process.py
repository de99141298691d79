"""The measures as processes. Their tables go into the record of the run."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.engine.by_sample import Sums, flattened
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks, total
from gpfdask.errors import PipelineError
from gpfdask.formats.header import SamHeader
from gpfdask.formats.intervals import Interval, read_intervals
from gpfdask.formats.tsv import write_tsv
from gpfdask.partitions.partition import Partition
from gpfdask.qc import lanes, multiqc, variants
from gpfdask.qc.coverage import TARGETED, Layout
from gpfdask.qc.coverage_findings import CoverageCheck, notes_on
from gpfdask.qc.depth import Windows
from gpfdask.qc.lanes import Lanes
from gpfdask.qc.measures import Extent, Measures
from gpfdask.qc.samples import SampleNames, by_sample, stacked
from gpfdask.qc.targets import Targets
from gpfdask.qc.verdicts import Thresholds, hand_in
from gpfdask.reads.ragged import Array
from gpfdask.reads.stacks import Stacking
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, existing
from gpfdask.variants.header import VcfHeader

COVERAGE_TABLES = "contigs", "gaps"
TARGET_TABLES, GENOME_TABLES = ("targets", "genes"), ("gc_bias",)
RAW_TABLES = "lanes", "cycles"

Limits = Thresholds | Mapping[str, float] | None


class ReadQualityProcess(PartitionCollector):
    """Measures and judges each sample's coverage, with its insert sizes and qualities.

    Its output is a dict of tables. `before` are the same samples before recalibration. The tables
    of coverage and MultiQC's files go into `folder`. With `intervals`, which need the `reference`,
    each target and gene is measured too. Duplicates add to the depth as far as the caller uses
    them, as it does for amplicons.
    """

    cost = 0.1
    surveys = surveys_alignments = True

    def __init__(
        self,
        name: str,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Resource | None = None,
        *,
        before: Samples = (),
        folder: PathLike | None = None,
        reference: PathLike | None = None,
        intervals: PathLike | None = None,
        thresholds: Limits = None,
    ) -> None:
        reads, before = as_list(reads), as_list(before)
        if before and len(before) != len(reads):
            raise PipelineError(f"'{name}' needs the earlier reads of all its samples, or of none")
        if intervals and not reference:
            raise PipelineError(f"'{name}' needs a reference, to place its intervals")
        self.input_count, self.folder, self.intervals = len(reads), folder, intervals
        self.thresholds = Thresholds.of(thresholds or {})
        super().__init__(name, reads + before, partition_info, output, reference=reference)

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self._read_targets(run)  # so that a fault in the file is found before the work
        others = TARGET_TABLES if self.intervals else GENOME_TABLES if self.reference else ()
        self.staged = _staged(self.folder, [multiqc.COVERAGE, multiqc.INSERT_SIZES], run)
        self.written = _staged_tables(self.folder, [*COVERAGE_TABLES, *others], run)

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        contigs, listed = headers[0].contigs, self._read_targets(run)
        run.forget((self.name, "targets"))
        known = self.reference.contigs if self.reference else {}
        lacking = sorted({interval.contig for interval in listed} - set(contigs.names))
        targets = Targets.of(listed, contigs, {name: known[name].length for name in lacking})
        self.layout = Layout(contigs, Windows.of(contigs), targets, self.thresholds.gap_depth)
        self.samples = SampleNames.of(headers[: self.input_count], self.reads[: self.input_count])

    def survey(self, partition: Partition) -> Sums:
        if partition.input >= self.input_count:  # the reads before recalibration
            return Sums()
        samples = by_sample(partition.header, partition.owned_reads())
        return Sums({name: Stacking.of(own, np.ones(own.size, bool)) for name, own in samples})

    def summarize(self, totals: Sequence[Sums], headers: Sequence[Any], run: Run) -> list[Any]:
        self.duplicate_shares = [own.duplicate_share for own in self.samples.sums(totals).values()]
        return [self.duplicate_shares] * len(totals)

    def collect(self, *partitions: Partition) -> Array:
        """The measures of each sample, in an array so that they add up one by one."""
        owned = [(partition.header, partition.owned_reads()) for partition in partitions]
        reads, before = map(self.samples.reads, (owned, owned[self.input_count :]))
        extent = Extent.of(partitions[0], self.layout)
        samples = zip(reads, before, partitions[0].summary, strict=True)
        return np.array([Measures.of(*own, extent, self.layout) for own in samples], object)

    def finish(self, results: Sequence[Future], run: Run) -> None:
        (sums,) = run.gather(f"{self.name}: add up", [total(results)])
        genes, names = self.layout.targets.genes(), self.samples.names
        samples = [own.tables(x, self.layout, genes) for x, own in zip(names, sums, strict=True)]
        checks = list(map(CoverageCheck, samples, self.duplicate_shares))
        tables = stacked(samples)
        tables.pop(TARGETED, None)
        for path, text in zip(self.staged, (multiqc.coverage, multiqc.insert_sizes), strict=False):
            path.write_text(text(tables["histograms"]), encoding="utf-8")
        _publish(self, tables, self.written, run)
        findings = flattened(check.findings(self.thresholds) for check in checks)
        hand_in(run.record, pd.DataFrame([check.figures for check in checks]), findings)
        for note in notes_on(checks, self.thresholds):
            run.note(note)

    def _read_targets(self, run: Run) -> list[Interval]:
        if not (self.intervals and self.reference):
            return []
        run.protect(path := existing(self.intervals))
        return run.once(
            (self.name, "targets"), functools.partial(read_intervals, path, self.reference)
        )


class RawReadsProcess(PartitionCollector):
    """Measures and judges each lane's qualities, bases, adapters and poly-G, by cycle.

    Give it the reads before recalibration. Its output is a dict of tables, which are also written
    into `folder`.
    """

    cost = 0.05
    surveys = True  # all its counting is done there, since surveys are added up as they come

    def __init__(
        self,
        name: str,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Resource | None = None,
        *,
        folder: PathLike | None = None,
        thresholds: Limits = None,
    ) -> None:
        self.folder, self.thresholds = folder, Thresholds.of(thresholds or {})
        self.earlier: dict[str, Lanes] = {}  # by sample, if its reads are recalibrated by now
        self.counted: dict[str, Lanes] = {}
        super().__init__(name, reads, partition_info, output)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"earlier": {}, "counted": {}}  # the workers need neither

    def prepare(self, run: Run) -> None:
        self.written = _staged_tables(self.folder, RAW_TABLES, run)

    def survey(self, partition: Partition) -> Sums:
        samples = by_sample(header := partition.header, partition.owned_reads())
        return Sums({name: Lanes.of(header, own) for name, own in samples})

    def summarize(self, totals: Sequence[Sums], headers: Sequence[Any], run: Run) -> list[None]:
        self.counted = SampleNames.of(headers, self.reads).sums(totals) | self.earlier
        return [None] * len(totals)

    def collect(self, *partitions: Partition) -> None:
        return None

    def finish(self, results: Sequence[Future], run: Run) -> None:
        tables = stacked([own.tables(sample) for sample, own in self.counted.items()])
        _publish(self, tables, self.written, run)
        figures = {sample: own.figures() for sample, own in self.counted.items()}
        rows = [{"sample": sample} | lanes.overall(own) for sample, own in figures.items()]
        findings = (lanes.findings(*sample, self.thresholds) for sample in figures.items())
        hand_in(run.record, pd.DataFrame(rows), flattened(findings))


class VariantQualityProcess(Process):
    """Counts each sample's variants by kind, with Ti/Tv. MultiQC's file goes into `folder`."""

    cost = 0.05

    def __init__(
        self,
        name: str,
        calls: VCFBundle,
        output: Resource | None = None,
        *,
        folder: PathLike | None = None,
    ) -> None:
        self.calls, self.folder = calls, folder
        super().__init__(name, [calls], [output or Resource(name)])

    def prepare(self, run: Run) -> None:
        self.staged = _staged(self.folder, [multiqc.VARIANTS], run)

    def run(self, run: Run) -> None:
        calls = self.calls.value
        counts = tasks("count_variants", _count, run.batches(calls.parts), shared(calls.header))
        (sums,) = run.gather(self.name, [total(counts)], watch=counts)
        table = variants.summary(sums, calls.header.samples)
        for path in self.staged:
            path.write_text(multiqc.variants(table), encoding="utf-8")
        run.record.tables["variant_summary"] = table
        self.output.define(table)


def _count(parts: Sequence[pa.Table], header: VcfHeader) -> Array:
    return np.sum([variants.count_variants(table, header) for table in parts], axis=0)


def _staged(folder: PathLike | None, names: Sequence[str], run: Run) -> list[Path]:
    return [] if folder is None else [run.staged(Path(folder, name)) for name in names]


def _staged_tables(folder: PathLike | None, names: Sequence[str], run: Run) -> dict[str, Path]:
    return dict(zip(names, _staged(folder, [f"{name}.tsv" for name in names], run), strict=False))


def _publish(
    process: Process, tables: dict[str, pd.DataFrame], paths: Mapping[str, Path], run: Run
) -> None:
    for name, path in paths.items():
        write_tsv(tables[name], path)
    run.record.tables.update(tables)
    process.output.define(tables)

"""The measures as processes. Their tables go into the record of the run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks, total
from gpfdask.errors import PipelineError
from gpfdask.formats.header import SamHeader
from gpfdask.formats.intervals import read_intervals, to_spans
from gpfdask.partitions.partition import Partition
from gpfdask.qc import multiqc, variants
from gpfdask.qc.depth import Targets, Windows
from gpfdask.qc.measures import Measures
from gpfdask.reads.genome import GRID
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import Stacking
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, existing
from gpfdask.variants.header import VcfHeader


class ReadQualityProcess(PartitionCollector):
    """Measures each sample's depth, insert sizes and qualities. Its output is a dict of tables.

    `before` are the same samples before recalibration. MultiQC's files go into `folder`.
    With `intervals`, which need the `reference`, the depth on them is measured too. Duplicates
    add to the depth as far as the caller uses them, as it does for amplicons.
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
    ) -> None:
        reads, before = as_list(reads), as_list(before)
        if before and len(before) != len(reads):
            raise PipelineError(f"'{name}' needs the earlier reads of all its samples, or of none")
        if intervals and not reference:
            raise PipelineError(f"'{name}' needs a reference, to place its intervals")
        self.sample_count, self.folder, self.intervals = len(reads), folder, intervals
        super().__init__(name, reads + before, partition_info, output, reference=reference)

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self.staged = _staged(self.folder, [multiqc.COVERAGE, multiqc.INSERT_SIZES], run)

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.windows = Windows.of(contigs := headers[0].contigs)
        path, reference = self.intervals, self.reference
        listed = read_intervals(existing(path), reference) if path and reference else []
        self.targets = Targets.of(to_spans(listed, contigs), self.windows.origins)
        inputs = zip(headers[: self.sample_count], self.reads, strict=False)
        self.names = ["+".join(header.samples) or bundle.name for header, bundle in inputs]

    def survey(self, partition: Partition) -> Stacking:
        return Stacking.of(partition.reads, partition.owned)

    def collect(self, *partitions: Partition) -> Array:
        """The measures of each sample, in an array so that they add up one by one."""
        owned = [partition.owned_reads() for partition in partitions]
        reads = owned[: self.sample_count]
        before = owned[self.sample_count :] or [Reads.empty()] * len(reads)
        spans = partitions[0].spans
        seam = partitions[0].info.longest_span + GRID  # realignment may have lengthened a read
        shares = [partition.summary.duplicate_share for partition in partitions]
        found = [
            Measures.of(own, old, share, spans, seam, self.windows, self.targets)
            for own, old, share in zip(reads, before, shares, strict=False)
        ]
        return np.array(found, object)

    def finish(self, results: Sequence[Future], run: Run) -> None:
        (sums,) = run.gather(f"{self.name}: add up", [total(results)])
        contigs = self.partitioning.value.contigs
        samples = [measures.tables(contigs, self.targets) for measures in sums]
        tables = {name: self._stacked([own[name] for own in samples]) for name in samples[0]}
        for path, text in zip(self.staged, (multiqc.coverage, multiqc.insert_sizes), strict=False):
            path.write_text(text(tables["histograms"]), encoding="utf-8")
        run.record.tables.update(tables)
        self.output.define(tables)

    def _stacked(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        stacked = pd.concat(tables, keys=self.names, names=["sample"])
        return stacked.reset_index("sample").reset_index(drop=True)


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

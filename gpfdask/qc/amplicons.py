"""Measures each amplicon of a primer scheme in each sample, and names those that dropped out."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle
from gpfdask.cleaner.primers.ends import SLACK, Ends, aligned_rows, ends_of
from gpfdask.cleaner.primers.process import load_scheme
from gpfdask.engine.by_sample import Sums
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.formats.header import Contigs, SamHeader
from gpfdask.formats.tsv import write_tsv
from gpfdask.messages import some_of
from gpfdask.partitions.partition import Partition
from gpfdask.qc.samples import SampleNames, by_sample
from gpfdask.qc.verdicts import Finding, Thresholds, hand_in, level_above
from gpfdask.reads import flags
from gpfdask.reads.genome import coordinate
from gpfdask.reads.molecules import has_molecule
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, existing

AMPLICONS = "amplicons"
EDGES = ["start", "insert_start", "insert_end", "end"]
MOST_NAMED = 5


class Tiles(NamedTuple):
    """Amplicons as coordinates, by their starts. One across a circle's origin has two tiles."""

    edges: Array  # a row for each of EDGES
    amplicon: Array
    amplicons: int

    @staticmethod
    def of(amplicons: pd.DataFrame, contigs: Contigs) -> "Tiles":
        numbers = amplicons.contig.map({name: at for at, name in enumerate(contigs.names)})
        rows = np.flatnonzero(numbers.notna())
        contig, edges = numbers.iloc[rows].to_numpy(np.int64), amplicons[EDGES].to_numpy(np.int64)
        whole = coordinate(contig, edges[rows].T)
        wraps = whole[3] < whole[0]
        past_origin = whole[:, wraps]
        past_origin[:2] = coordinate(contig, 0 * contig)[wraps]
        whole[2:, wraps] = coordinate(contig, contigs.lengths[contig])[wraps]
        edges, rows = np.hstack([whole, past_origin]), np.r_[rows, rows[wraps]]
        order = np.argsort(edges[0], kind="stable")
        return Tiles(edges[:, order], rows[order], len(amplicons))

    def measure(self, reads: Reads) -> Array:
        """Rows of each amplicon's reads, and of the bases of its insert that they span."""
        rows = aligned_rows(reads)
        is_copy = has_molecule(reads.tags) & (reads.flag & flags.DUPLICATE != 0)
        left, right = ends_of(reads, rows[(reads.mapq[rows] > 0) & ~is_copy[rows]])
        own = self._owners(left, right)
        start, end, own = left.read[own >= 0], -right.read[own >= 0], own[own >= 0]
        bases = (np.minimum(end, self.edges[2, own]) - np.maximum(start, self.edges[1, own])).clip(
            0
        )
        sums = [np.bincount(self.amplicon[own], x, self.amplicons) for x in (bases > 0, bases)]
        return np.array(sums, np.int64)

    def _owners(self, left: Ends, right: Ends) -> Array:
        """The tile that holds each molecule, or -1. Of several, that at whose primers it ends."""
        first, last = left.molecule, -right.molecule
        highest = self.edges[0].searchsorted(first + SLACK, "right") - 1
        lowest = np.maximum.accumulate(self.edges[3]).searchsorted(last - SLACK)
        owners, best = np.full(len(first), -1), np.zeros(len(first), np.int64)
        for back in range((highest - lowest).max(initial=-1) + 1):
            tile = np.maximum(highest - back, 0)
            _, insert_start, insert_end, end = self.edges[:, tile]
            at_primers = (
                (first <= insert_start) & ~left.is_open,
                (last >= insert_end) & ~right.is_open,
            )
            fit = 1 + np.sum(at_primers, axis=0)
            fit *= (highest >= back) & (last - SLACK <= end)
            owners = np.select([fit > best, fit == best], [tile, -1], owners)
            best = np.maximum(best, fit)
        return owners


class AmpliconQualityProcess(PartitionCollector):
    """Measures the depth of each amplicon of the scheme `primers`, and judges each sample by them.

    Give it reads that still have their primers. Its output is a table, which is also written into
    `folder`.
    """

    cost = 0.02
    surveys = surveys_alignments = True  # all its counting is done there

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Resource | None = None,
        *,
        primers: PathLike,
        folder: PathLike | None = None,
        thresholds: Thresholds | Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(name, reads, partition_info, output, reference=reference)
        self.primers, self.folder = existing(primers), folder
        self.thresholds = Thresholds.of(thresholds or {})

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        self.amplicons = load_scheme(self.primers, self.reference, run).amplicons
        lengths = self.amplicons.contig.map(lambda name: self.reference.contigs[name].length)
        self.insert_lengths = (self.amplicons.insert_end - self.amplicons.insert_start) % lengths
        self.staged = run.staged(Path(self.folder, f"{AMPLICONS}.tsv")) if self.folder else None

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.tiles = Tiles.of(self.amplicons, headers[0].contigs)

    def survey(self, partition: Partition) -> Sums:
        samples = by_sample(partition.header, partition.owned_reads())
        return Sums({name: self.tiles.measure(reads) for name, reads in samples})

    def summarize(self, totals: Sequence[Sums], headers: Sequence[Any], run: Run) -> list[None]:
        counts = SampleNames.of(headers, self.reads).sums(totals)
        tables = {name: self._table(name, *own) for name, own in counts.items()}
        run.record.tables[AMPLICONS] = pd.concat(tables.values(), ignore_index=True)
        if len(self.amplicons):
            dropped = [int(table.dropped.sum()) for table in tables.values()]
            figures = pd.DataFrame({"sample": list(tables), "dropped_amplicons": dropped})
            hand_in(run.record, figures, findings(tables, self.thresholds))
        return [None] * len(totals)

    def collect(self, *partitions: Partition) -> None:
        return None

    def finish(self, results: Sequence[Future], run: Run) -> None:
        if self.staged:
            write_tsv(run.record.tables[AMPLICONS], self.staged)
        self.output.define(run.record.tables[AMPLICONS])

    def _table(self, sample: str, reads: Array, bases: Array) -> pd.DataFrame:
        depth = bases / self.insert_lengths.clip(1).to_numpy(float)
        table = self.amplicons.drop(columns=EDGES[1:3]).assign(
            reads=reads, mean_depth=depth, dropped=depth < self.thresholds.gap_depth
        )
        table.insert(0, "sample", sample)
        return table


def findings(tables: Mapping[str, pd.DataFrame], limits: Thresholds) -> Iterator[Finding]:
    """One amplicon that dropped out is worth a warning, as one target without reads is."""
    for sample, table in tables.items():
        if level := level_above(table.dropped.mean(), 0, limits.fail_gaps_above):
            names = table.amplicon[table.dropped].tolist()
            yield Finding(
                sample,
                level,
                f"{len(names):,} of its {len(table):,} amplicons dropped out, with a depth under"
                f" {limits.gap_depth:g}: {some_of(names, MOST_NAMED)}.",
            )

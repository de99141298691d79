"""Base recalibration as a partition process. Only the table of counts leaves the partitions."""

from collections.abc import Sequence
from pathlib import Path

from gpfdask.bundles.resources import PartitionInfoBundle
from gpfdask.cleaner.recalibration.counting import ErrorCounts, count_errors
from gpfdask.cleaner.recalibration.covariates import MAX_QUALITY, MIN_QUALITY
from gpfdask.cleaner.recalibration.lookup import Lookup, recalibrate
from gpfdask.cleaner.recalibration.table import RecalibrationTable
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.messages import some_of
from gpfdask.partitions.partition import Partition
from gpfdask.reads.schema import Reads
from gpfdask.steps.partition_process import PartitionProcess
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, Paths, existing


class BaseRecalibrationProcess(PartitionProcess):
    """Learns each sample's error rates outside the known sites, and rewrites its qualities.

    `table` is a path to write GATK's table to; `apply_table` is one to read it from instead of
    learning. `bins` are the only qualities to give out. `keep_original` keeps the old in OQ.
    With neither known sites nor a table, the reads pass unchanged, and the run says so.
    """

    keeps_reads = keeps_alignments = True

    def __init__(
        self,
        name: str,
        reference: PathLike | None,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Samples | None = None,
        *,
        known_sites: Paths = (),
        table: PathLike | None = None,
        apply_table: PathLike | None = None,
        bins: Sequence[int] = (),
        keep_original: bool = False,
    ) -> None:
        super().__init__(
            name, reads, partition_info, output, reference=reference, known_sites=known_sites
        )
        self.table, self.bins, self.keep_original = table, tuple(bins), keep_original
        self.apply_table = existing(apply_table) if apply_table else None
        self.surveys = bool(self.known_sites) and not apply_table
        self.rewrites = self.surveys or bool(apply_table)
        if table and not (self.surveys and len(self.reads) == 1):
            raise InputError(f"{table}: a table is learnt from one sample and its known sites")
        if (bins or keep_original) and not self.rewrites:
            raise InputError("quality bins and original qualities need known sites, or a table")
        if not all(MIN_QUALITY <= level <= MAX_QUALITY for level in bins):
            raise InputError(f"quality bins must lie between {MIN_QUALITY} and {MAX_QUALITY}")

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self.staged = run.staged(Path(self.table)) if self.table else None
        if self.apply_table:
            run.protect(self.apply_table)
            _read_table(self.apply_table, run)  # a bad one is refused now
        if not self.rewrites:
            run.note("Base recalibration was skipped: it needs known sites")

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.given: dict[SamHeader, Lookup] = {}
        if self.apply_table:
            table = _read_table(self.apply_table, run)
            self.given = dict(
                zip(headers, _lookups([table] * len(headers), headers, run), strict=True)
            )

    def describe(self, header: SamHeader) -> SamHeader:
        if not self.rewrites:
            return header
        fate = "in OQ" if self.keep_original else "not kept"
        description = f"QUAL holds recalibrated qualities; the original ones are {fate}"
        return header.with_program("recalibrate", description)

    def survey(self, partition: Partition) -> ErrorCounts:
        sites = partition.known_sites
        partition.counts["sites_masked"] += partition.spans.contain(sites.contig, sites.start).sum()
        return count_errors(partition.reads, partition.owned, partition.genome, sites)

    def summarize(
        self, totals: Sequence[ErrorCounts], headers: Sequence[SamHeader], run: Run
    ) -> list[Lookup]:
        with run.step(f"{self.name}: build the table"):
            tables = list(map(RecalibrationTable.of, totals, headers))
            if self.staged:
                self.staged.write_text(tables[0].to_report(), encoding="utf-8")
            return _lookups(tables, headers, run)

    def transform(self, partition: Partition) -> Reads:
        if not self.rewrites:
            return partition.reads
        lookup = partition.summary if self.surveys else self.given[partition.header]
        return recalibrate(partition.reads, lookup, self.bins, self.keep_original)


def _read_table(path: Path, run: Run) -> RecalibrationTable:
    return run.once(("table", path), lambda: RecalibrationTable.read(path))


def _lookups(
    tables: Sequence[RecalibrationTable], headers: Sequence[SamHeader], run: Run
) -> list[Lookup]:
    lookups = list(map(Lookup.of, tables, headers))
    if groups := [group for lookup in lookups for group in lookup.unchanged]:
        run.note(f"Too few bases to recalibrate, so qualities are kept: {some_of(groups, 5)}")
    return lookups

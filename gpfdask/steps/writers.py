"""Processes that write files. Tasks write the parts, and the client only joins them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle
from gpfdask.clusters.own_worker import worker_folder
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats import alignments, contig_names
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition import Partition
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.storage.files import PathLike


class SAMWriterProcess(PartitionCollector):
    """Writes sorted BAM, CRAM or SAM, as the path's suffix says. Its output is the path."""

    def __init__(
        self,
        name: str,
        reads: SAMBundle,
        partition_info: PartitionInfoBundle,
        path: PathLike,
        *,
        reference: PathLike | None = None,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.kind = alignments.kind_of(self.path)
        if self.kind == "cram" and reference is None:
            raise InputError(f"{path}: CRAM cannot be written without the reference")
        reference = reference if self.kind == "cram" else None
        super().__init__(name, reads, partition_info, reference=reference)

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self.staged = run.staged(self.path)
        self.parts = _folder_beside(self.staged)
        self.fasta = self.reference.fasta if self.reference else None

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        (self.header,) = headers
        contig_names.check_for_sam(self.header.contigs.names, self.path, contig_names.IN_HEADER)

    def collect(self, *partitions: Partition) -> Path:
        (partition,) = partitions
        reads, part = partition.owned_reads(), self.parts / str(partition.rank)
        alignments.write_part(reads, self.header, part, self.kind, self.fasta, worker_folder())
        return part

    def finish(self, results: Sequence[Future], run: Run) -> None:
        parts, threads = run.client.gather(list(results)), max(run.threads)
        with run.step(f"write {self.path.name}"):
            alignments.join_parts(parts, self.header, self.staged, self.kind, self.fasta, threads)
        self.output.define(self.path)


def _folder_beside(path: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=path.parent))

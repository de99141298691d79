"""The process that writes BAM, CRAM or SAM. Tasks write the parts, and the client joins them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle
from gpfdask.clusters.workers import worker_folder
from gpfdask.engine.resource import as_list
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats import alignments, contig_names
from gpfdask.formats.header import SamHeader
from gpfdask.messages import some_of
from gpfdask.partitions.partition import Partition
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.sample_process import Samples, paths_for
from gpfdask.storage.files import PathLike, Paths


class SAMWriterProcess(PartitionCollector):
    """Writes sorted BAM, CRAM or SAM, as the path's suffix says. Its output is the path.

    For a list of samples it takes a list of paths.
    """

    def __init__(
        self,
        name: str,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        path: Paths,
        *,
        reference: PathLike | None = None,
    ) -> None:
        given = paths_for(name, as_list(reads), path)
        self.paths = [Path(one).expanduser().absolute() for one in given]
        self.kinds = list(map(alignments.kind_of, self.paths))
        if "cram" not in self.kinds:
            reference = None
        elif reference is None:
            cram = given[self.kinds.index("cram")]
            raise InputError(f"{cram}: CRAM cannot be written without the reference")
        super().__init__(name, reads, partition_info, reference=reference)

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self.staged = list(map(run.staged, self.paths))
        self.parts = list(map(_folder_beside, self.staged))
        self.fasta = self.reference.fasta if self.reference else None

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.headers = headers
        for header, path in zip(headers, self.paths, strict=True):
            contig_names.check_for_sam(header.contigs.names, path, contig_names.IN_HEADER)

    def collect(self, *partitions: Partition) -> None:
        for partition, folder, kind in zip(partitions, self.parts, self.kinds, strict=True):
            reads, part = partition.owned_reads(), folder / str(partition.rank)
            alignments.write_part(reads, partition.header, part, kind, self.fasta, worker_folder())

    def finish(self, results: Sequence[Future], run: Run) -> None:
        threads = max(run.threads)
        files = zip(self.parts, self.headers, self.staged, self.kinds, strict=True)
        with run.step(f"write {some_of([path.name for path in self.paths])}"):
            for folder, header, staged, kind in files:
                parts = [folder / str(rank) for rank in range(len(results))]
                alignments.join_parts(parts, header, staged, kind, self.fasta, threads)
        self.output.define(self.paths if len(self.paths) > 1 else self.paths[0])


def _folder_beside(path: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=path.parent))

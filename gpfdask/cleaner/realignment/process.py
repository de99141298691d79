"""Indel realignment as a partition process."""

from gpfdask.bundles.resources import PartitionInfoBundle
from gpfdask.cleaner import realignment
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition import Partition
from gpfdask.reads.schema import Reads
from gpfdask.steps.partition_process import PartitionProcess
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, Paths


class IndelRealignProcess(PartitionProcess):
    """Realigns each sample's reads around known indels, and those that its reads show."""

    keeps_reads = downsamples = True

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Samples | None = None,
        *,
        known_sites: Paths = (),
    ) -> None:
        super().__init__(
            name, reads, partition_info, output, reference=reference, known_sites=known_sites
        )

    def reach(self, longest_span: int) -> int:
        return realignment.reach(longest_span)

    def describe(self, header: SamHeader) -> SamHeader:
        return header.with_program("realign", "Reads realigned around indels")

    def transform(self, partition: Partition) -> Reads:
        result = realignment.realign(partition.reads, partition.genome, partition.known_sites)
        partition.counts["realigned"] += int((result.changed & partition.owned).sum())
        partition.capped.append(result.abandoned)
        return result.reads

"""The bases of all processes that work partition by partition, users' own among them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.errors import PipelineError
from gpfdask.inputs.opening import load_known_sites, open_reference
from gpfdask.partitions.partition import Partition
from gpfdask.reads.schema import Reads
from gpfdask.steps import fusion
from gpfdask.steps.passes import FusableProcess
from gpfdask.steps.returned_reads import returned_reads
from gpfdask.steps.sample_process import Samples, outputs_for
from gpfdask.storage.files import PathLike, Paths, existing


class _OnPartitions(FusableProcess):
    def __init__(
        self,
        name: str,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        outputs: Sequence[Resource],
        reference: PathLike | None,
        known_sites: Paths,
    ) -> None:
        if isinstance(partition_info, SAMBundle):
            raise PipelineError(f"'{name}' takes its reads first, and then their partitions")
        self.reads = as_list(reads)
        self.partitioning = partition_info
        self.reference_path = None if reference is None else existing(reference)
        self.known_sites = tuple(dict.fromkeys(map(existing, as_list(known_sites))))
        if self.known_sites and reference is None:
            raise PipelineError(f"'{name}' needs a reference, to place its known sites")
        super().__init__(name, [*self.reads, partition_info], outputs)

    def prepare(self, run: Run) -> None:
        if self.reference_path:
            self.reference = open_reference(self.reference_path, run)
            for path in self.known_sites:
                load_known_sites(path, self.reference, run)
            for bundle in self.reads:
                if bundle.is_defined:
                    self.reference.check(bundle.header, bundle.value.origin)

    def run(self, run: Run) -> None:
        self.run_fused([self], run)

    @staticmethod
    def run_fused(processes: Sequence[FusableProcess], run: Run) -> None:
        fusion.run_stage(processes, run)


class PartitionProcess(_OnPartitions):
    """Turns each sample's reads into new reads. A subclass implements `transform`."""

    def __init__(
        self,
        name: str,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Samples | None = None,
        *,
        reference: PathLike | None = None,
        known_sites: Paths = (),
    ) -> None:
        samples = as_list(reads)
        outputs = outputs_for(name, samples, output)
        super().__init__(name, samples, partition_info, outputs, reference, known_sites)

    def transform(self, partition: Partition) -> Reads | pd.DataFrame:
        """The new reads, halo included. A read may move as far as `reach` allows."""
        raise NotImplementedError

    def work(self, partitions: Sequence[Partition]) -> list[Reads]:
        made = [returned_reads(self, self.transform(one), one.header) for one in partitions]
        return made if self.keeps_alignments else [reads.sorted() for reads in made]


class PartitionCollector(_OnPartitions):
    """Makes something other than reads, of all its samples. A subclass implements `collect`."""

    makes_reads = False

    def __init__(
        self,
        name: str,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Resource | Sequence[Resource] | None = None,
        *,
        reference: PathLike | None = None,
        known_sites: Paths = (),
    ) -> None:
        outputs = as_list(output or Resource(name))
        super().__init__(name, reads, partition_info, outputs, reference, known_sites)

    def collect(self, *partitions: Partition) -> Any:
        """The result for one partition, which is given once for each sample."""
        raise NotImplementedError

    def work(self, partitions: Sequence[Partition]) -> Any:
        return self.collect(*partitions)

    def finish(self, results: Sequence[Future], run: Run) -> None:
        """Fill the output: by default with the list of the results, or with one dataframe."""
        values = run.client.gather(list(results))
        is_frames = all(isinstance(value, pd.DataFrame) for value in values)
        self.output.define(pd.concat(values, ignore_index=True) if is_frames else values)

"""The bases of all processes that work partition by partition, users' own among them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.errors import PipelineError
from gpfdask.inputs.opening import load_known_sites, open_reference
from gpfdask.partitions.partition import Partition
from gpfdask.reads.checks import checked
from gpfdask.reads.schema import NUMBERS, Reads
from gpfdask.steps import fusion
from gpfdask.steps.passes import FusableProcess
from gpfdask.storage.files import PathLike, Paths, existing

Samples = SAMBundle | Sequence[SAMBundle]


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
        names = [f"{name}.{number}" for number in range(1, len(samples) + 1)]
        outputs = as_list(output or [SAMBundle(n) for n in (names if len(names) > 1 else [name])])
        if len(outputs) != len(samples):
            raise PipelineError(f"'{name}' needs one output for each of its inputs")
        super().__init__(name, samples, partition_info, outputs, reference, known_sites)

    def transform(self, partition: Partition) -> Reads | pd.DataFrame:
        """The new reads, halo included. A read may move as far as `reach` allows."""
        raise NotImplementedError

    def work(self, partitions: Sequence[Partition]) -> list[Reads]:
        return [self._as_reads(self.transform(partition), partition) for partition in partitions]

    def _as_reads(self, result: Reads | pd.DataFrame, partition: Partition) -> Reads:
        is_ours = type(self).__module__.startswith("gpfdask.")
        if not (is_ours and isinstance(result, Reads)):  # later kernels trust their input
            lengths = partition.header.contigs.lengths
            result = checked(self._conformed(result), lengths, f"'{self.name}'")
        return result if self.keeps_alignments else result.sorted()

    def _conformed(self, result: object) -> Reads:
        """With columns of the usual types and of one length, and without gaps."""
        wanted = f"'{self.name}' must return Reads, or a dataframe with their columns"
        if not isinstance(result, Reads | pd.DataFrame):
            raise PipelineError(f"{wanted}, not {type(result).__name__}")
        try:
            table = result.to_arrow() if isinstance(result, Reads) else pa.table(result)
            if gaps := [name for name in NUMBERS if table[name].null_count]:
                raise PipelineError(f"{wanted}: {gaps[0]} has missing values")
            return Reads.from_arrow(table)
        except (KeyError, pa.ArrowException) as error:
            raise PipelineError(f"{wanted}: {error.args[0]}") from None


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

"""The bases of all processes that work partition by partition, users' own among them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle, VCFBundle
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items
from gpfdask.errors import PipelineError
from gpfdask.inputs.opening import load_known_sites, open_reference
from gpfdask.partitions.partition import Partition
from gpfdask.reads.schema import Reads
from gpfdask.steps import fusion
from gpfdask.steps.passes import FusableProcess
from gpfdask.steps.returned_reads import returned_reads
from gpfdask.steps.returned_variants import (
    Variants,
    refuse_strays,
    returned_variants,
    settled,
    within,
)
from gpfdask.steps.sample_process import Rows, outputs_for
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.variants.header import VcfHeader
from gpfdask.variants.schema import empty_table


class _OnPartitions(FusableProcess):
    def __init__(
        self,
        name: str,
        reads: Rows,
        partition_info: PartitionInfoBundle,
        outputs: Sequence[Resource],
        reference: PathLike | None,
        known_sites: Paths,
    ) -> None:
        if isinstance(partition_info, SAMBundle | VCFBundle):
            raise PipelineError(f"'{name}' takes its reads first, and then their partitions")
        self.partitioned = as_list(reads)
        for bundle in self.partitioned:
            if not isinstance(bundle, SAMBundle | VCFBundle):
                kind = type(bundle).__name__
                raise PipelineError(f"'{name}' takes aligned reads or variants, not the {kind}")
        self.reads = [bundle for bundle in self.partitioned if isinstance(bundle, SAMBundle)]
        self.partitioning = partition_info
        self.reference_path = None if reference is None else existing(reference)
        self.known_sites = tuple(dict.fromkeys(map(existing, as_list(known_sites))))
        if self.known_sites and reference is None:
            raise PipelineError(f"'{name}' needs a reference, to place its known sites")
        super().__init__(name, [*self.partitioned, partition_info], outputs)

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
    """Turns each input's reads, or variants, into new ones. A subclass implements `transform`.

    Given both, it makes variants, and `transform` also gets a partition of each input of reads.
    It can make them of reads alone too, if its `output` is a VCFBundle.
    """

    def __init__(
        self,
        name: str,
        reads: Rows,
        partition_info: PartitionInfoBundle,
        output: Rows | None = None,
        *,
        reference: PathLike | None = None,
        known_sites: Paths = (),
    ) -> None:
        rows, given = as_list(reads), as_list(output or ())
        variants = [bundle for bundle in rows if isinstance(bundle, VCFBundle)]
        self.makes_reads = not any(isinstance(bundle, VCFBundle) for bundle in [*rows, *given])
        outputs = outputs_for(name, rows if self.makes_reads else variants or rows[:1], given)
        super().__init__(name, rows, partition_info, outputs, reference, known_sites)

    def transform(self, partition: Partition) -> Reads | pd.DataFrame:
        """The new reads or variants, halo included. They may move as far as `reach` allows."""
        raise NotImplementedError

    def work(self, partitions: Sequence[Partition]) -> Sequence[Reads | Variants]:
        if self.makes_reads:
            made = [returned_reads(self, self.transform(p), p.header, p.counts) for p in partitions]
            return made if self.keeps_alignments else [reads.sorted() for reads in made]
        samples = [one for one in partitions if one.table is None]
        variants = [one for one in partitions if one.table is not None]
        return [self._new_variants(one, samples) for one in variants] or [
            self._new_variants(None, samples)
        ]

    def finish(self, results: Sequence[Future], run: Run) -> None:
        for number, output in enumerate(self.outputs):
            output.define(settled(self.name, items(results, number), self.partitioning.value, run))

    def _new_variants(self, given: Partition | None, samples: Sequence[Partition]) -> Variants:
        partitions = [given, *samples] if given else samples
        table, header = Variants(given.table, given.header) if given else _no_variants(samples)
        first, header = partitions[0], self.describe(header)
        if not len(table) and not (samples and len(first.spans.contig)):
            return Variants(empty_table(header), header)
        made = returned_variants(self.name, self.transform(*partitions), header)
        reach = self.reach(first.info.longest_span)
        if not (reach and samples):  # else the halo of the reads may be a longer one
            # A record from the far end of the halo may move as far again.
            refuse_strays(self.name, made.table, table, first.info.spans(first.rank, 2 * reach))
        return made._replace(table=within(made.table, first.spans)) if reach else made


class PartitionCollector(_OnPartitions):
    """Makes something other than reads, of all its samples. A subclass implements `collect`."""

    makes_reads = False

    def __init__(
        self,
        name: str,
        reads: Rows,
        partition_info: PartitionInfoBundle,
        output: Resource | Sequence[Resource] | None = None,
        *,
        reference: PathLike | None = None,
        known_sites: Paths = (),
    ) -> None:
        outputs = as_list(output or Resource(name))
        super().__init__(name, reads, partition_info, outputs, reference, known_sites)

    def collect(self, *partitions: Partition) -> Any:
        """The result for one partition, which is given once for each input."""
        raise NotImplementedError

    def work(self, partitions: Sequence[Partition]) -> Any:
        return self.collect(*partitions)

    def finish(self, results: Sequence[Future], run: Run) -> None:
        """Fill the output: by default with the list of the results, or with one dataframe."""
        values = run.client.gather(list(results))
        is_frames = all(isinstance(value, pd.DataFrame) for value in values)
        self.output.define(pd.concat(values, ignore_index=True) if is_frames else values)


def _no_variants(samples: Sequence[Partition]) -> Variants:
    """What a step starts from that makes variants of reads."""
    names = dict.fromkeys(name for one in samples for name in one.header.samples)
    header = VcfHeader(samples[0].info.contigs, tuple(names), (), ())
    return Variants(empty_table(header), header)

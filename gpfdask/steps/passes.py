"""Cuts a fused stage into passes. A new pass starts where a process needs a genome-wide sum."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition import Partition
from gpfdask.steps.routing import Halo

MOST_NAMED = 4


class FusableProcess(Process):
    """What a fused stage asks of its processes. The methods that take a Run run on the client."""

    reads: list[SAMBundle]
    partitioning: PartitionInfoBundle
    reference: Reference | None = None
    known_sites: tuple[Path, ...] = ()

    makes_reads = True
    surveys = False  # it needs a sum over all partitions before it can work on any
    downsamples = False  # where the depth is extreme, it is shown only a sample of the reads
    keeps_reads = False  # it neither drops nor adds any, which the run then checks
    keeps_alignments = False  # it changes only qualities and tags
    surveys_alignments = False  # its survey may come before a process that keeps them

    def reach(self, longest_span: int) -> int:
        """How many bases beyond a partition it must see, for its results there to be final."""
        return 0

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        """Learn the inputs' headers, before the process is sent to the workers."""

    def describe(self, header: SamHeader) -> SamHeader:
        """The header of an output, from that of its input."""
        return header

    def survey(self, partition: Partition) -> Any:
        """Count something in the reads that the partition owns. Results are added with +."""

    def summarize(
        self, totals: Sequence[Any], headers: Sequence[SamHeader], run: Run
    ) -> Sequence[Any]:
        """Turn the sum of each input's surveys into its `partition.summary`."""
        return totals

    def work(self, partitions: Sequence[Partition]) -> Any:
        raise NotImplementedError

    def finish(self, results: Sequence[Future], run: Run) -> None:
        """Take the results of `work`, in the order of the genome, unless they are reads."""


class Survey(NamedTuple):
    process: FusableProcess
    sample: int
    source: str  # the reads that it looks at


@dataclass
class Pass:
    """What one task does to a partition."""

    processes: list[FusableProcess] = field(default_factory=list)
    surveys: list[Survey] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)  # the reads that later passes need

    @property
    def name(self) -> str:
        """Of a cohort's many processes, only the first word of each is given, and only once."""
        names = [process.name for process in self.processes]
        if len(names) > MOST_NAMED:
            names = list(dict.fromkeys(name.split(" ")[0] for name in names))
        return " + ".join([*names, *["gather statistics"] * bool(self.surveys)])


def halo_of(processes: Sequence[FusableProcess], longest_span: int) -> Halo:
    """Reaches add up along a chain of processes, and not among those that stand side by side."""
    needed: dict[str, int] = {}  # beyond a partition, of each resource
    whole = 0
    for process in reversed(processes):
        reach = process.reach(longest_span)
        own = reach + max(needed.get(output.name, 0) for output in process.outputs)
        for bundle in process.reads:
            needed[bundle.name] = max(needed.get(bundle.name, 0), own)
        if reach and not process.downsamples:
            whole = max(whole, own)
    return Halo(max(needed.values(), default=0), whole)


def schedule(processes: Sequence[FusableProcess]) -> list[Pass]:
    """Do everything in the earliest pass that has what it needs."""
    passes = [Pass() for _ in range(len(processes) + 1)]
    made_in: dict[str, int] = {}
    aligned_as: dict[str, str] = {}
    for process in processes:
        inputs = [bundle.name for bundle in process.reads]
        number = max(made_in.get(name, 0) for name in inputs)
        for sample, name in enumerate(inputs if process.surveys else []):
            source = aligned_as.get(name, name) if process.surveys_alignments else name
            passes[made_in.get(source, 0)].surveys.append(Survey(process, sample, source))
            number = max(number, made_in.get(source, 0) + 1)
        passes[number].processes.append(process)
        for name in inputs:
            for earlier in passes[made_in.get(name, 0) : number]:
                earlier.kept.add(name)
        for name, output in zip(inputs, process.outputs, strict=False):
            made_in[output.name] = number
            if process.keeps_alignments:
                aligned_as[output.name] = aligned_as.get(name, name)
    return [one for one in passes if one.processes or one.surveys]

"""Cuts a fused stage into passes. A pass ends where a process needs other partitions' results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle, VCFBundle
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition import Partition
from gpfdask.steps.returned_variants import Variants
from gpfdask.steps.routing import Halo


class FusableProcess(Process):
    """What a fused stage asks of its processes. The methods that take a Run run on the client."""

    partitioned: list[Any]  # the bundles of reads and variants, each of which gives a Partition
    reads: list[SAMBundle]  # those of reads
    partitioning: PartitionInfoBundle
    reference: Reference | None = None
    known_sites: tuple[Path, ...] = ()

    makes_reads = True
    # Later processes can have its variants in the same task, from `variants_in`. Those of a user's
    # step must wait for the next pass, since their header is settled from all the partitions.
    makes_variants = False
    surveys = False  # it needs a sum over all partitions before it can work on any
    downsamples = False  # where the depth is extreme, it is shown only a sample of the reads
    sees_molecules = False  # it is shown one consensus read for each end of a molecule
    keeps_reads = False  # it neither drops nor adds any, which the run then checks
    keeps_alignments = False  # it changes only qualities and tags
    surveys_alignments = False  # its survey may come before a process that keeps them

    def reach(self, longest_span: int) -> int:
        """How many bases beyond a partition it must see, for its results there to be final."""
        return 0

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        """Learn the headers of its reads, before the process is sent to the workers."""

    def describe(self, header: Any) -> Any:
        """The header of an output, from that of its input."""
        return header

    def survey(self, partition: Partition) -> Any:
        """Count something in the reads that the partition owns. Results are added with +."""

    def reconsider(self, totals: Sequence[Any]) -> None:
        """See the sums of its survey before the next pass is planned, to end `keeps_alignments`.

        Later processes then survey its output, in a further pass, though they have seen its input.
        """

    def summarize(self, totals: Sequence[Any], headers: Sequence[Any], run: Run) -> Sequence[Any]:
        """Turn the sum of each input's surveys into its `partition.summary`."""
        return totals

    def work(self, partitions: Sequence[Partition]) -> Any:
        raise NotImplementedError

    def variants_in(self, result: Any, output: int) -> Variants:
        """One output's records in a result of `work`."""
        raise NotImplementedError

    def finish(self, results: Sequence[Future], run: Run) -> None:
        """Take the results of `work`, in the order of the genome, unless they are reads."""


class Survey(NamedTuple):
    process: FusableProcess
    sample: int
    source: str  # the reads or variants that it looks at


@dataclass
class Pass:
    """What one task does to a partition."""

    processes: list[FusableProcess] = field(default_factory=list)
    surveys: list[Survey] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)  # the reads that later passes need
    fetched: dict[VCFBundle, int] = field(default_factory=dict)  # variants made earlier, by reach

    @property
    def name(self) -> str:
        names = [process.name for process in self.processes]
        return " + ".join([*names, *["gather statistics"] * bool(self.surveys)])


def _sees_consensus(process: FusableProcess) -> bool:
    return process.sees_molecules and bool(process.partitioning.value.with_molecules)


def halo_of(processes: Sequence[FusableProcess], longest_span: int, has_molecules: bool) -> Halo:
    """Reaches add up along a chain of processes, and not among those that stand side by side."""
    needed: dict[str, int] = {}  # beyond a partition, of each resource
    whole = 0
    for process in reversed(processes):
        # Copies begin at one base, but may be clipped differently.
        sees_consensus = process.sees_molecules and has_molecules
        reach = process.reach(longest_span) + longest_span * sees_consensus
        own = reach + max(needed.get(output.name, 0) for output in process.outputs)
        for bundle in process.reads:
            needed[bundle.name] = max(needed.get(bundle.name, 0), own)
        if reach and not process.downsamples:
            whole = max(whole, own)
    return Halo(max(needed.values(), default=0), whole)


def schedule(processes: Sequence[FusableProcess], longest_span: int) -> list[Pass]:
    """Do everything in the earliest pass that has what it needs."""
    passes = [Pass() for _ in range(2 * len(processes) + 1)]
    made_in: dict[str, int] = {}
    in_the_task: set[str] = set()  # the variants that are at hand in the pass that makes them
    aligned_as: dict[str, str] = {}

    def provide(bundle: Any, number: int, reach: int) -> None:
        """Keep the reads until the pass of this number, or have it fetch the variants."""
        if isinstance(bundle, SAMBundle):
            for earlier in passes[made_in.get(bundle.name, 0) : number]:
                earlier.kept.add(bundle.name)
        elif made_in.get(bundle.name) != number:
            fetched = passes[number].fetched
            fetched[bundle] = max(fetched.get(bundle, 0), reach)

    def first_pass_with(bundle: Any, reach: int) -> int:
        """A halo of variants comes from the neighbours' tasks, so only after their pass."""
        if bundle.name not in made_in:
            return 0
        waits = isinstance(bundle, VCFBundle) and (reach > 0 or bundle.name not in in_the_task)
        return made_in[bundle.name] + waits

    for process in processes:
        reach = process.reach(longest_span)
        number = max(first_pass_with(bundle, reach) for bundle in process.partitioned)
        for resource in set(process.inputs) - set(process.partitioned):
            number = max(number, made_in.get(resource.name, -1) + 1)  # it is made between passes
        for sample, bundle in enumerate(process.partitioned if process.surveys else []):
            source, surveyed_in = bundle.name, first_pass_with(bundle, reach)
            # A consensus depends on the qualities.
            if process.surveys_alignments and not _sees_consensus(process) and source in aligned_as:
                surveyed_in = made_in.get(source := aligned_as[source], 0)
            if isinstance(bundle, VCFBundle):
                provide(bundle, surveyed_in, reach)
            passes[surveyed_in].surveys.append(Survey(process, sample, source))
            number = max(number, surveyed_in + 1)
        passes[number].processes.append(process)
        for bundle in process.partitioned:
            provide(bundle, number, reach)
        made_in |= {output.name: number for output in process.outputs}
        if process.makes_variants:
            in_the_task.update(output.name for output in process.outputs)
        if process.keeps_alignments:
            for bundle, output in zip(process.reads, process.outputs, strict=False):
                aligned_as[output.name] = aligned_as.get(bundle.name, bundle.name)
    return [one for one in passes if one.processes or one.surveys]

"""The caller as a partition process."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from distributed import Future

from gpfdask.bundles.partition import Partition
from gpfdask.bundles.partition_process import PartitionCollector, Paths, Samples
from gpfdask.bundles.resources import PartitionInfoBundle, VariantSet, VCFBundle
from gpfdask.caller import calling, ploidy, records
from gpfdask.caller.blocks import gvcf_lines
from gpfdask.caller.candidates import REACH
from gpfdask.caller.events import LONGEST_INDEL
from gpfdask.caller.pile import Pile, pile_up
from gpfdask.caller.repeats import tracts_in
from gpfdask.caller.slippage import SlipCounts, count_slips
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing
from gpfdask.formats import human, intervals
from gpfdask.formats.header import SamHeader
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads


@dataclass(frozen=True)
class CallSettings:
    """
    `ploidy`: of the whole genome. By default 2, but by sex on a human X, Y and mitochondrion.
    `ploidy_regions`: a BED file with a ploidy in its fourth column, which overrides that.
    `intervals`: a BED file or an interval list; only there, and `padding` around, is called.
    `hard_filters`: fill the FILTER column by GATK's thresholds.
    """

    ploidy: int | None = None
    ploidy_regions: PathLike | None = None
    intervals: PathLike | None = None
    padding: int = 0
    hard_filters: bool = False

    def __post_init__(self) -> None:
        if self.ploidy is not None and not 1 <= self.ploidy <= ploidy.MOST_PLOIDY:
            raise InputError(f"the ploidy must lie between 1 and {ploidy.MOST_PLOIDY}")
        if self.padding < 0 or (self.padding and not self.intervals):
            raise InputError("padding needs intervals, and cannot be negative")


@dataclass(frozen=True)
class Findings:
    """What the survey learns, for each sample."""

    slips: list[SlipCounts]
    depths: list[ploidy.Depths]
    reads: np.ndarray

    def __add__(self, other: "Findings") -> "Findings":
        slips, depths = (
            map(operator.add, self.slips, other.slips),
            map(operator.add, self.depths, other.depths),
        )
        return Findings(list(slips), list(depths), self.reads + other.reads)


class HaplotypeCallerProcess(PartitionCollector):
    """Calls its samples jointly or, with `gvcf`, writes one sample's reference blocks too.

    Samples are named by SM in their read groups; `sample` names reads that have none. `sexes`
    gives "XX" or "XY" by sample. Known sites fill the ID column, and have no other effect.
    """

    surveys = surveys_alignments = True

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: VCFBundle | None = None,
        *,
        known_sites: Paths = (),
        settings: CallSettings | None = None,
        gvcf: bool = False,
        sample: str | None = None,
        sexes: Mapping[str, str] | None = None,
    ) -> None:
        output = output or VCFBundle(name)
        super().__init__(
            name, reads, partition_info, output, reference=reference, known_sites=known_sites
        )
        self.settings, self.gvcf, self.sample = settings or CallSettings(), gvcf, sample
        self.sexes = dict(sexes or {})
        if not set(self.sexes.values()) <= set(ploidy.SEXES):
            raise InputError(f"a sample's sex must be {' or '.join(ploidy.SEXES)}")

    def reach(self, longest_span: int) -> int:
        return (
            REACH + LONGEST_INDEL + MAX_READ_LENGTH
        )  # a read's soft clip reaches beyond its alignment

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        self.intervals, self.regions = [], []
        if self.settings.intervals:
            run.protect(path := existing(self.settings.intervals))
            self.intervals = intervals.read_intervals(path, self.reference)
            contig, start, end, *_ = self.intervals[0]
            run.record.counts[self.name]["first_interval"] = f"{contig}:{start + 1}-{end}"
        if self.settings.ploidy_regions:
            run.protect(path := existing(self.settings.ploidy_regions))
            self.regions = ploidy.read_rules(path, self.reference)

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.contigs = headers[0].contigs
        self.human = human.recognize(self.contigs)
        self.targets = intervals.to_spans(self.intervals, self.contigs, self.settings.padding)
        by_group = [header.samples_by_group(self.sample) for header in headers]
        self.names = list(dict.fromkeys(name for names in by_group for name in names if name))
        if not all(map(any, by_group)):
            raise InputError(
                "an input has no read group (@RG) with a sample (SM); name it with --sample"
            )
        if self.gvcf and len(self.names) > 1:
            raise InputError(
                f"a gVCF holds one sample, but the reads are of {', '.join(self.names)}"
            )

    def survey(self, partition: Partition) -> Findings:
        pile, genome, spans = self._pile([partition]), partition.genome, partition.spans
        origins = genome.starts[spans.contig]
        tracts = tracts_in(genome.bases, origins + spans.start, origins + spans.end)
        slips, depths, counts = [], [], []
        for sample in range(len(self.names)):
            reads = pile.of_sample(sample)
            reads = reads[partition.owned[reads["row"]]]
            sure = reads["row"][reads["mapq"] >= ploidy.SURE_MAPQ]
            slips.append(count_slips(pile, sample, tracts))
            depths.append(
                ploidy.Depths.of(
                    partition.reads.contig[sure], partition.reads.pos[sure], self.human
                )
            )
            counts.append(len(reads))
        return Findings(slips, depths, np.array(counts))

    def summarize(
        self, totals: Sequence[Findings], headers: Sequence[SamHeader], run: Run
    ) -> list[list[calling.Sample]]:
        found, samples = functools.reduce(operator.add, totals), []
        for name, slips, depths, reads in zip(
            self.names, found.slips, found.depths, found.reads, strict=True
        ):
            if not reads:
                run.note(
                    f"{name} has no reads to call from: mapped, with qualities, and not duplicates"
                )
            rules = ploidy.to_rules(self.regions, self.contigs)
            if self.human and self.settings.ploidy is None:
                rules = (
                    ploidy.human_rules(self.human, self._sex(name, depths.sex(self.human), run))
                    + rules
                )
            elif name in self.sexes and self.settings.ploidy is None:
                run.note(
                    f"The sex of {name} is not used: the reference has no X of GRCh37 or GRCh38"
                )
            copies = ploidy.Ploidy.of(self.settings.ploidy or 2, rules)
            samples.append(calling.Sample(name, copies, slips.model()))
        return [samples] * len(totals)

    def collect(self, *partitions: Partition) -> bytes:
        first = partitions[0]
        spans = first.spans.intersection(self.targets) if self.intervals else first.spans
        if not len(spans.contig):
            return b""
        pile, samples = self._pile(partitions), first.summary
        # A gVCF's blocks start where a deletion ends, which may have begun in the partition before.
        around = first.info.spans(first.rank, LONGEST_INDEL * self.gvcf)
        around = around.intersection(self.targets) if self.intervals else around
        sites, thinned = calling.call(pile, first.genome, around, samples, self.gvcf)
        first.capped.append(thinned)
        formatter = records.Formatter(
            self.contigs.names, first.known_sites, self.settings.hard_filters
        )
        if self.gvcf:
            return gvcf_lines(
                calling.within(sites, around),
                formatter,
                pile,
                first.genome,
                spans,
                samples[0].ploidy,
            )
        lines = [line for line in map(formatter.line, calling.within(sites, spans)) if line]
        first.counts["variants"] += len(lines)
        return "".join(lines).encode()

    def finish(self, results: Sequence[Future], run: Run) -> None:
        header = records.header(self.contigs, self.names, self.gvcf, self.settings.hard_filters)
        self.output.define(VariantSet(header, results))

    def _pile(self, partitions: Sequence[Partition]) -> Pile:
        reads = Reads.concat([partition.reads for partition in partitions])
        numbers = {name: number for number, name in enumerate(self.names)}
        sample_of = np.concatenate(
            [
                np.array(
                    [numbers.get(name, -1) for name in p.header.samples_by_group(self.sample)]
                )[p.reads.read_group]
                for p in partitions
            ]
        )
        if (sample_of < 0).any():
            name = reads.name.to_strings()[int(sample_of.argmin())]
            raise InputError(
                f"read '{name}' has no read group that names its sample, and the header names"
                f" several: {', '.join(self.names)}. Say which it is with --sample"
            )
        return pile_up(reads, sample_of, len(self.names), partitions[0].genome)

    def _sex(self, name: str, seen: str | None, run: Run) -> str | None:
        given = self.sexes.get(name)
        run.record.counts["sex"][name] = {"given": given, "inferred": seen}
        if given and seen and given != seen:
            run.note(
                f"{name} is given as {given}, but the depth of X and Y says {seen}. Were samples"
                " swapped? X is called as diploid and Y as haploid, which loses no variant"
            )
            return None
        if not given and not seen:
            run.note(f"The sex of {name} cannot be told: X is called as diploid and Y as haploid")
        return given or seen

"""The caller as a partition process."""

import functools
import operator
from collections.abc import Mapping, Sequence

import numpy as np
from distributed import Future

from gpfdask.bundles.partition import Partition
from gpfdask.bundles.partition_process import PartitionCollector, Paths, Samples
from gpfdask.bundles.resources import PartitionInfoBundle, VariantSet, VCFBundle
from gpfdask.caller import calling, ploidy
from gpfdask.caller.blocks import gvcf_lines
from gpfdask.caller.candidates import REACH
from gpfdask.caller.events import LONGEST_INDEL
from gpfdask.caller.footprints import touching, with_approaches
from gpfdask.caller.pile import LONGEST_SPAN, pile_up
from gpfdask.caller.records import Formatter, header
from gpfdask.caller.repeats import tracts_in
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.slippage import count_slips
from gpfdask.caller.survey import Findings, survey
from gpfdask.caller.unmapped_mates import UnmappedMates
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing
from gpfdask.formats import contig_names, human, intervals
from gpfdask.formats.header import SamHeader
from gpfdask.reads.genome import GRID, Genome, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads


class HaplotypeCallerProcess(PartitionCollector):
    """Calls its samples jointly or, with `gvcf`, writes one sample's reference blocks too.

    Samples are named by SM in their read groups. `sexes` gives "XX" or "XY" by sample.
    Known sites fill the ID column, and have no other effect.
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
        sexes: Mapping[str, str] | None = None,
    ) -> None:
        output = output or VCFBundle(name)
        super().__init__(
            name, reads, partition_info, output, reference=reference, known_sites=known_sites
        )
        self.settings, self.gvcf = settings or CallSettings(), gvcf
        self.sexes = dict(sexes or {})
        if not set(self.sexes.values()) <= set(ploidy.SEXES):
            raise InputError(f"a sample's sex must be {' or '.join(ploidy.SEXES)}")

    def reach(self, longest_span: int) -> int:
        # A gVCF goes on to the grid, and a read's soft clip reaches beyond its alignment.
        return REACH + GRID * self.gvcf + LONGEST_INDEL + MAX_READ_LENGTH

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        contig_names.check_for_vcf(self.reference.contigs, self.reference.path)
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
        self.approaches = with_approaches(self.targets)
        by_group = [header.samples_by_group() for header in headers]
        self.names = list(dict.fromkeys(name for names in by_group for name in names if name))
        if not all(map(any, by_group)):
            cause = "an input has no read group (@RG) with a sample (SM)"
            raise InputError(f"{cause}; name it with --sample")
        if self.gvcf and len(self.names) > 1:
            raise InputError(f"a gVCF holds one sample, not {', '.join(self.names)}")

    def survey(self, partition: Partition) -> Array:
        """The findings of each sample, in an array so that they add up one by one."""
        reads, genome, spans = partition.reads, partition.genome, _covered(partition)
        origins = genome.starts[spans.contig]
        tracts = tracts_in(genome.bases, origins + spans.start, origins + spans.end)
        sample_of = self._sample_of(partition)
        pile = pile_up(reads, sample_of, np.zeros(len(self.names)), genome)
        findings = []
        for sample in range(len(self.names)):
            masks, slips = (sample_of == sample, partition.owned), count_slips(pile, sample, tracts)
            findings.append(survey(reads, *masks, slips, pile.of_sample(sample), self.human))
        return np.array(findings, object)

    def summarize(
        self, totals: Sequence[Array], headers: Sequence[SamHeader], run: Run
    ) -> list[list[calling.Sample]]:
        samples = []
        for name, found in zip(self.names, functools.reduce(operator.add, totals), strict=True):
            if not found.usable:
                run.note(f"{name} has no reads to call from, that are mapped and have qualities")
            if share := found.stacking.duplicate_share:
                run.note(
                    f"{name}'s reads start in stacks, as those of amplicons and RAD loci do, so"
                    f" {share:.0%} of its duplicates count, for calls and for depth"
                )
            copies = self._ploidy(name, found, run)
            samples.append(calling.Sample(name, copies, found.slips.model(), share))
        return [samples] * len(totals)

    def collect(self, *partitions: Partition) -> bytes:
        first = partitions[0]
        genome, samples, spans = first.genome, first.summary, first.spans
        # A block of a gVCF ends only at the grid, so a cell goes with the partition of its start.
        owned = _on_grid(spans, genome, 0) if self.gvcf else spans
        # A gVCF's blocks resume where a deletion ends, which may begin in the partition before.
        around = _on_grid(spans, genome, LONGEST_INDEL) if self.gvcf else spans
        if self.intervals:
            around = around.intersection(self.approaches)
        if not len(around.contig):
            return b""
        reads = Reads.concat([partition.reads for partition in partitions])
        sample_of = np.concatenate([self._sample_of(partition) for partition in partitions])
        pile = pile_up(reads, sample_of, np.array([s.duplicate_share for s in samples]), genome)
        mates = UnmappedMates.of(reads, sample_of, genome)
        sites, thinned = calling.call(pile, mates, genome, around, samples, self.gvcf)
        if self.intervals:
            sites = touching(sites, self.targets, genome)
        first.capped.append(thinned)
        formatter = Formatter(self.contigs.names, first.known_sites, self.settings.hard_filters)
        if self.gvcf:
            covered, copies = self._targeted(owned), samples[0].ploidy
            return gvcf_lines(sites, formatter, pile, genome, owned, covered, copies)
        lines = [line for line in map(formatter.line, sites) if line]
        first.counts["variants"] += len(lines)
        first.counts["filtered"] += sum("\tPASS\t" not in line for line in lines)
        return "".join(lines).encode()

    def finish(self, results: Sequence[Future], run: Run) -> None:
        described = header(self.contigs, self.names, self.gvcf, self.settings.hard_filters)
        self.output.define(VariantSet(described, results))

    def _targeted(self, spans: Spans) -> Spans:
        return spans.intersection(self.targets) if self.intervals else spans

    def _sample_of(self, partition: Partition) -> Array:
        """The number of each read's sample."""
        numbers = {name: number for number, name in enumerate(self.names)}
        by_group = [numbers.get(name, -1) for name in partition.header.samples_by_group()]
        sample_of = np.array(by_group)[partition.reads.read_group]
        if (sample_of < 0).any():
            name = partition.reads.name.to_strings()[int(sample_of.argmin())]
            raise InputError(
                f"read '{name}' has no read group that names its sample, and the header names"
                f" several: {', '.join(self.names)}"
            )
        return sample_of

    def _ploidy(self, name: str, found: Findings, run: Run) -> ploidy.Ploidy:
        rules = ploidy.to_rules(self.regions, self.contigs)
        if self.settings.ploidy:
            return ploidy.Ploidy.of(self.settings.ploidy, rules)
        if self.human:
            sex = self._sex(name, found.depths.sex(self.human), run)
            return ploidy.Ploidy.of(2, ploidy.human_rules(self.human, sex) + rules)
        if name in self.sexes:
            run.note("Sex is not used: the reference has no X of GRCh37, GRCh38 or T2T-CHM13")
        return ploidy.Ploidy.of(2, rules)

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


def _on_grid(spans: Spans, genome: Genome, lead: int) -> Spans:
    """The cells of the grid that start in the spans, and some bases before them."""
    start, end = (
        np.minimum(-(-edge // GRID) * GRID, genome.lengths[spans.contig]) for edge in spans[1:]
    )
    return Spans(spans.contig, np.maximum(start - lead * (start < end), 0), end).merged()


def _covered(partition: Partition) -> Spans:
    """What it owns, less the long stretches that no read touches."""
    reads = partition.reads
    cells = np.unique(coordinate(reads.contig, reads.pos.clip(0) // GRID)[reads.contig >= 0])
    start = (cells & 0xFFFFFFFF) * GRID
    return (
        Spans(cells >> 32, start, start + GRID + LONGEST_SPAN)
        .merged()
        .intersection(partition.spans)
    )

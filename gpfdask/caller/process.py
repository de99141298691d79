"""The caller as a partition process."""

import functools
import operator
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VariantSet, VCFBundle
from gpfdask.caller import callable_regions, calling, ploidy, sex
from gpfdask.caller.blocks import gvcf_lines
from gpfdask.caller.footprints import touching
from gpfdask.caller.records import Formatter, header
from gpfdask.caller.reference_model import SITES_AFTER, SITES_BEFORE, ReferenceModel
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.spans import chosen, on_grid, union, widened
from gpfdask.caller.survey import Findings, survey
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats import contig_names, human, intervals
from gpfdask.formats.header import SamHeader
from gpfdask.haplotypes.candidates import REACH
from gpfdask.haplotypes.circles import circular_contigs
from gpfdask.haplotypes.pile import LONGEST_SPAN, pile_up
from gpfdask.haplotypes.repeats import tracts_in
from gpfdask.haplotypes.str_error_model import count_slips
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.partitions.partition import Partition
from gpfdask.reads.genome import GRID, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads
from gpfdask.steps.partition_process import PartitionCollector, Samples
from gpfdask.storage.files import PathLike, Paths, existing


class HaplotypeCallerProcess(PartitionCollector):
    """Calls its samples jointly or, with `gvcf`, writes one sample's reference blocks too.

    Samples are named by SM in their read groups. `sexes` gives "XX" or "XY" by sample.
    Known sites fill the ID column, and have no other effect. `callable_bed` is where to write
    the callable regions.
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
        callable_bed: PathLike | None = None,
    ) -> None:
        output = output or VCFBundle(name)
        super().__init__(
            name, reads, partition_info, output, reference=reference, known_sites=known_sites
        )
        self.settings, self.gvcf = settings or CallSettings(), gvcf
        self.sexes, self.callable_bed = dict(sexes or {}), callable_bed
        if gvcf and callable_bed:
            raise InputError("the callable regions go with a VCF; a gVCF has them in its blocks")
        self.has_blocks = gvcf or callable_bed is not None
        if not set(self.sexes.values()) <= set(sex.SEXES):
            raise InputError(f"a sample's sex must be {' or '.join(sex.SEXES)}")

    def reach(self, longest_span: int) -> int:
        # Blocks run on to the grid, and a read's soft clip reaches beyond its alignment.
        return REACH + (GRID + SITES_BEFORE) * self.has_blocks + MAX_READ_LENGTH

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
        for name in self.settings.circular:
            if name not in self.reference.contigs:
                raise InputError(
                    f"the reference has no contig '{name}', which is given as circular"
                )
        if self.callable_bed:
            self.staged = run.staged(Path(self.callable_bed))
            self.parts = Path(tempfile.mkdtemp(dir=self.staged.parent))

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.contigs = headers[0].contigs
        self.human = human.recognize(self.contigs)
        self.targets = intervals.to_spans(self.intervals, self.contigs, self.settings.padding)
        self.approaches = widened(self.targets, SITES_BEFORE, SITES_AFTER, self.contigs.lengths)
        self.circular = circular_contigs(self.contigs.names, self.settings.circular)
        rules = ploidy.to_rules(self.regions, self.contigs)
        self.given_ploidy = ploidy.Ploidy.of(self.settings.ploidy or 2, rules)
        self.x_by_sex = sex.x_alone(None if self.settings.ploidy else self.human)
        by_group = [header.samples_by_group() for header in headers]
        self.names = list(dict.fromkeys(name for names in by_group for name in names if name))
        if not all(map(any, by_group)):
            cause = "an input has no read group (@RG) with a sample (SM)"
            raise InputError(f"{cause}; name it with --sample")
        if self.gvcf and len(self.names) > 1:
            raise InputError(f"a gVCF holds one sample, not {', '.join(self.names)}")

    def survey(self, partition: Partition) -> Array:
        """Each sample's findings and zygosities, in an array so that they add up one by one."""
        reads, genome, spans = partition.reads, partition.genome, _covered(partition)
        origins = genome.starts[spans.contig]
        tracts = tracts_in(genome.bases, origins + spans.start, origins + spans.end)
        sample_of = self._sample_of(partition)
        pile = pile_up(reads, sample_of, np.zeros(len(self.names)), genome)
        findings = []
        for sample in range(len(self.names)):
            masks, slips = (sample_of == sample, partition.owned), count_slips(pile, sample, tracts)
            findings.append(survey(reads, *masks, slips, pile.of_sample(sample), self.human))
        return np.column_stack([np.array(findings, object), self._zygosities(partition, sample_of)])

    def summarize(
        self, totals: Sequence[Array], headers: Sequence[SamHeader], run: Run
    ) -> list[list[calling.Sample]]:
        samples = []
        sums = functools.reduce(operator.add, totals)
        for name, (found, on_x, haploid) in zip(self.names, sums, strict=True):
            if not found.usable:
                run.note(f"{name} has no reads to call from, that are mapped and have qualities")
            if share := found.stacking.duplicate_share:
                run.note(
                    f"{name}'s reads start in stacks, as those of amplicons and RAD loci do, so"
                    f" {share:.0%} of its duplicates count, for calls and for depth"
                )
            if haploid.odds_of_two >= sex.DECISIVE:
                run.note(
                    f"Where {name}'s ploidy is given as 1, {haploid.heterozygous:,} SNPs look"
                    f" heterozygous and {haploid.homozygous:,} do not. Is it diploid, or a mixture?"
                    " Those variants are lost or filtered; a ploidy of 2 calls them"
                )
            copies = self._ploidy(name, found, on_x, run)
            samples.append(calling.Sample(name, copies, found.slips.model(), share))
        return [samples] * len(totals)

    def collect(self, *partitions: Partition) -> bytes:
        first = partitions[0]
        genome, samples, around = first.genome, first.summary, first.spans
        # A block ends only at the grid, so a cell goes with the partition of its start.
        cells = on_grid(first.spans, genome)
        if self.has_blocks:
            around = widened(union(around, cells), SITES_BEFORE, SITES_AFTER, genome.lengths)
        if self.intervals:
            around = around.intersection(self.approaches)
        if not len(around.contig):
            return b""
        reads = Reads.concat([partition.reads for partition in partitions])
        sample_of = np.concatenate([self._sample_of(partition) for partition in partitions])
        pile = pile_up(reads, sample_of, np.array([s.duplicate_share for s in samples]), genome)
        mates = UnmappedMates.of(reads, sample_of, genome)
        calls = calling.call(pile, mates, genome, around, samples, self.circular, self.gvcf)
        first.capped.append(calls.thinned)
        sites = touching(calls.sites, self.targets, genome) if self.intervals else calls.sites
        formatter = Formatter(self.contigs.names, first.known_sites, self.settings.hard_filters)
        model = ReferenceModel(reads, sample_of, samples, pile, genome, calls.sites)
        if self.gvcf:
            return gvcf_lines(calling.within(sites, cells), model, self._targeted(cells), formatter)
        written = {site[:2]: formatter.line(site) for site in sites}
        if self.callable_bed:
            filtered = [site for site in sites if _is_filtered(written[site[:2]])]
            spans = callable_regions.callable_spans(model, filtered, self._targeted(cells))
            callable_regions.write_part(spans, self.parts / str(first.rank))
        lines = [line for site in calling.within(sites, first.spans) if (line := written[site[:2]])]
        first.counts["variants"] += len(lines)
        first.counts["filtered"] += sum(map(_is_filtered, lines))
        return "".join(lines).encode()

    def finish(self, results: Sequence[Future], run: Run) -> None:
        described = header(self.contigs, self.names, self.gvcf, self.settings.hard_filters)
        self.output.define(VariantSet(described, results))
        if self.callable_bed:
            parts = (self.parts / str(rank) for rank in range(len(results)))
            bases = callable_regions.join_parts(
                filter(Path.exists, parts), self.contigs.names, self.staged
            )
            run.record.counts[self.name]["callable_bases"] = bases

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

    def _zygosities(self, partition: Partition, sample_of: Array) -> Array:
        """By sample: on an X whose ploidy goes by sex, and where the ploidy is given as 1."""
        pieces, copies = self.given_ploidy.pieces(partition.spans)
        on_x = partition.spans.intersection(self.x_by_sex)
        parts = on_x, chosen(pieces, copies == 1)
        if not any(len(spans.contig) for spans in parts):
            return np.full((len(self.names), len(parts)), sex.Zygosity())
        # With the duplicates, since those of amplicons are all the depth there is.
        genome = partition.genome
        pile = pile_up(partition.reads, sample_of, np.ones(len(self.names)), genome)
        samples = range(len(self.names))
        return np.array([[sex.Zygosity.of(pile, n, genome, s) for s in parts] for n in samples])

    def _ploidy(self, name: str, found: Findings, on_x: sex.Zygosity, run: Run) -> ploidy.Ploidy:
        if self.human and not self.settings.ploidy:
            shown = sex.Karyotype.of(found.depths, on_x, self.human)
            by_sex = ploidy.human_rules(self.human, self._sex(name, shown, run))
            return ploidy.Ploidy.of(2, by_sex + ploidy.to_rules(self.regions, self.contigs))
        if name in self.sexes and not self.settings.ploidy:
            run.note("Sex is not used: the reference has no X of GRCh37, GRCh38 or T2T-CHM13")
        return self.given_ploidy

    def _sex(self, name: str, shown: sex.Karyotype, run: Run) -> str | None:
        assert self.human
        given, seen = self.sexes.get(name), shown.sex(self.human)
        run.record.counts["sex"][name] = {"given": given, "inferred": seen}
        if given and (objection := shown.objection(given)):
            run.note(
                f"{name} is given as {given}, but the reads show {objection}. Were samples"
                " swapped? X is called as diploid and Y as haploid, which loses no variant"
            )
            return None
        if not given and not seen:
            run.note(f"The sex of {name} cannot be told: X is called as diploid and Y as haploid")
        return given or seen


def _is_filtered(line: str) -> bool:
    return bool(line) and "\tPASS\t" not in line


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

"""The caller as a partition process."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.bundles.variant_set import SharedParts, VariantSet
from gpfdask.caller import callable_regions, calling, ploidy, sex
from gpfdask.caller.allele_counts import AlleleCounter
from gpfdask.caller.base import CallerProcess
from gpfdask.caller.contamination.estimate import Contamination, estimate, estimates_key
from gpfdask.caller.contamination.evidence import Evidence, known_snps
from gpfdask.caller.fractions.survey import Errors, note_damage
from gpfdask.caller.interval_files import load_ploidy_regions
from gpfdask.caller.partition_tables import PartitionTables, SampleReads, cells_of
from gpfdask.caller.read_support import MODELS, models_table
from gpfdask.caller.rearrangements import Rearranged
from gpfdask.caller.records import by_fraction, header
from gpfdask.caller.reference_model import SITES_AFTER, SITES_BEFORE
from gpfdask.caller.sample_ploidy import Ploidies, check_sexes
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.spans import chosen, union, widened
from gpfdask.caller.stitching import Result, result_of, stitched
from gpfdask.caller.survey import Findings
from gpfdask.engine.by_sample import Sums
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items
from gpfdask.errors import InputError, PipelineError
from gpfdask.formats.header import SamHeader
from gpfdask.formats.human import recognize
from gpfdask.haplotypes.candidates import REACH
from gpfdask.haplotypes.mismatches import GOOD_QUALITY
from gpfdask.haplotypes.pile import LONGEST_SPAN, pile_up
from gpfdask.haplotypes.repeats import tracts_in
from gpfdask.haplotypes.str_error_model import count_slips
from gpfdask.partitions.partition import Partition
from gpfdask.phasing import links
from gpfdask.phasing.seams import NO_SEAMS, Phased
from gpfdask.reads.genome import GRID, Genome, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads
from gpfdask.reads.stacks import Stacking
from gpfdask.steps.returned_variants import Variants
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, Paths
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader


class HaplotypeCallerProcess(CallerProcess):
    """Calls its samples jointly, and can make each one's gVCF on the way.

    `gvcfs` are further outputs: a bundle for each sample, in the order of the VCF's columns.
    With `gvcf`, the only output is the gVCF of its one sample.
    Samples are named by SM in their read groups. `sexes` gives "XX" or "XY" by sample.
    Known sites fill the ID column, and help to estimate contamination, which the calls allow for.
    `callable_bed` is where to write the callable regions. Without `phase`, only the sites of one
    locus are phased. With the `footprints` of a StructuralCallerProcess, the calls agree with its.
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
        gvcfs: VCFBundle | Sequence[VCFBundle] = (),
        sexes: Mapping[str, str] | None = None,
        callable_bed: PathLike | None = None,
        phase: bool = True,
        footprints: Resource | None = None,
    ) -> None:
        outputs = [output or VCFBundle(name), *as_list(gvcfs)]
        super().__init__(
            name, reads, partition_info, outputs, reference=reference, known_sites=known_sites
        )
        self.footprints = footprints
        self.inputs += tuple(as_list(footprints or ()))
        self.settings, self.gvcf = settings or CallSettings(), gvcf
        self.sexes, self.callable_bed = check_sexes(sexes), callable_bed
        # Phase sets are whole only when all partitions are called, so later steps must wait.
        self.phase, self.makes_variants = phase, not phase
        if gvcf and callable_bed:
            raise InputError("the callable regions go with a VCF; a gVCF has them in its blocks")
        if gvcf and gvcfs:
            raise PipelineError(f"'{name}' takes either gvcf=True or gvcfs, not both")
        self.gvcf_count = 1 if gvcf else len(outputs) - 1
        self.surveys_alignments = not self.settings.low_fraction  # else the qualities count
        self.has_blocks = self.gvcf_count > 0 or callable_bed is not None

    def reach(self, longest_span: int) -> int:
        # Reference blocks run on to the next multiple of 1,000 bases, and a read's soft clip
        # reaches beyond its alignment.
        return REACH + GRID * self.has_blocks + max(self._margins) + MAX_READ_LENGTH

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        self.regions = load_ploidy_regions(self.settings, self.reference, run)
        if self.intervals:
            contig, start, end, *_ = self.intervals[0]
            run.record.counts[self.name]["first_interval"] = f"{contig}:{start + 1}-{end}"
        for name in self.settings.circular:
            if name not in self.reference.contigs:
                raise InputError(
                    f"the reference has no contig '{name}', which is given as circular"
                )
        if self.callable_bed:
            self.staged = run.staged(Path(self.callable_bed))
            self.parts = Path(tempfile.mkdtemp(dir=self.staged.parent))

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        super().start(headers, run)
        self.by_fraction = by_fraction(self.contigs, self.settings.low_fraction)
        self.mitochondria = by_fraction(self.contigs)
        self.ploidies = Ploidies(
            self.partitioning.name, self.settings, self.regions, self.contigs, self.sexes
        )
        self.autosomes = ploidy.Autosomes.of(self.ploidies.given, self.contigs, self.circular)
        run.remember(estimates_key(self.reads, self.known_sites, self.settings), {})
        self.numbers = {name: number for number, name in enumerate(self.names)}
        if self.gvcf_count == 1 < len(self.names):
            raise InputError(f"a gVCF holds one sample, not {', '.join(self.names)}")
        if self.gvcf_count not in (0, len(self.names)):
            raise InputError(
                f"a gVCF holds one sample, but {self.gvcf_count:,} are asked for, and the reads"
                f" are of {len(self.names):,}"
            )

    def survey(self, partition: Partition) -> Sums:
        """Each sample's findings, evidence of contamination, errors and zygosities, by number."""
        genome, spans, surveyed = partition.genome, covered_spans(partition), Sums()
        origins = genome.starts[spans.contig]
        tracts = tracts_in(genome.bases, origins + spans.start, origins + spans.end)
        numbers = np.setdiff1d(self._by_group(partition), [-1])
        diploid = self.autosomes.within(partition.spans, 2)
        known = known_snps(partition.known_sites, genome)
        rows = _rows_of(numbers, self._sample_of(partition))
        for number, own in zip(numbers.tolist(), rows, strict=True):
            reads, alone = _taken(partition.reads, own), np.zeros(len(own), np.int64)
            pile = pile_up(reads, alone, np.zeros(1), genome)
            owned, of_sex = partition.owned[own], self.ploidies.evidence(partition, own)
            slips, usable = count_slips(pile, 0, tracts), int(owned[pile.reads["row"]].sum())
            findings = Findings(slips, of_sex, usable, Stacking.of(reads, owned))
            counter, zygosities = AlleleCounter(reads, genome), self._zygosities(partition, reads)
            evidence = Evidence.of(counter, owned, diploid, known)
            errors = self._errors(reads, genome, spans)
            surveyed[number] = np.array([findings, evidence, errors, *zygosities], object)
        return surveyed

    def summarize(
        self, totals: Sequence[Sums], headers: Sequence[SamHeader], run: Run
    ) -> list[list[calling.Sample]]:
        samples, sums = [], dict[int, Array]()
        for total in totals:
            sums |= {n: sums[n] + own if n in sums else own for n, own in total.items()}
        estimates = run.recall(estimates_key(self.reads, self.known_sites, self.settings))
        footprints = self.footprints.value if self.footprints else {}
        has_molecules = bool(self.partitioning.value.with_molecules)
        for number, name in enumerate(self.names):
            found, evidence, errors, haploid, diploid = sums[number]
            if not found.usable:
                run.note(f"{name} has no reads to call from, that are mapped and have qualities")
            if share := found.stacking.duplicate_share:
                run.note(
                    f"{name}'s reads start in stacks, as those of amplicons and RAD loci do, so"
                    f" {share:.0%} of its duplicates count, for calls and for depth"
                    + " (but no copy of a molecule with a UMI)"
                    * has_molecules
                )
            if haploid.odds_of_two >= sex.DECISIVE and not self.settings.low_fraction:
                run.note(
                    f"Where {name}'s ploidy is given as 1, {haploid.heterozygous:,} SNPs look"
                    f" heterozygous and {haploid.homozygous:,} do not. Is it diploid, or a mixture?"
                    " Those variants are lost or filtered; a ploidy of 2 calls them"
                )
            copies = self.ploidies.of(name, found.sex, run)
            estimates[name] = estimate(evidence)
            is_human = recognize(self.contigs) is not None
            is_pure = not self.settings.low_fraction  # else another's alleles are called too
            foreign = _contamination(name, estimates[name], is_human, run) if is_pure else 0.0
            model = errors.counted(share).model() if self.by_fraction else None
            if model and self.settings.low_fraction:
                note_damage(name, model, run.note)
            slips, rearranged = found.slips.model(), footprints.get(name, Rearranged())
            sample = calling.Sample(name, copies, slips, share, foreign, model, rearranged)
            is_individual = diploid.is_of_one_diploid(int(self.contigs.lengths.sum()))
            stability = found.slips.stability()
            samples.append(sample._replace(is_individual=is_individual, stability=stability))
        run.record.tables[MODELS] = models_table(samples)
        return [samples] * len(totals)

    def collect(self, *partitions: Partition) -> Result:
        return result_of(self._tables(partitions))

    def variants_in(self, result: Result, output: int) -> Variants:
        table = schema.unpacked(result[output]) if output else result[output]
        return Variants(table, self._header(output))

    def finish(self, results: Sequence[Future], run: Run) -> None:
        info = self.partitioning.value
        if self.phase and len(info.starts) > 1:
            results = stitched(self.name, results, run)
        (first,) = run.compute(f"{self.name}: keep the variants", items(results, 0))
        for number, output in enumerate(self.outputs):
            own = SharedParts(results, number) if number else first
            output.define(VariantSet(self._header(number), own, info))
        if self.callable_bed:
            parts = (self.parts / str(rank) for rank in range(len(results)))
            bases = callable_regions.join_parts(
                filter(Path.exists, parts), self.contigs.names, self.staged
            )
            run.record.counts[self.name]["callable_bases"] = bases
            if not bases and len(self.names) > 1:
                run.note(
                    f"{Path(self.callable_bed).name} is empty: no position is sure in all samples,"
                    " as when one has failed or is a blank. Each sample's gVCF would have its own"
                )

    def _header(self, output: int) -> VcfHeader:
        names = [self.names[output - 1]] if output else self.names
        is_gvcf, settings = self.gvcf or output > 0, self.settings
        made = header(self.contigs, names, is_gvcf, settings.hard_filters, settings.low_fraction)
        return made.with_line("reference", self.reference_url)

    @property
    def _margins(self) -> list[int]:
        """How far before and after a partition a site can bear on its blocks or its phase."""
        for_blocks = SITES_BEFORE, SITES_AFTER
        return [max(own * self.has_blocks, links.REACH * self.phase) for own in for_blocks]

    def _around(self, partition: Partition) -> Spans:
        """Where to look for sites."""
        around, genome = partition.spans, partition.genome
        if self.has_blocks:
            around = union(around, cells_of(partition))
        before, after = self._margins
        around = widened(around, before, after, genome.lengths)
        return around.intersection(self.approaches) if self.intervals else around

    def _tables(self, partitions: Sequence[Partition]) -> Iterator[Phased]:
        """A partition's table for each output."""
        first, headers = partitions[0], map(self._header, range(len(self.outputs)))
        if not len((around := self._around(first)).contig):
            yield from (Phased(schema.empty_table(own), NO_SEAMS) for own in headers)
            return
        targets = self.targets if self.intervals else None
        choices = self.circular, self.settings.hard_filters, self.phase
        make = PartitionTables(
            first, around, targets, *choices, self.by_fraction, self.mitochondria
        )
        reads = Reads.concat([partition.reads for partition in partitions])
        sample_of = np.concatenate([self._sample_of(partition) for partition in partitions])
        cohort = SampleReads(reads, sample_of, first.summary)
        # A lone sample's VCF and gVCF come from the same search for haplotypes.
        search = make.search(cohort, for_vcf=not self.gvcf, for_gvcf=self.gvcf_count == 1)
        if not self.gvcf:
            yield make.variants(search, next(headers), self.parts if self.callable_bed else None)
        for number, rows in enumerate(_rows_of(np.arange(self.gvcf_count), sample_of)):
            if self.gvcf_count > 1:
                search = make.search(cohort.only(number, rows), for_vcf=False, for_gvcf=True)
            yield make.gvcf(search, next(headers))

    def _by_group(self, partition: Partition) -> Array:
        """The number of each read group's sample, or -1."""
        return np.array([self.numbers.get(n, -1) for n in partition.header.samples_by_group()])

    def _sample_of(self, partition: Partition) -> Array:
        """The number of each read's sample."""
        sample_of = self._by_group(partition)[partition.reads.read_group]
        if (sample_of < 0).any():
            name = partition.reads.name.to_strings()[int(sample_of.argmin())]
            raise InputError(
                f"read '{name}' has no read group that names its sample, and the header names"
                f" several: {', '.join(self.names)}"
            )
        return sample_of

    def _errors(self, reads: Reads, genome: Genome, spans: Spans) -> Errors:
        """One sample's errors where fractions are called.

        A mitochondrion's are counted whatever their qualities, so they need no pass of their own.
        """
        spans = chosen(spans, np.isin(spans.contig, list(self.by_fraction)))
        own = _taken(reads, np.flatnonzero(np.isin(reads.contig, spans.contig)))
        return Errors.of(own, genome, spans, 0 if self.surveys_alignments else GOOD_QUALITY)

    def _zygosities(self, partition: Partition, reads: Reads) -> list[sex.Zygosity]:
        """A sample's SNPs by zygosity at a ploidy of 1 and, for low fractions, of 2."""
        pieces, copies = self.ploidies.given.pieces(partition.spans)
        kinds = copies == 1, (copies == 2) & self.settings.low_fraction
        parts = [chosen(pieces, kind) for kind in kinds]
        if not any(len(spans.contig) for spans in parts):
            return [sex.Zygosity()] * len(parts)
        # With the duplicates, since those of amplicons are all the depth there is.
        pile = pile_up(reads, np.zeros(reads.size, np.int64), np.ones(1), partition.genome)
        return [sex.Zygosity.of(pile, 0, partition.genome, spans) for spans in parts]


def _contamination(name: str, found: Contamination | None, is_human: bool, run: Run) -> float:
    """The share of another individual's reads that a sample's calls allow for.

    A polyploid would lose most of its heterozygous variants to such an allowance.
    """
    if not found or not found.for_calling:
        return 0.0
    if share := found.for_calling * (1 if is_human else 1 - found.like_a_polyploid):
        run.note(f"The calls of {name} allow for contamination, of about {found.share:.1%}")
    else:
        run.note(
            "Some samples are called as diploids, though their alleles do not fit two copies."
            " For a polyploid give --ploidy, and for a pool --low-fraction"
        )
    return share


def _rows_of(samples: Array, sample_of: Array) -> Iterator[Array]:
    """The rows of each of the samples' reads."""
    rows = np.argsort(sample_of, kind="stable")
    for first, last in sample_of[rows].searchsorted(np.column_stack([samples, samples + 1])):
        yield rows[first:last]


def _taken(reads: Reads, rows: Array) -> Reads:
    return reads if len(rows) == reads.size else reads.take(rows)


def covered_spans(partition: Partition) -> Spans:
    """The spans of a partition, less the long stretches that no read touches."""
    reads = partition.reads
    cells = np.unique(coordinate(reads.contig, reads.pos.clip(0) // GRID)[reads.contig >= 0])
    start = (cells & 0xFFFFFFFF) * GRID
    return (
        Spans(cells >> 32, start, start + GRID + LONGEST_SPAN)
        .merged()
        .intersection(partition.spans)
    )

"""The caller as a partition process."""

import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.bundles.variant_set import SharedParts, VariantSet
from gpfdask.caller import callable_regions, calling, ploidy, sex
from gpfdask.caller.blocks import with_blocks
from gpfdask.caller.footprints import touching
from gpfdask.caller.records import RecordMaker, header
from gpfdask.caller.reference_model import SITES_AFTER, SITES_BEFORE, ReferenceModel
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.sites import Site
from gpfdask.caller.spans import chosen, on_grid, union, widened
from gpfdask.caller.survey import Findings, survey
from gpfdask.engine.resource import as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items
from gpfdask.errors import InputError, PipelineError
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
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.returned_variants import Variants
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader


class _Surveyed(dict[int, Array]):
    """Each sample's findings and zygosities, by its number. They add up sample by sample."""

    def __add__(self, other: "_Surveyed") -> "_Surveyed":
        return _Surveyed(self | other | {n: self[n] + other[n] for n in self.keys() & other.keys()})


class _Called(NamedTuple):
    """The sites that were found in some samples' reads, and what models the rest as reference."""

    calls: calling.Calls
    model: Callable[[Sequence[Site]], ReferenceModel]


class HaplotypeCallerProcess(PartitionCollector):
    """Calls its samples jointly, and can make each one's gVCF on the way.

    `gvcfs` are further outputs: a bundle for each sample, in the order of the VCF's columns.
    With `gvcf`, the only output is the gVCF of its one sample.
    Samples are named by SM in their read groups. `sexes` gives "XX" or "XY" by sample.
    Known sites fill the ID column, and have no other effect. `callable_bed` is where to write
    the callable regions.
    """

    surveys = surveys_alignments = downsamples = makes_variants = True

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
    ) -> None:
        outputs = [output or VCFBundle(name), *as_list(gvcfs)]
        super().__init__(
            name, reads, partition_info, outputs, reference=reference, known_sites=known_sites
        )
        self.settings, self.gvcf = settings or CallSettings(), gvcf
        self.sexes, self.callable_bed = dict(sexes or {}), callable_bed
        if gvcf and callable_bed:
            raise InputError("the callable regions go with a VCF; a gVCF has them in its blocks")
        if gvcf and gvcfs:
            raise PipelineError(f"'{name}' takes either gvcf=True or gvcfs, not both")
        self.gvcf_count = 1 if gvcf else len(outputs) - 1
        self.has_blocks = self.gvcf_count > 0 or callable_bed is not None
        if not set(self.sexes.values()) <= set(sex.SEXES):
            raise InputError(f"a sample's sex must be {' or '.join(sex.SEXES)}")

    def reach(self, longest_span: int) -> int:
        # Reference blocks run on to the next multiple of 1,000 bases, and a read's soft clip
        # reaches beyond its alignment.
        return REACH + (GRID + SITES_BEFORE) * self.has_blocks + MAX_READ_LENGTH

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        contig_names.check_for_vcf(self.reference.contigs, self.reference.path)
        self.intervals, self.regions = [], []
        if self.settings.intervals:
            run.protect(path := existing(self.settings.intervals))
            self.intervals = intervals.read_intervals(path, self.reference, run.note)
            contig, start, end, *_ = self.intervals[0]
            run.record.counts[self.name]["first_interval"] = f"{contig}:{start + 1}-{end}"
        if self.settings.ploidy_regions:
            run.protect(path := existing(self.settings.ploidy_regions))
            self.regions = ploidy.read_rules(path, self.reference, run.note)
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
        self.numbers = {name: number for number, name in enumerate(self.names)}
        if self.gvcf_count == 1 < len(self.names):
            raise InputError(f"a gVCF holds one sample, not {', '.join(self.names)}")
        if self.gvcf_count not in (0, len(self.names)):
            raise InputError(
                f"a gVCF holds one sample, but {self.gvcf_count:,} are asked for, and the reads"
                f" are of {len(self.names):,}"
            )

    def survey(self, partition: Partition) -> _Surveyed:
        genome, spans, surveyed = partition.genome, _covered(partition), _Surveyed()
        origins = genome.starts[spans.contig]
        tracts = tracts_in(genome.bases, origins + spans.start, origins + spans.end)
        numbers = np.setdiff1d(self._by_group(partition), [-1])
        rows = _rows_of(numbers, self._sample_of(partition))
        for number, own in zip(numbers.tolist(), rows, strict=True):
            reads, alone = _taken(partition.reads, own), np.zeros(len(own), np.int64)
            pile = pile_up(reads, alone, np.zeros(1), genome)
            masks, slips = (alone == 0, partition.owned[own]), count_slips(pile, 0, tracts)
            findings = survey(reads, *masks, slips, pile.reads, self.human)
            surveyed[number] = np.array([findings, *self._zygosities(partition, reads)], object)
        return surveyed

    def summarize(
        self, totals: Sequence[_Surveyed], headers: Sequence[SamHeader], run: Run
    ) -> list[list[calling.Sample]]:
        samples, sums = [], dict[int, Array]()
        for total in totals:
            sums |= {n: sums[n] + own if n in sums else own for n, own in total.items()}
        for number, name in enumerate(self.names):
            found, on_x, haploid = sums[number]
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

    def collect(self, *partitions: Partition) -> list[pa.Table]:
        """The partition's table for each of the outputs."""
        first = partitions[0]
        if not len((around := self._around(first)).contig):
            return [schema.empty_table(self._header(n)) for n in range(len(self.outputs))]
        reads = Reads.concat([partition.reads for partition in partitions])
        sample_of = np.concatenate([self._sample_of(partition) for partition in partitions])
        maker = RecordMaker(first.known_sites, self.settings.hard_filters)
        tables = []
        # A lone sample's VCF and gVCF come from the same search for haplotypes.
        is_lone = self.gvcf_count == 1
        called = self._call(first, around, reads, sample_of, first.summary, not self.gvcf, is_lone)
        if not self.gvcf:
            tables.append(self._variants(first, called, maker))
        if is_lone:
            return [*tables, self._gvcf(first, called, maker, self._header(len(tables)))]
        del called  # with the pile of all samples' reads
        for number, rows in enumerate(_rows_of(np.arange(self.gvcf_count), sample_of)):
            own, alone, sample = reads.take(rows), np.zeros_like(rows), first.summary[number]
            called = self._call(first, around, own, alone, [sample], False, True)
            tables.append(self._gvcf(first, called, maker, self._header(1 + number)))
        return tables

    def variants_in(self, result: Sequence[pa.Table], output: int) -> Variants:
        return Variants(result[output], self._header(output))

    def finish(self, results: Sequence[Future], run: Run) -> None:
        info = self.partitioning.value
        (first,) = run.compute(f"{self.name}: keep", items(results, 0))
        for number, output in enumerate(self.outputs):
            own = SharedParts(results, number) if number else first
            output.define(VariantSet(self._header(number), own, info))
        if self.callable_bed:
            parts = (self.parts / str(rank) for rank in range(len(results)))
            bases = callable_regions.join_parts(
                filter(Path.exists, parts), self.contigs.names, self.staged
            )
            run.record.counts[self.name]["callable_bases"] = bases

    def _header(self, output: int) -> VcfHeader:
        names = [self.names[output - 1]] if output else self.names
        return header(self.contigs, names, self.gvcf or output > 0, self.settings.hard_filters)

    def _around(self, partition: Partition) -> Spans:
        """Where to look for sites: in the partition, and as far out as they bear on its blocks."""
        around, genome = partition.spans, partition.genome
        if self.has_blocks:
            around = union(around, _cells(partition))
            around = widened(around, SITES_BEFORE, SITES_AFTER, genome.lengths)
        return around.intersection(self.approaches) if self.intervals else around

    def _call(
        self,
        partition: Partition,
        around: Spans,
        reads: Reads,
        sample_of: Array,
        samples: Sequence[calling.Sample],
        for_vcf: bool,
        for_gvcf: bool,
    ) -> _Called:
        genome = partition.genome
        pile = pile_up(reads, sample_of, np.array([s.duplicate_share for s in samples]), genome)
        mates = UnmappedMates.of(reads, sample_of, genome)
        calls = calling.call(pile, mates, genome, around, samples, self.circular, for_vcf, for_gvcf)
        partition.capped.append(calls.thinned)
        model = functools.partial(ReferenceModel, reads, sample_of, samples, pile, genome)
        return _Called(calls, model)

    def _variants(self, partition: Partition, called: _Called, maker: RecordMaker) -> pa.Table:
        """The partition's records of the VCF. Its callable regions are written on the way."""
        sites = self._on_targets(called.calls.sites, partition)
        table = maker.table(sites, self._header(0))
        contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
        is_filtered = np.asarray(pc.not_equal(table["filter"], "PASS"), bool)
        if self.callable_bed:
            failed = set(zip(contig[is_filtered].tolist(), pos[is_filtered].tolist(), strict=True))
            filtered = [site for site in sites if site[:2] in failed]
            model, cells = called.model(called.calls.sites), self._targeted(_cells(partition))
            spans = callable_regions.callable_spans(model, filtered, cells)
            callable_regions.write_part(spans, self.parts / str(partition.rank))
        is_owned = partition.spans.contain(contig, pos)
        partition.counts["variants"] += int(is_owned.sum())
        partition.counts["filtered"] += int((is_owned & is_filtered).sum())
        return table.filter(is_owned)

    def _gvcf(
        self, partition: Partition, called: _Called, maker: RecordMaker, described: VcfHeader
    ) -> pa.Table:
        sites, cells = called.calls.gvcf_sites, _cells(partition)
        table = maker.table(calling.within(self._on_targets(sites, partition), cells), described)
        return with_blocks(table, called.model(sites), self._targeted(cells), described)

    def _on_targets(self, sites: list[Site], partition: Partition) -> Sequence[Site]:
        return touching(sites, self.targets, partition.genome) if self.intervals else sites

    def _targeted(self, spans: Spans) -> Spans:
        return spans.intersection(self.targets) if self.intervals else spans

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

    def _zygosities(self, partition: Partition, reads: Reads) -> list[sex.Zygosity]:
        """Of one sample's reads: on an X whose ploidy goes by sex, and where it is given as 1."""
        pieces, copies = self.given_ploidy.pieces(partition.spans)
        parts = partition.spans.intersection(self.x_by_sex), chosen(pieces, copies == 1)
        if not any(len(spans.contig) for spans in parts):
            return [sex.Zygosity()] * len(parts)
        # With the duplicates, since those of amplicons are all the depth there is.
        pile = pile_up(reads, np.zeros(reads.size, np.int64), np.ones(1), partition.genome)
        return [sex.Zygosity.of(pile, 0, partition.genome, spans) for spans in parts]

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


def _rows_of(samples: Array, sample_of: Array) -> Iterator[Array]:
    """The rows of each of the samples' reads."""
    rows = np.argsort(sample_of, kind="stable")
    for first, last in sample_of[rows].searchsorted(np.column_stack([samples, samples + 1])):
        yield rows[first:last]


def _taken(reads: Reads, rows: Array) -> Reads:
    return reads if len(rows) == reads.size else reads.take(rows)


def _cells(partition: Partition) -> Spans:
    """The cells of the grid that start in it. No reference block crosses a cell's edge."""
    return on_grid(partition.spans, partition.genome)


def _covered(partition: Partition) -> Spans:
    """The spans of a partition, less the long stretches that no read touches."""
    reads = partition.reads
    cells = np.unique(coordinate(reads.contig, reads.pos.clip(0) // GRID)[reads.contig >= 0])
    start = (cells & 0xFFFFFFFF) * GRID
    return (
        Spans(cells >> 32, start, start + GRID + LONGEST_SPAN)
        .merged()
        .intersection(partition.spans)
    )

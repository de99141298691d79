"""The caller of tumours as a partition process."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.caller.allele_counts import AlleleCounter
from gpfdask.caller.base import CallerProcess
from gpfdask.caller.calling import Sample, within
from gpfdask.caller.contamination.estimate import Contamination
from gpfdask.caller.fractions.evidence import Evidence
from gpfdask.caller.fractions.survey import Errors, note_damage
from gpfdask.caller.ploidy import Autosomes, Ploidy
from gpfdask.caller.process import covered_spans
from gpfdask.caller.read_support import MODELS, models_table
from gpfdask.caller.rearrangements import Rearranged, false_at_junctions
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.somatic import records
from gpfdask.caller.somatic.calling import Allele, PatientCaller
from gpfdask.caller.somatic.catalogues import Catalogue
from gpfdask.caller.somatic.causes import AS_A_CLONE, TUMOUR_IN_NORMAL
from gpfdask.caller.somatic.matching import MATCHES, OwnAlleles, foreign_share, is_other_person
from gpfdask.caller.somatic.mutations import WIDEST_CHAIN, burden_of, tallied
from gpfdask.caller.spans import widened
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.haplotypes.candidates import REACH
from gpfdask.haplotypes.mismatches import GOOD_QUALITY
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.repeats import tracts_in
from gpfdask.haplotypes.str_error_model import count_slips
from gpfdask.inputs.opening import load_known_sites
from gpfdask.partitions.partition import Partition
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads
from gpfdask.reads.stacks import Stacking
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, existing

MARGIN = 2 * WIDEST_CHAIN  # bases beyond a partition, in which a mutation may have other parts
LEAST_DEPTH = 14  # at which mutations count as found, for their rate
SURELY_MIXED = 0.05  # the chance of a normal without tumour, under which the run says so


class _SampleModel(NamedTuple):
    sample: Sample
    foreign: Contamination | None


class SomaticCallerProcess(CallerProcess):
    """Calls the mutations of tumours. Each input of `reads` holds one sample.

    `normals` gives the name of each tumour's normal, or None. The tumours of one normal are called
    together. `germline_resource` is a VCF with AF, and `panel_of_normals` one of artifacts.
    Of the `settings` it uses the intervals, their padding and the circular contigs. With the
    `footprints` of a StructuralCallerProcess, the reads across junctions give no mutations.
    """

    surveys = True

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: VCFBundle | None = None,
        *,
        normals: Mapping[str, str | None],
        germline_resource: PathLike | None = None,
        panel_of_normals: PathLike | None = None,
        settings: CallSettings | None = None,
        footprints: Resource | None = None,
    ) -> None:
        super().__init__(
            name, reads, partition_info, output or VCFBundle(name), reference=reference
        )
        self.footprints = footprints
        self.inputs += tuple(as_list(footprints or ()))
        self.normals, self.settings = dict(normals), settings or CallSettings()
        self.catalogues = [
            path and existing(path) for path in (germline_resource, panel_of_normals)
        ]

    def reach(self, longest_span: int) -> int:
        return REACH + MARGIN + MAX_READ_LENGTH

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        self.stores = [
            load_known_sites(existing(path), self.reference, run, by_allele=True) if path else None
            for path in self.catalogues
        ]

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        super().start(headers, run)
        contigs, names = self.contigs, ["+".join(header.samples) for header in headers]
        self.numbers = {name: number for number, name in enumerate(names)}
        if missing := {*self.normals, *filter(None, self.normals.values())} - {*names}:
            raise InputError(f"'{self.name}' has no input that holds {min(missing)} alone")
        self.header = records.header(contigs, names, self.normals)
        self.header = self.header.with_line("reference", self.reference_url)
        self.autosomes = Autosomes.of(Ploidy.of(2), contigs, self.circular)
        self.tumours = {name: number for number, name in enumerate(self.normals)}
        self.patients = defaultdict[str, list[str]](list)
        for tumour, normal in self.normals.items():
            self.patients[normal or tumour].append(tumour)

    def survey(self, partition: Partition) -> Array:
        reads, genome, spans = partition.reads, partition.genome, covered_spans(partition)
        origins = genome.starts[spans.contig]
        tracts = tracts_in(genome.bases, origins + spans.start, origins + spans.end)
        pile = pile_up(reads, np.zeros(reads.size, np.int64), np.zeros(1), genome)
        found = (
            count_slips(pile, 0, tracts),
            Stacking.of(reads, partition.owned),
            Errors.of(reads, genome, spans, GOOD_QUALITY),
            OwnAlleles.of(AlleleCounter(reads, genome), self.autosomes.within(partition.spans, 2)),
        )
        return np.array(found, object)

    def summarize(
        self, totals: Sequence[Array], headers: Sequence[SamHeader], run: Run
    ) -> list[_SampleModel]:
        matches: dict[str, Contamination | None] = {}
        for tumour, normal in self.normals.items():
            own = [totals[self.numbers[name]][-1] for name in (tumour, normal) if name]
            matches[tumour] = foreign_share(*own) if normal else None
            run.note(self._assumed(tumour, normal, matches[tumour]))
        run.remember(MATCHES, matches)
        self.bases: dict[str, int] = {}
        models, footprints = [], self.footprints.value if self.footprints else {}
        for name, (slips, stacking, errors, _) in zip(self.numbers, totals, strict=True):
            counts = errors.counted(share := stacking.duplicate_share)
            model, self.bases[name] = counts.model(), counts.bases_with(LEAST_DEPTH)
            note_damage(name, model, run.note)
            sample = Sample(name, Ploidy.of(2), slips.model(), share, errors=model)
            sample = sample._replace(rearranged=footprints.get(name, Rearranged()))
            models.append(_SampleModel(sample, matches.get(name)))
        # For the view of a site, which shows mutations only if there are no germline calls.
        run.record.tables.setdefault(MODELS, models_table([one.sample for one in models]))
        return models

    def collect(self, *partitions: Partition) -> tuple[list[Allele], Array]:
        """The alleles in and just around the partition, and the tallies of its own."""
        first, found = partitions[0], list[Allele]()
        spans = widened(first.spans, MARGIN, MARGIN, first.genome.lengths)
        spans = spans.intersection(self.approaches) if self.intervals else spans
        around = first.info.spans(first.rank, 2 * MARGIN)
        resource, panel = (Catalogue(x, first.genome, around) if x else None for x in self.stores)
        for tumours in self.patients.values() if len(spans.contig) else ():
            names = filter(None, [*tumours, self.normals[tumours[0]]])
            own = [partitions[self.numbers[name]] for name in names]
            foreign = [one.summary.foreign for one in own[: len(tumours)]]
            caller = PatientCaller(_evidence(own), foreign, resource, panel)
            called = within(list(caller.alleles(spans, self.circular)), spans)
            is_false = false_at_junctions(called, [one.summary.sample.rearranged for one in own])
            found += (one for one, row in zip(called, is_false, strict=True) if not row.any())
            first.capped.append(Spans(*np.array(caller.thinned, np.int64).reshape(-1, 3).T))
        return found, tallied(within(found, first.spans), self.tumours)

    def finish(self, results: Sequence[Future], run: Run) -> None:
        assert self.reference
        info = self.partitioning.value
        (sums,) = run.gather(f"{self.name}: add up", [total(items(results, 1))])
        burdens = {name: burden_of(sums[n], self.bases[name]) for name, n in self.tumours.items()}
        for name, burden in burdens.items():
            if burden.in_normal[0] < SURELY_MIXED:
                part = burden.in_normal @ TUMOUR_IN_NORMAL
                run.note(f"{self.normals[name]} is about {part:.0%} {name}, which is allowed for")
        targets = self.targets if self.intervals else None
        maker = shared(records.RecordMaker(self.header, burdens, targets, self.reference, info))
        made = tasks("judge", records.RecordMaker.table, maker, range(len(info)), items(results, 0))
        step = f"{self.name}: judge the alleles"
        tables, (counts,) = run.compute(step, items(made, 0), [total(items(made, 1))])
        by_tumour, written, filtered = counts.result()
        run.record.counts[self.name].update(variants=written, filtered=filtered)
        run.record.tables.update(records.summaries(by_tumour, list(self.tumours)))
        self.output.define(VariantSet(self.header, tables, info))

    def _assumed(self, tumour: str, normal: str | None, found: Contamination | None) -> str:
        if not normal and self.catalogues[0]:
            return f"{tumour} has no normal, so inherited variants that the resource lacks pass too"
        if not normal:
            return (
                f"{tumour} has no normal, so its inherited variants pass as mutations;"
                " --germline-resource would mark most of them"
            )
        called = f"{tumour} is called against {normal}"
        if not found:
            return f"{called}, but there are too few SNPs to check that they are one person's"
        if is_other_person(found):
            return f"{called}, which is another person's. Were samples swapped? No mutation passes"
        if not found.for_calling:
            return called
        mixed = f"{called}. About {found.share:.1%} of its reads are another person's"
        if found.share <= AS_A_CLONE[0]:
            return f"{mixed}, and the alleles that these explain are filtered"
        return (
            f"{mixed}, whose alleles may pass as mutations unless --germline-resource lists them."
            " Those that pass and could be theirs have MAY_BE_FOREIGN"
        )


def _evidence(partitions: Sequence[Partition]) -> Evidence:
    reads = [one.reads for one in partitions]
    sample_of = np.repeat(np.arange(len(reads)), [own.size for own in reads])
    samples = [one.summary.sample for one in partitions]
    return Evidence(Reads.concat(reads), sample_of, samples, partitions[0].genome)

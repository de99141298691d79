"""The checks of identity as one partition process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle
from gpfdask.caller import ploidy
from gpfdask.caller.allele_counts import AlleleCounter
from gpfdask.caller.contamination import evidence
from gpfdask.caller.contamination.estimate import Contamination, estimate, estimates_key
from gpfdask.caller.interval_files import load_ploidy_regions
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.somatic.matching import MATCHES
from gpfdask.engine.by_sample import Sums, flattened
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import total
from gpfdask.formats import human
from gpfdask.formats.header import SamHeader
from gpfdask.formats.pedigree import Person, read_pedigree, sexes_in
from gpfdask.formats.tsv import write_tsv
from gpfdask.haplotypes.circles import circular_contigs
from gpfdask.messages import some_of
from gpfdask.partitions.partition import Partition
from gpfdask.qc.identity import findings, lane_matching
from gpfdask.qc.identity.families import PedigreeCheck
from gpfdask.qc.identity.kinship import Cohort
from gpfdask.qc.identity.sex_chromosomes import SexChromosomes, cells_of_x, share_of_y
from gpfdask.qc.identity.signs import SignReader, Signs
from gpfdask.qc.samples import SampleNames, by_sample
from gpfdask.qc.verdicts import Finding, Thresholds, hand_in
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, Paths, existing

RELATEDNESS, LANE_IDENTITY = "relatedness", "lane_identity"
SHARES = ["contamination", "contamination_low", "contamination_high"]
ALL_PAIRS_UP_TO = 1000  # samples. Of more, only the related pairs are listed
HIDES_SEX = 0.1  # so much contamination blurs the depth of X and Y


class IdentityProcess(PartitionCollector):
    """Checks each sample's contamination, lanes and sex chromosomes, and how samples are related.

    Its output is a dict of tables, and `relatedness.tsv` goes into `folder`. The samples are held
    against a `pedigree`, which is a PED file, and against `sexes`, "XX" or "XY" by sample. Those
    that have one name in `patients` may be duplicates. `settings` give the ploidy. If a caller of
    the same reads comes before it, it reports that caller's estimates of contamination.
    `normals` names the normal of each tumour, or None. A tumour's gains and losses of copies are
    no contamination, so it has only the estimate of the SomaticCallerProcess before it.
    """

    cost = 0.05
    # As the caller, so it shares its passes.
    surveys = surveys_alignments = downsamples = sees_molecules = True

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Resource | None = None,
        *,
        known_sites: Paths = (),
        settings: CallSettings | None = None,
        pedigree: PathLike | None = None,
        sexes: Mapping[str, str] | None = None,
        patients: Mapping[str, str] | None = None,
        normals: Mapping[str, str | None] | None = None,
        folder: PathLike | None = None,
        thresholds: Thresholds | Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(
            name, reads, partition_info, output, reference=reference, known_sites=known_sites
        )
        self.settings, self.folder = settings or CallSettings(), folder
        self.normals = dict(normals or {})
        self.surveys_alignments = not (self.settings.low_fraction or self.normals)
        self.thresholds, self.patients = Thresholds.of(thresholds or {}), dict(patients or {})
        self.pedigree = existing(pedigree) if pedigree else None
        self.people: dict[str, Person] = read_pedigree(self.pedigree) if self.pedigree else {}
        self.sexes = sexes_in(pedigree or "", self.people, sexes or {})

    def reach(self, longest_span: int) -> int:
        return evidence.reach(longest_span)

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        self.regions = load_ploidy_regions(self.settings, self.reference, run)
        if self.pedigree:
            run.protect(self.pedigree)
        self.staged = run.staged(Path(self.folder, f"{RELATEDNESS}.tsv")) if self.folder else None

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        contigs = headers[0].contigs
        self.human, self.samples = human.recognize(contigs), SampleNames.of(headers, self.reads)
        given = ploidy.Ploidy.of(self.settings.ploidy or 2, ploidy.to_rules(self.regions, contigs))
        circular = circular_contigs(contigs.names, self.settings.circular)
        self.autosomes = ploidy.Autosomes.of(given, contigs, circular)
        self.lanes: dict[str, list[str]] = {name: [] for name in self.samples.names}
        self.lane_numbers = [self._number_lanes(header) for header in headers]
        inputs = zip(self.reads, headers, strict=True)
        called = [
            reads for reads, header in inputs if self.normals.keys().isdisjoint(header.samples)
        ]
        self.estimates_key = estimates_key(called, self.known_sites, self.settings)
        self.is_left_to_caller = run.has(self.estimates_key)

    def survey(self, partition: Partition) -> Sums:
        """Each sample's evidence of contamination, unless the caller gathers it."""
        found, genome = Sums(), partition.genome
        if self.is_left_to_caller:
            return found
        diploid = self.autosomes.within(partition.spans, 2)
        known = evidence.known_snps(partition.known_sites, genome)
        for name, reads in by_sample(partition.header, partition.reads):
            owned = partition.info.owners(reads) == partition.rank
            found[name] = evidence.Evidence.of(AlleleCounter(reads, genome), owned, diploid, known)
        return found

    def summarize(
        self, totals: Sequence[Sums], headers: Sequence[SamHeader], run: Run
    ) -> list[None]:
        if self.is_left_to_caller:
            by_name = run.recall(self.estimates_key)
        else:
            by_name = {name: estimate(own) for name, own in self.samples.sums(totals).items()}
        self.by_name = by_name | dict.fromkeys(self.normals)
        return [None] * len(totals)

    def collect(self, *partitions: Partition) -> Array:
        parts = defaultdict[str, list[Reads]](list)
        inputs = zip(partitions, self.lane_numbers, self.samples.stand_ins, strict=True)
        for one, numbers, stand_in in inputs:
            for name, reads in by_sample(one.header, one.reads):
                parts[name or stand_in].append(reads._replace(read_group=numbers[reads.read_group]))
        samples = [Reads.concat(parts[name]) for name in self.lanes]
        is_haploid = self.settings.ploidy == 1 and not self.normals
        reader = SignReader(partitions[0], self.autosomes, self.human, is_haploid)
        return reader.read(samples, list(map(len, self.lanes.values())))

    def finish(self, results: Sequence[Future], run: Run) -> None:
        assert self.reference
        ((*signs, sketch),) = run.gather(f"{self.name}: add up", [total(results)])
        names = self.samples.names
        by_name = self.by_name | (run.recall(MATCHES) if run.has(MATCHES) else {})
        estimates = [by_name[name] for name in names]
        genome = self.reference.genome_for(self.partitioning.value.contigs)
        chromosomes = self._sex_chromosomes(signs, estimates, genome)
        lanes = [
            lane_matching.matches(name, self.lanes[name], own.lanes)
            for name, own in zip(names, signs, strict=True)
            if len(own.lanes) > 1
        ]
        polyploids = self._polyploids(estimates)
        cohort = Cohort(names, sketch, genome, polyploids)
        tables = {RELATEDNESS: pd.concat(map(self._listed, cohort.pairs()), ignore_index=True)}
        tables |= {LANE_IDENTITY: pd.concat(lanes, ignore_index=True)} if lanes else {}
        found = flattened(map(lane_matching.findings, lanes))
        found += findings.on_duplicates(tables[RELATEDNESS], self._people())
        found += self._on_pedigree(cohort, chromosomes, run)
        is_usual = len(polyploids) > max(sum(map(bool, estimates)) / 2, 1)
        for name, own, copies in zip(names, estimates, chromosomes, strict=True):
            if name in self.normals:
                found += findings.on_tumour(name, self.normals[name], own, self.thresholds)
            elif own and name in polyploids:
                found += findings.on_polyploid(name, own, is_usual, self.thresholds)
            else:
                found += findings.on_contamination(name, own, self.thresholds)
                found += findings.on_possible_mixture(name, own, self.thresholds)
                found += findings.on_sex_chromosomes(name, copies)
        hand_in(run.record, self._figures(estimates, chromosomes), found)
        self._hand_in_strains(signs, run)
        if self.staged:
            write_tsv(tables[RELATEDNESS], self.staged)
        run.record.tables.update(tables)
        self.output.define(tables)

    def _hand_in_strains(self, signs: Sequence[Signs], run: Run) -> None:
        """A haploid's contamination is a second strain."""
        rows, found = [], list[Finding]()
        for name, own in zip(self.samples.names, signs, strict=True):
            if strains := own.strains:
                mixed = strains.estimate()
                shares = mixed[:3] if mixed else (np.nan,) * 3
                rows.append([name, strains.divergence, strains.mixed_sites, *shares])
                found += findings.on_strains(name, mixed, self.thresholds)
                found += findings.on_divergence(name, strains.divergence, self.thresholds)
        if rows:
            columns = ["sample", "divergence", "mixed_sites", *SHARES]
            hand_in(run.record, pd.DataFrame(rows, columns=columns), found)

    def _polyploids(self, estimates: Sequence[Contamination | None]) -> set[str]:
        """The samples that were taken for diploids, and may have more copies."""
        pairs = () if self.human else zip(self.samples.names, estimates, strict=True)
        found = {name for name, own in pairs if own and own.is_sure and own.like_a_polyploid}
        return found - self.normals.keys()

    def _people(self) -> dict[str, str]:
        """The patients by sample. A tumour and its normal are one, even without a name."""
        paired = {
            one: normal for pair in self.normals.items() if (normal := pair[1]) for one in pair
        }
        return {n: self.patients.get(n) or paired.get(n, "") for n in self.samples.names}

    def _number_lanes(self, header: SamHeader) -> Array:
        """For each read group, its place among its sample's lanes; and last -1, for none."""
        numbers = []
        for group, sample in zip(header.read_groups, header.samples_by_group(), strict=False):
            lanes = self.lanes.get(sample, [])
            lanes += [group["ID"]] * (group["ID"] not in lanes)
            numbers.append(lanes.index(group["ID"]))
        return np.array([*numbers, -1])

    def _sex_chromosomes(
        self, signs: Sequence[Signs], estimates: Sequence[Contamination | None], genome: Genome
    ) -> list[SexChromosomes]:
        if not self.human:
            return [SexChromosomes()] * len(signs)
        y_share = share_of_y(own.depths for own in signs)
        cells = cells_of_x(genome, self.human)
        return [
            SexChromosomes()
            if mixed and mixed.share > HIDES_SEX
            else SexChromosomes.of(own.depths, own.on_x, self.human, cells, y_share)
            for own, mixed in zip(signs, estimates, strict=True)
        ]

    def _listed(self, pairs: pd.DataFrame) -> pd.DataFrame:
        if len(self.samples.names) <= ALL_PAIRS_UP_TO:
            return pairs
        return pairs[~pairs.relationship.isin(["unsure", "unrelated"])]

    def _on_pedigree(
        self, cohort: Cohort, chromosomes: Sequence[SexChromosomes], run: Run
    ) -> Iterator[Finding]:
        names = self.samples.names
        seen = {name: own.sex for name, own in zip(names, chromosomes, strict=True) if own.sex}
        seen = {name: seen[name] for name in seen if name not in self.normals}  # they lose X or Y
        check = PedigreeCheck(names, self.people, cohort.odds_against_parent, self.sexes, seen)
        given = [name for name in names if name in self.sexes and name not in self.normals]
        if self.human and (unchecked := [name for name in given if name not in seen]):
            run.note(f"The reads cannot confirm the given sex of {some_of(unchecked, 4)}")
        listed = {x for one in self.people.values() for x in (one.name, one.father, one.mother)}
        strangers = [name for name in names if name not in listed and name not in self.normals]
        if self.people and strangers:
            run.note(f"The pedigree does not list {some_of(strangers, 4)}")
        if (self.settings.ploidy or 2) > 2 and not len(cohort.sketch.snps):
            run.note("Contamination, lanes, kinship and parents are not checked in polyploids")
        elif unsure := list(dict.fromkeys(link.child for link in check.unsure())):
            run.note(f"There are too few sites to be sure of the parents of {some_of(unsure, 4)}")
        return check.findings()

    def _figures(
        self, estimates: Sequence[Contamination | None], chromosomes: Sequence[SexChromosomes]
    ) -> pd.DataFrame:
        shares = [own[:3] if own else (np.nan,) * 3 for own in estimates]
        figures = pd.DataFrame(shares, columns=SHARES).assign(sample=self.samples.names)
        if self.human:
            figures["sex_chromosomes"] = pd.array([own.name for own in chromosomes], "str")
            figures["x_copies"] = pd.array([own.x for own in chromosomes], "Int64")
            figures["y_copies"] = pd.array([own.y for own in chromosomes], "Int64")
        return figures

"""The structural caller as a partition process."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.caller import ploidy
from gpfdask.caller.base import CallerProcess
from gpfdask.caller.interval_files import load_ploidy_regions
from gpfdask.caller.rearrangements import Rearranged
from gpfdask.caller.sample_ploidy import Ploidies, check_sexes
from gpfdask.caller.settings import CallSettings
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, total
from gpfdask.formats import intervals
from gpfdask.formats.header import SamHeader
from gpfdask.formats.structural_alleles import NOT_SEARCHED
from gpfdask.messages import some_of
from gpfdask.partitions.partition import Partition
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import Stacking
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike
from gpfdask.structural import candidates, depth, joining, records
from gpfdask.structural.depth.edges import count_edges
from gpfdask.structural.depth.outliers import Outliers
from gpfdask.structural.evidence import Alignments, Clips, Evidence, opened
from gpfdask.structural.footprints import share_of
from gpfdask.structural.libraries import Cohort, Findings, FragmentSizes, Libraries, Sample

MOST_STACKED = 0.5  # the share of duplicates that count, in a library that is taken for sheared


@dataclass(frozen=True)
class _Surveyed:
    """The sums of some partitions."""

    samples: list[Findings]
    sizes: Array  # for each library, a histogram of fragment sizes

    def __add__(self, other: "_Surveyed") -> "_Surveyed":
        samples = [own + others for own, others in zip(self.samples, other.samples, strict=True)]
        return _Surveyed(samples, self.sizes + other.sizes)

    def __sizeof__(self) -> int:
        """Dask spills by this. In a large cohort, the sums outweigh a partition's evidence."""
        return self.sizes.nbytes + sum(found.nbytes for found in self.samples)


class StructuralCallerProcess(CallerProcess):
    """Finds structural variants, and genotypes all its samples at each.

    `normals` names each tumour's normal, or None. Its second output, `footprints`, is for a
    HaplotypeCallerProcess, whose small variants then agree with these.
    """

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: VCFBundle | None = None,
        *,
        settings: CallSettings | None = None,
        sexes: Mapping[str, str] | None = None,
        normals: Mapping[str, str | None] | None = None,
    ) -> None:
        self.variants = output or VCFBundle(name)
        self.footprints = Resource[dict[str, Rearranged]](f"footprints of {self.variants.name}")
        outputs: list[Resource] = [self.variants, self.footprints]
        super().__init__(name, reads, partition_info, outputs, reference=reference)
        self.settings = settings or CallSettings()
        self.sexes, self.normals = check_sexes(sexes), dict(normals or {})

    def reach(self, longest_span: int) -> int:
        return candidates.REACH

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        self.regions = load_ploidy_regions(self.settings, self.reference, run)

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        super().start(headers, run)
        self.libraries = Libraries.of(headers)
        self.ploidies = Ploidies(
            self.partitioning.name, self.settings, self.regions, self.contigs, self.sexes
        )
        targets = intervals.to_spans(self.intervals, self.contigs, 0) if self.intervals else None
        self.grid = depth.Grid.of(self.contigs, Path(tempfile.mkdtemp(dir=run.scratch)), targets)

    def collect(self, *partitions: Partition) -> tuple[_Surveyed, Evidence]:
        """The sums that describe the samples, and the evidence, which stays on the worker."""
        # All inputs are taken at once, since in a large cohort each has few reads here.
        libraries, surveyed = self.libraries, dict[int, Findings]()
        library = [libraries.by_group[one.input][one.reads.read_group] for one in partitions]
        reads = Reads.concat([one.reads for one in partitions])
        alignments = Alignments(reads, np.concatenate(library), self.contigs.names)
        owned = np.concatenate([one.owned for one in partitions])
        sizes = alignments.sizes(owned, len(libraries.sample_of))
        for partition in partitions:
            for number, found in self._survey(partition):
                surveyed[number] = surveyed[number] + found if number in surveyed else found
        evidence, samples = Evidence.of(alignments, partitions[0].genome), []
        clips = opened(evidence.clips, Clips)
        sample_of_clip = libraries.sample_of[clips.library]
        for number in range(len(surveyed)):
            is_own = sample_of_clip == number
            own = clips.breakend[is_own], clips.molecule[is_own]
            stacks = count_edges(*own, partitions[0].spans, self.grid)
            samples.append(replace(surveyed[number], stacks=stacks))
        return _Surveyed(samples, sizes), evidence

    def finish(self, results: Sequence[Future], run: Run) -> None:
        assert self.reference
        (surveyed,) = run.gather(f"{self.name}: add the counts", [total(items(results, 0))])
        cohort = self._cohort(surveyed, run)
        header = records.header(self.contigs, self.libraries.names)
        header = header.with_line("reference", self.reference_url)
        for sample in cohort.samples:
            if not sample.is_sheared:
                header = header.with_line(NOT_SEARCHED, sample.name)
        job = joining.Job(
            self.partitioning.value,
            self.reference,
            cohort,
            header,
            self.targets if self.intervals else None,
            run.memory.for_all_tasks,
        )
        parts, footprints = joining.join(items(results, 1), job, run)
        tables, (found,) = run.compute(f"{self.name}: join the breakends", parts, [footprints])
        self.variants.define(VariantSet(header, tables, job.groups))
        marked, shares = found.result(), dict[str, Rearranged]()
        for number, sample in enumerate(cohort.samples):
            has_whole_copies = not (sample.is_tumour or self.settings.low_fraction)
            outliers = sample.depth.outliers if has_whole_copies else Outliers()
            shares[sample.name] = share_of(number, marked, outliers)
        self.footprints.define(shares)

    def _survey(self, partition: Partition) -> Iterator[tuple[int, Findings]]:
        """The findings of one input, for each of its samples."""
        by_group, sample_of = self.libraries.by_group[partition.input], self.libraries.sample_of
        sample = np.where(by_group >= 0, sample_of[by_group], -1)
        reads, everything = partition.reads, partition.load_unthinned()
        for number in sorted(set(sample.tolist()) - {-1}):
            is_own = (sample == number)[reads.read_group]
            stacking = Stacking.of(reads, is_own & partition.owned)
            of_sex = self.ploidies.evidence(partition, np.flatnonzero(is_own))
            counts = self.grid.count(everything, (sample == number)[everything.read_group])
            yield number, Findings(stacking, of_sex, counts)

    def _cohort(self, surveyed: _Surveyed, run: Run) -> Cohort:
        assert self.reference
        names, findings = self.libraries.names, surveyed.samples
        ploidies = self._ploidies(dict(zip(names, findings, strict=True)), run)
        sheared = [found.stacking.duplicate_share <= MOST_STACKED for found in findings]
        counted = [
            depth.Sample(name, found.counts, copies, name in self.normals, is_sheared, found.stacks)
            for name, found, copies, is_sheared in zip(
                names, findings, ploidies, sheared, strict=True
            )
        ]
        depths = depth.measure(counted, self.grid, self.reference, run)
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        normals = (numbers.get(self.normals.get(name)) for name in names)
        samples = [
            Sample(one.name, copies, measured, one.is_sheared, one.is_tumour, normal)
            for one, copies, measured, normal in zip(
                counted, ploidies, depths, normals, strict=True
            )
        ]
        sizes = np.array(list(map(FragmentSizes.of, surveyed.sizes)))
        cohort = Cohort(samples, self.libraries.sample_of, *sizes.T)
        _note_limits(cohort, run)
        return cohort

    def _ploidies(self, findings: Mapping[str, Findings], run: Run) -> list[ploidy.Ploidy]:
        """A tumour's changes are counted from its normal's copies."""
        own = {
            name: self.ploidies.of(name, found.sex, run, is_tumour=name in self.normals)
            for name, found in findings.items()
        }
        return [own.get(self.normals.get(name) or name, own[name]) for name in own]


def _note_limits(cohort: Cohort, run: Run) -> None:
    stacked = [sample.name for sample in cohort.samples if not sample.is_sheared]
    if stacked:
        run.note(
            f"Structural variants are not looked for in {some_of(stacked)}: reads that start in"
            " stacks, as those of amplicons do, cannot tell a junction from a PCR chimera"
        )
    has_pairs = np.bincount(cohort.sample_of, cohort.longest) > 0
    unpaired = [
        sample.name
        for sample, is_paired in zip(cohort.samples, has_pairs, strict=True)
        if sample.is_sheared and not is_paired
    ]
    if unpaired:
        run.note(
            f"Without pairs that face each other, the structural variants of {some_of(unpaired)}"
            " are found only by split reads and depth, so most in repeats are missed"
        )

"""Comparing as a process: both files' alleles are stored on scratch, and judged by partition."""

import itertools
import math
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.comparison import scores
from gpfdask.comparison.alleles import CALLS, FILTERED, SCHEMA, TRUTH, Alleles
from gpfdask.comparison.error_table import error_table
from gpfdask.comparison.matching import judge
from gpfdask.comparison.neighbours import HALO
from gpfdask.comparison.reading import FileSummary, Remark, Source, check_contigs, read_alleles
from gpfdask.comparison.result import Comparison
from gpfdask.comparison.samples import choose_samples, samples_of
from gpfdask.comparison.scores import Regions, Tally
from gpfdask.comparison.structural import scores as structural
from gpfdask.comparison.structural.events import Event
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, items, opaque, shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats import known_sites
from gpfdask.formats.fasta import Reference
from gpfdask.formats.intervals import read_intervals, to_spans
from gpfdask.formats.text import TextFile
from gpfdask.formats.vcf_text import VcfChunk, VcfSurvey
from gpfdask.inputs.opening import open_reference
from gpfdask.inputs.scanning import Scanned, scan_files
from gpfdask.inputs.site_store import ONE_IN, SiteStore
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike, Paths, existing, origin_of

ROLES = "truth", "calls"  # by side
ALLELES_IN_A_PARTITION = 1 << 17  # which take about 50 MB
SUFFIXES = re.compile(r"(?<=.)(\.(bed|interval_list|intervals|list))?(\.b?gz)?$", re.IGNORECASE)


class Job(NamedTuple):
    reference: Reference
    store: SiteStore


class Part(NamedTuple):
    """What one partition has found."""

    tally: Tally
    errors: pa.Table
    repeats: Array  # by side


class CompareProcess(Process):
    """Fills its output with the `Comparison` of a VCF of calls with one of true variants."""

    def __init__(
        self,
        name: str,
        reference: PathLike,
        truth: PathLike,
        calls: PathLike,
        output: Resource[Comparison] | None = None,
        *,
        regions: PathLike | None = None,
        strata: Paths = (),
        sample: str | None = None,
        truth_sample: str | None = None,
        min_qual: float | None = None,
        keep_filtered: bool = False,
        partition_length: int | None = None,
    ) -> None:
        if partition_length is not None and partition_length < 1:
            raise InputError(f"a partition cannot be {partition_length} bases long")
        if min_qual is not None and math.isnan(min_qual):
            raise InputError("--min-qual must be a number")
        self.reference_path, self.paths = existing(reference), [existing(truth), existing(calls)]
        self.regions = None if regions is None else existing(regions)
        self.strata = _named(list(map(existing, as_list(strata))))
        self.wanted, self.partition_length = (truth_sample, sample), partition_length
        self.min_qual, self.keep_filtered = min_qual, keep_filtered
        super().__init__(name, [], [output or Resource(name)])

    def prepare(self, run: Run) -> None:
        self.reference = open_reference(self.reference_path, run)
        for path in filter(None, (*self.paths, self.regions, *self.strata.values())):
            run.protect(path)

    def run(self, run: Run) -> None:
        regions, *strata = self._read_regions(run)
        scans = scan_files("scan the VCFs", list(map(VcfSurvey, self.paths)), run)
        samples = choose_samples([scan.survey for scan in scans], self.wanted)
        store, summaries = self._read_alleles(scans, samples, run)
        remarks = [summary.remarks for summary in summaries]

        edges = self._edges(store)
        common = shared(Job(self.reference, store)), *map(itertools.repeat, (regions, strata))
        parts = run.gather(self.name, tasks(self.name, _compare, edges, edges[1:], *common))
        tally = sum((part.tally for part in parts[1:]), parts[0].tally)
        events = [event for summary in summaries for event in summary.events]
        large = self._compare_events(events, regions, strata, run)
        for side, own in enumerate(remarks):
            own[Remark.EVENTS_OUTSIDE] = large.outside[side]
            own[Remark.REPEATED] = sum(int(part.repeats[side]) for part in parts)
            own[Remark.OUTSIDE] = int(tally.outside[side])
        comparison = Comparison(
            self._inputs(samples),
            tally.summary(),
            tally.strata(list(self.strata)),
            tally.curve(),
            _table_of(remarks),
            pa.concat_tables(part.errors for part in parts),
            large.scores,
            large.events,
        )
        for note in comparison.notes():
            run.note(note)
        self.output.define(comparison)

    def _compare_events(
        self, events: Sequence[Event], regions: Task, strata: Sequence[Task], run: Run
    ) -> structural.StructuralScores:
        """In one task, since an event may reach from any partition to any other."""
        arguments = opaque(events), opaque(self.reference), regions, list(self.strata), strata
        judged = tasks("compare_events", structural.score, *([one] for one in arguments))
        return run.gather("compare structural variants", judged)[0]

    def _read_regions(self, run: Run) -> Sequence[Task]:
        """Those to count in, and then each stratum's."""
        paths = [self.regions, *self.strata.values()]
        is_stratum = [False, *[True] * len(self.strata)]
        read = tasks("read_regions", _regions, paths, is_stratum, shared(self.reference))
        regions, notes = run.compute("read the regions", items(read, 0), items(read, 1))
        for note in itertools.chain(*run.client.gather(notes)):
            run.note(note)
        return regions

    def _read_alleles(
        self, scans: Sequence[Scanned[VcfSurvey]], samples: Sequence[str | None], run: Run
    ) -> tuple[SiteStore, list[FileSummary]]:
        chunks, files, sources = [], [], []
        for side, ((survey, file), sample) in enumerate(zip(scans, samples, strict=True)):
            known_sites.check_header(survey, self.reference)
            chunks += survey.chunks
            files += [opaque(file)] * len(survey.chunks)
            sources += [opaque(self._source(side, survey, sample))] * len(survey.chunks)
        folder = Path(tempfile.mkdtemp(prefix="alleles-", dir=run.scratch))
        arguments = chunks, files, sources, shared(self.reference), shared(folder)
        read = run.gather("read the VCFs", tasks("read_vcf", _store, itertools.count(), *arguments))
        stores, summaries = zip(*read, strict=True)

        totals, remaining = [], iter(summaries)
        for survey, _ in scans:
            summary = FileSummary.total(itertools.islice(remaining, len(survey.chunks)))
            for note in check_contigs(survey, summary.contigs, self.reference):
                run.note(note)
            totals.append(summary)
        return SiteStore.concat(stores), totals

    def _source(self, side: int, survey: VcfSurvey, sample: str | None) -> Source:
        column = None if sample is None else samples_of(survey).index(sample)
        source = Source(
            side, column, survey.contig_lengths, has_one_sample=len(samples_of(survey)) == 1
        )
        if side == TRUTH:
            return source
        return source._replace(min_qual=self.min_qual, keep_filtered=self.keep_filtered)

    def _edges(self, store: SiteStore) -> list[int]:
        """The offsets in the genome between which the partitions lie."""
        size, step = len(self.reference.genome.bases), ALLELES_IN_A_PARTITION // ONE_IN
        by_length = range(0, size, self.partition_length or size)
        return sorted({*by_length, *np.sort(store.sample)[step::step].tolist(), size})

    def _inputs(self, samples: Sequence[str | None]) -> dict[str, str]:
        inputs = {"reference": origin_of(self.reference_path)}
        for role, path, sample in zip(ROLES, self.paths, samples, strict=True):
            inputs[role] = origin_of(path) + f", sample '{sample}'" * (sample is not None)
        inputs["regions"] = origin_of(self.regions) if self.regions else "the whole reference"
        counted = "filtered ones too" if self.keep_filtered else "those that pass their filters"
        least = "" if self.min_qual is None else f", from QUAL {self.min_qual:g}"
        return inputs | {"calls that count": counted + least}


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """Strata by their files' names."""
    named: dict[str, Path] = {}
    for path in paths:
        if (name := SUFFIXES.sub("", path.name, 1)) in (*named, *scores.INDEL_CLASSES):
            raise InputError(f"{path}: another stratum is named '{name}' too; rename the file")
        named[name] = path
    return named


def _table_of(remarks: Sequence[Counter[Remark]]) -> pd.DataFrame:
    rows = [
        (role, own[remark], remark.value)
        for role, own in zip(ROLES, remarks, strict=True)
        for remark in Remark
        if own[remark]
    ]
    return pd.DataFrame(rows, columns=["file", "count", "remark"])


def _regions(
    path: Path | None, is_stratum: bool, reference: Reference
) -> tuple[Regions, list[str]]:
    genome = reference.genome
    if path is None:
        return Regions(genome.starts, genome.starts + genome.lengths), []
    notes: list[str] = []
    if not (intervals := read_intervals(path, reference, notes.append, strict=False)):
        if not is_stratum:
            raise InputError(f"{path}: it has no interval on a contig of {reference.path}")
        notes.append(f"{path.name}: this stratum is empty")
    return Regions.of(to_spans(intervals, reference.synonyms.contigs), genome), notes


def _store(
    number: int, chunk: VcfChunk, file: TextFile, source: Source, reference: Reference, folder: Path
) -> tuple[SiteStore, FileSummary]:
    alleles, summary = read_alleles(chunk, file, source, reference)
    return SiteStore.write(alleles, folder, number), summary


def _compare(first: int, last: int, job: Job, regions: Regions, strata: Sequence[Regions]) -> Part:
    """Judge a partition with its halo, and count the variants that start in it."""
    genome = job.reference.genome
    alleles = _alleles_between(first - HALO, last + HALO, job.store)
    is_repeat = alleles.repeated()
    is_own_repeat = is_repeat & (first <= alleles.start) & (alleles.start < last)
    repeats = np.bincount(alleles.side[is_own_repeat], minlength=FILTERED)
    alleles = alleles.take(np.flatnonzero(~is_repeat))

    verdicts = judge(alleles, genome.bases)
    footprints = scores.footprints(verdicts, genome)
    is_own, is_inside = (
        (first <= verdicts.start) & (verdicts.start < last),
        regions.hold(*footprints),
    )
    members = [stratum.hold(*footprints) for stratum in strata]
    tally = scores.count(verdicts, is_own & is_inside, is_own & ~is_inside, members)
    errors = error_table(verdicts, is_own & is_inside, alleles, job.reference)
    return Part(tally, errors, repeats[[TRUTH, CALLS]])


def _alleles_between(first: int, last: int, store: SiteStore) -> Alleles:
    tables = [SCHEMA.empty_table()]
    for block in store.between(np.array([first]), np.array([last])):
        starts = block["start"].to_numpy()
        tables.append(block.filter((first <= starts) & (starts < last)))
    return Alleles.from_arrow(pa.concat_tables(tables))

"""The reference and the known sites, which a run opens and checks once for all its processes."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from distributed import Future

from gpfdask.bundles.scanning import scan_files
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, shared, tasks
from gpfdask.formats import known_sites, vcf_text
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array


@dataclass(frozen=True)
class KnownSites:
    chunks: list[Future]
    starts: Array  # the offsets in the genome that enclose each chunk's sites
    ends: Array

    def near(self, genome: Genome, spans: Spans) -> list[Future]:
        if not len(spans.contig):
            return []
        origins = genome.starts[spans.contig]
        first, last = (origins + spans.start).min(), (origins + spans.end).max()
        return list(itertools.compress(self.chunks, (self.starts < last) & (self.ends > first)))


def open_reference(path: Path, run: Run) -> Reference:
    def make() -> Reference:
        run.protect(path)
        with run.step("check the reference"):
            reference = Reference.open(path)
        run.memory.reserve("the reference", len(reference.genome.bases))
        return reference

    return run.once(("reference", path), make)


def load_known_sites(path: Path, reference: Reference, run: Run) -> KnownSites:
    return run.once(("sites", path, reference), lambda: _load_known_sites(path, reference, run))


def _load_known_sites(path: Path, reference: Reference, run: Run) -> KnownSites:
    ((survey, file),) = scan_files(f"scan {path.name}", [vcf_text.VcfSurvey(path)], run)
    known_sites.check_header(survey, reference)
    arguments = survey.chunks, shared(file), shared(reference)
    read = tasks("read_sites", known_sites.read_chunk, *arguments)
    summaries, tables = run.compute(f"read {path.name}", items(read, 0), items(read, 1))
    found = run.client.gather(summaries)
    if note := known_sites.check_sites(path, found, reference):
        run.note(note)
    run.record.counts["known_sites"][str(path)] = sum(summary.sites for summary in found)
    return KnownSites(tables, *np.array([(summary.start, summary.end) for summary in found]).T)

"""Alignment as a process: survey the FASTQ files, then align them chunk by chunk."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from distributed import Future

from gpfdask.aligner.minibwa import Minibwa
from gpfdask.bundles.inputs import open_reference
from gpfdask.bundles.resources import FASTQPairBundle, ReadSet, SAMBundle
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, opaque, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing, refuse_repeats
from gpfdask.formats import fastq
from gpfdask.formats.fasta import Reference
from gpfdask.formats.text import TextFile
from gpfdask.reads import flags
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array, Ragged, join
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_tag

BYTES_PER_BASE = 40  # a task's working copies, with room for what else the worker holds


class Aligner(Protocol):
    """A handle that is cheap to send to the workers."""

    @property
    def name(self) -> str: ...
    @property
    def left_out(self) -> tuple[str, ...]: ...
    @property
    def batch_bases(self) -> int | None: ...
    def calibrate(self, sample: fastq.Templates) -> Any: ...
    def align(self, templates: fastq.Templates, calibration: Any) -> Reads: ...


ALIGNERS = {Minibwa.name: Minibwa}


class Job(NamedTuple):
    """What the chunks of one read group have in common."""

    aligner: Aligner
    calibration: Any
    read_group: int
    read_group_id: str
    packing: Packing


class BwaMemProcess(Process):
    """Aligns one sample's lanes, each as a read group. `chunk_bases` is the size of a task."""

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: FASTQPairBundle,
        output: SAMBundle | None = None,
        *,
        aligner: str = Minibwa.name,
        chunk_bases: int | None = None,
        packing: Packing | None = None,
    ) -> None:
        if aligner not in ALIGNERS:
            raise InputError(f"there is no aligner '{aligner}'; choose {' or '.join(ALIGNERS)}")
        self.reference_path, self.reads = existing(reference), reads
        self.aligner_name, self.chunk_bases = aligner, chunk_bases
        self.packing = packing or Packing()
        self.must_be_paired: bool | None = None
        super().__init__(name, [reads], [output or SAMBundle(name)])

    @classmethod
    def pair_end(cls, *arguments: Any, **options: Any) -> "BwaMemProcess":
        """As the constructor, but single reads are refused."""
        process = cls(*arguments, **options)
        process.must_be_paired = True
        return process

    def prepare(self, run: Run) -> None:
        self.reference = open_reference(self.reference_path, run)
        if self.reads.is_defined:
            self._survey(run)

    def run(self, run: Run) -> None:
        lanes = self._survey(run)
        aligner = open_aligner(self.aligner_name, self.reference, run)
        samples = [layout.sample() for layout, _ in lanes]
        calibrations = run.gather(
            f"{self.name}: insert sizes",
            tasks("calibrate", _calibrate, shared(aligner), map(opaque, samples)),
        )
        size = aligner.batch_bases or self.chunk_bases or _chunk_bases(lanes, run)
        results = []
        for number, ((layout, files), calibration) in enumerate(zip(lanes, calibrations, strict=True)):
            job = Job(aligner, calibration, number, layout.read_group["ID"], self.packing)
            chunks = layout.chunks(size)
            results += tasks(self.name, _align, shared(job), map(opaque, chunks), [files] * len(chunks))
        blocks, (counts,) = run.compute(self.name, items(results, 0), [total(items(results, 1))])

        layouts = [layout for layout, _ in lanes]
        self._report(layouts, calibrations, counts.result(), run)
        header = self.reference.header.with_records("RG", (layout.read_group for layout in layouts))
        header = header.with_program("align", f"Aligned with {aligner.name}")
        origin = str(layouts[0].lane.paths[0])
        self.output.define(ReadSet(header, blocks, self.packing, origin, from_fastq=True, is_grouped=True))

    def _survey(self, run: Run) -> list[tuple[fastq.Layout, list[Future]]]:
        lanes = run.once(self.reads, lambda: survey_lanes(self.reads.value, run))
        for layout, _ in lanes:
            if self.must_be_paired and not layout.dialect.is_paired:
                raise InputError(f"{layout.lane.paths[0]}: '{self.name}' needs pairs, not single reads")
        return lanes

    def _report(
        self, layouts: Sequence[fastq.Layout], calibrations: Sequence[Any], counts: Array, run: Run
    ) -> None:
        primary, unmapped, supplementary = counts.tolist()
        inserts = zip(layouts, calibrations, strict=True)
        run.record.counts[self.name].update(
            reads_in_files={str(s.path): s.records for layout in layouts for s in layout.surveys},
            primary_reads_in=sum(layout.reads for layout in layouts),
            primary_reads_out=primary,
            unmapped=unmapped,
            supplementary=supplementary,
            insert_sizes={layout.read_group["ID"]: i._asdict() for layout, i in inserts if i},
        )
        if 2 * unmapped > primary:
            run.note(f"{self.name}: {unmapped / primary:.0%} of the reads did not align; is {self.reference.path.name} the right reference?")


def open_aligner(name: str, reference: Reference, run: Run) -> Aligner:
    def make() -> Aligner:
        with run.step("check or build the index"):
            aligner = ALIGNERS[name].open(reference, max(run.threads), run.memory)
        if aligner.left_out:
            run.note(f"{len(aligner.left_out):,} ALT, HLA or patch contigs, such as {aligner.left_out[0]}, get no primary alignments")
        return aligner

    return run.once((name, reference), make)


def survey_lanes(lanes: Sequence[fastq.Lane], run: Run) -> list[tuple[fastq.Layout, list[Future]]]:
    """Check every file. Return each lane's layout, and its files as tasks can enter them."""
    paths = [path for lane in lanes for path in lane.paths]
    refuse_repeats(paths)
    for path in paths:
        run.protect(path)
    threads = shared(max(max(run.threads) // len(paths), 1))
    scans = tasks("scan_fastq", fastq.survey, paths, shared(run.scratch), threads)
    found, opened = run.compute("check the FASTQ files", items(scans, 0), items(scans, 1))
    surveys, files = iter(run.client.gather(found)), iter(opened)
    surveyed = []
    for lane in lanes:
        layout = fastq.Layout(lane, [next(surveys) for _ in lane.paths])
        surveyed.append((layout, [next(files) for _ in lane.paths]))
        for chunk in layout.suspect_chunks():
            run.gather("compare the mates", tasks("read", chunk.read, [surveyed[-1][1]]))
        for note in layout.notes:
            run.note(note)
    return surveyed


def _chunk_bases(lanes: Sequence[tuple[fastq.Layout, object]], run: Run) -> int:
    fair_share = -(-sum(layout.bases for layout, _ in lanes) // (16 * sum(run.threads)))
    fits = int(run.memory_per_thread // BYTES_PER_BASE)
    return max(min(fair_share, fits, 75_000_000), 1_000_000)


def _calibrate(aligner: Aligner, sample: fastq.Templates) -> Any:
    return aligner.calibrate(sample)


def _align(job: Job, chunk: fastq.Chunk, files: Sequence[TextFile]) -> tuple[pa.Table, Array]:
    reads = job.aligner.align(chunk.read(files), job.calibration)
    tag = text_tag("RG", Ragged.of([job.read_group_id])).take(np.zeros(reads.size, np.int64))
    groups = np.full(reads.size, job.read_group, np.int32)
    reads = reads._replace(tags=join(reads.tags, tag), read_group=groups)
    flag = reads.flag
    kinds = [flag & flags.NOT_PRIMARY == 0, flag & flags.UNMAPPED, flag & flags.SUPPLEMENTARY]
    return pack(reads, job.packing), np.count_nonzero(kinds, axis=1)

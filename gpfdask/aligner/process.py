"""Alignment as a process: check the input, learn the insert sizes, then align chunk by chunk."""

import contextlib
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from gpfdask.aligner import bwa
from gpfdask.aligner.bwa import BwaMem
from gpfdask.aligner.index.building import Machine, index_files
from gpfdask.aligner.insert_size import InsertSize
from gpfdask.aligner.minibwa import Minibwa, read_ahead, unload
from gpfdask.aligner.sources import Batch, FastqPiece, FastqSource, RecordPiece, RecordSource
from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.resources import FASTQPairBundle, SAMBundle
from gpfdask.bundles.saved_reads import codec_names
from gpfdask.clusters.broadcast import on_each_worker
from gpfdask.clusters.local import memory_limit
from gpfdask.engine.checkpoints import Facts
from gpfdask.engine.process import Process
from gpfdask.engine.relay import relayed
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import SamHeader
from gpfdask.inputs.opening import open_reference
from gpfdask.reads import flags
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array, join
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import PathLike, existing, fingerprint

Aligner = Minibwa | BwaMem
Source = FastqSource | RecordSource
Inserts = Mapping[int, InsertSize | None]  # by read group

ALIGNERS: dict[str, type[Aligner]] = {Minibwa.name: Minibwa, BwaMem.name: BwaMem}
BYTES_PER_BASE = 25  # a task's working copies
INDEX, INDEX_BYTES_PER_BASE = "the index", 2.7
BATCH = "a batch of bwa's"
ENOUGH_CHUNKS = 2048  # with more, the scheduler takes longer than the cores gain

_whole_worker = threading.Lock()


class Job(NamedTuple):
    aligner: Aligner
    inserts: Inserts
    packing: Packing


class BwaMemProcess(Process):
    """Aligns FASTQ lanes, each as a read group, or the reads of a SAMBundle anew.

    `aligner` is "minibwa" or "bwa-mem". `chunk_bases` is the size of a task on FASTQ.
    """

    cost = 6.0

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: FASTQPairBundle | SAMBundle,
        output: SAMBundle | None = None,
        *,
        aligner: str = Minibwa.name,
        chunk_bases: int | None = None,
        packing: Packing | None = None,
    ) -> None:
        check_aligner(aligner)
        self.reference_path, self.reads = existing(reference), reads
        self.aligner_name, self.chunk_bases = aligner, chunk_bases
        self.packing = packing or Packing()
        self.needs_pairs = False
        super().__init__(name, [reads], [output or SAMBundle(name)])

    @classmethod
    def pair_end(cls, *arguments: Any, **options: Any) -> "BwaMemProcess":
        """As the constructor, but FASTQ of single reads is refused."""
        process = cls(*arguments, **options)
        process.needs_pairs = True
        return process

    def prepare(self, run: Run) -> None:
        self.reference = open_reference(self.reference_path, run)
        is_bwa = self.aligner_name == BwaMem.name
        per_base = bwa.INDEX_BYTES_PER_BASE if is_bwa else INDEX_BYTES_PER_BASE
        self.index_bytes = int(per_base * self.reference.genome.lengths.sum())
        run.memory.reserve(INDEX, self.index_bytes)
        if self.aligner_name == Minibwa.name:
            run.once(("room for the index", self.reference), index_files(self.reference).check_room)

    def scan(self, run: Run) -> None:
        if not run.is_local and self.aligner_name == Minibwa.name:
            run.once("read ahead", lambda: on_each_worker(run.client, read_ahead, self.reference))
        if isinstance(self.reads, FASTQPairBundle) and self.reads.is_defined:
            source = self._source(run)
            if self.aligner_name == BwaMem.name:
                _check_room_for_a_batch(source, run)

    def run(self, run: Run) -> None:
        run.memory.reserve(INDEX, self.index_bytes)  # an earlier alignment has released it
        aligner = open_aligner(self.aligner_name, self.reference, run)
        source = self._source(run)
        inserts = self._insert_sizes(aligner, source, run)
        results = self._tasks(Job(aligner, inserts, self.packing), source, run)
        chunks, (counts,) = run.compute(self.name, items(results, 0), [total(items(results, 1))])

        on_each_worker(run.client, unload)
        run.memory.release(INDEX)
        header = SamHeader(self.reference.header.lines + source.header.lines)
        header = header.with_program("align", f"Aligned with {aligner.name}")
        self._report(source, inserts, counts.result(), run)
        self.output.define(
            ReadSet(header, chunks, self.packing, source.origin, from_aligner=True, is_grouped=True)
        )

    def _tasks(self, job: Job, source: Source, run: Run) -> list[Delayed]:
        """One for each chunk, which aligns it unless that has been done before."""
        checkpoint = run.checkpoint(self.name, self._facts())
        size = job.aligner.batch_bases or self.chunk_bases or _chunk_bases(source.bases, run)
        size = checkpoint.recall("chunk-bases", int, size)  # as before, whatever the cores are now
        pieces, data = zip(*source.pieces(size), strict=True)
        names = [f"{size}-{number}" for number in range(len(pieces))]
        if found := checkpoint.count(names):
            run.note(f"Resuming '{self.name}': {found} of {len(names)} chunks have checkpoints")
        return checkpoint.tasks(self.name, _align, names, shared(job), pieces, data)

    def _facts(self) -> Facts | None:
        """All that the aligned chunks depend on; None for reads that come from no file."""
        if isinstance(self.reads, FASTQPairBundle):
            paths = [path for lane in self.reads.value for path in lane.paths]
            groups: object = [(x.sample, x.library, x.name) for x in self.reads.value]
            encodings = [lane.quality_encoding for lane in self.reads.value]
        else:
            reads = self.reads.value
            paths, encodings = list(reads.files), []
            groups = reads.header.read_groups, len(reads.chunks)
        if not paths:
            return None
        return {
            "the reads": list(map(fingerprint, paths)),
            "the read groups": groups,
            "the quality encoding": encodings,
            "the reference": fingerprint(self.reference_path),
            "the aligner": self.aligner_name,
            "the size of a chunk": self.chunk_bases,
            "the codecs": codec_names(self.packing),
        }

    def _source(self, run: Run) -> Source:
        if isinstance(self.reads, SAMBundle):
            return RecordSource(self.reads.loaded(run), run)
        lanes = self.reads.value
        source = run.once(self.reads, lambda: FastqSource(lanes, run))
        for layout in source.layouts:
            if self.needs_pairs and not layout.dialect.is_paired:
                raise InputError(
                    f"{layout.lane.paths[0]}: '{self.name}' needs pairs, not single reads"
                )
        return source

    def _insert_sizes(self, aligner: Aligner, source: Source, run: Run) -> Inserts:
        samples = source.samples(run)
        if isinstance(aligner, Minibwa):  # or the other workers would begin only afterwards
            on_each_worker(run.client, aligner.load)
        calibrate = type(aligner).calibrate
        measured = tasks("insert_size", calibrate, shared(aligner), samples.values())
        sizes = run.gather(f"{self.name}: insert sizes", measured)
        return dict(zip(samples, sizes, strict=True))

    def _report(self, source: Source, inserts: Inserts, counts: Array, run: Run) -> None:
        given, widowed, primary, unmapped, supplementary, read_through = counts.tolist()
        groups = [*(group["ID"] for group in source.header.read_groups), ""]
        run.record.counts[self.name].update(
            reads_in_files=source.counts,
            primary_reads_in=given,
            primary_reads_out=primary,
            unmapped=unmapped,
            supplementary=supplementary,
            read_through_fraction=round(read_through / max(primary, 1), 6),
            insert_sizes={
                groups[number]: size._asdict() for number, size in inserts.items() if size
            },
        )
        if widowed:
            run.note(
                f"{widowed:,} reads of {source.origin} lack their mates, and were aligned alone"
            )
        if 2 * unmapped > primary:
            run.note(
                f"{unmapped / primary:.0%} of the reads of {source.origin} did not align. Is"
                f" {self.reference.path.name} the right reference?"
            )


def check_aligner(name: str) -> None:
    if name not in ALIGNERS:
        raise InputError(f"there is no aligner '{name}'; choose {' or '.join(ALIGNERS)}")


def open_aligner(name: str, reference: Reference, run: Run) -> Aligner:
    def make() -> Aligner:
        step = "check or build the index"
        if run.is_local:  # the workers are idle, and hold no index yet
            machine = Machine(sum(run.threads), memory_limit(run.memory.whole), run.report)
            with run.step(step):
                aligner = ALIGNERS[name].open(reference, machine)
        else:  # a login node is no place to build it
            with relayed(run.client, run.report) as progress:
                machine = Machine(max(run.threads), run.memory.largest, progress)
                opening = tasks("index", ALIGNERS[name].open, [reference], shared(machine))
                (aligner,) = run.gather(step, opening)
        if alts := aligner.left_out:
            run.note(
                "Reads go to the primary assembly rather than to ALT contigs, such as"
                f" {alts[0]} ({len(alts):,} in all)"
            )
        return aligner

    return run.once((name, reference), make)


def _check_room_for_a_batch(source: Source, run: Run) -> None:
    """bwa's results depend on its batches, so they cannot shrink to fit as other chunks do."""
    run.memory.reserve(BATCH, BYTES_PER_BASE * min(source.bases, BwaMem.batch_bases))
    run.memory.check()
    run.memory.release(BATCH)


def _chunk_bases(bases: int, run: Run) -> int:
    fair_share = -(-bases // min(16 * sum(run.threads), ENOUGH_CHUNKS))
    fits = int(run.memory.for_a_task // BYTES_PER_BASE)
    return max(min(fair_share, fits, 75_000_000), 1_000_000)


def _align(job: Job, piece: FastqPiece | RecordPiece, data: Any) -> tuple[pa.Table, Array]:
    # The program bwa has threads of its own, and a copy of the index for each call.
    with _whole_worker if isinstance(job.aligner, BwaMem) else contextlib.nullcontext():
        batches = piece.batches(data)
        reads = Reads.concat([_align_batch(job, batch) for batch in batches])
    flag = reads.flag
    kinds = [flag & flags.NOT_PRIMARY == 0, flag & flags.UNMAPPED, flag & flags.SUPPLEMENTARY]
    kinds.append(_reads_through(reads))
    given = sum(len(batch.flag) for batch in batches)
    widowed = sum(batch.widowed for batch in batches)
    return pack(reads, job.packing), np.r_[given, widowed, np.count_nonzero(kinds, axis=1)]


def _reads_through(reads: Reads) -> Array:
    """A mask of the primary reads that are longer than their fragments, so end in adapter."""
    strands = reads.flag & (flags.NOT_PRIMARY | flags.REVERSE | flags.MATE_REVERSE)
    is_facing = (strands == flags.REVERSE) | (strands == flags.MATE_REVERSE)
    return is_facing & (reads.tlen != 0) & (abs(reads.tlen) < reads.seq.lengths)


def _align_batch(job: Job, batch: Batch) -> Reads:
    reads = job.aligner.align(batch.templates, job.inserts.get(batch.read_group))
    source = np.cumsum(reads.flag & flags.NOT_PRIMARY == 0) - 1
    return reads._replace(
        flag=reads.flag | batch.flag[source] & flags.QC_FAIL,
        tags=join(reads.tags, batch.tags.take(source)),
        read_group=np.full(reads.size, batch.read_group, np.int32),
    )

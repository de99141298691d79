"""Alignment as a process: check the input, learn the insert sizes, then align chunk by chunk."""

import contextlib
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.aligner import bwa
from gpfdask.aligner.alt_contigs import alt_files
from gpfdask.aligner.bwa import BwaMem
from gpfdask.aligner.index.building import Machine, check_room
from gpfdask.aligner.insert_size import InsertSize
from gpfdask.aligner.minibwa import Minibwa, read_ahead, unload
from gpfdask.aligner.sources import RecordPiece, RecordSource
from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.resources import FASTQPairBundle, SAMBundle
from gpfdask.bundles.saved_reads import codec_names
from gpfdask.clusters.local import memory_limit
from gpfdask.clusters.workers import on_each_worker
from gpfdask.engine.by_sample import CountsBySample, flattened, regrouped
from gpfdask.engine.checkpoints import Checkpoint, Facts
from gpfdask.engine.progress import relayed
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Templates
from gpfdask.formats.header import SamHeader
from gpfdask.formats.plain_copies import copies_in
from gpfdask.inputs.fastq import (
    BYTES_PER_BASE,
    Batch,
    FastqPiece,
    FastqSource,
    chunk_bases,
    read_sample,
)
from gpfdask.inputs.opening import open_reference
from gpfdask.inputs.shared_cache import in_the_cache, require_shared
from gpfdask.reads import flags
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array, join
from gpfdask.reads.schema import Reads
from gpfdask.steps.chunk_process import ChunkProcess, load_together
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, existing, fingerprint

Aligner = Minibwa | BwaMem
Source = FastqSource | RecordSource
Input = FASTQPairBundle | SAMBundle
Piece = FastqPiece | RecordPiece
Inserts = Mapping[int, InsertSize | None]  # by read group

ALIGNERS: dict[str, type[Aligner]] = {Minibwa.name: Minibwa, BwaMem.name: BwaMem}
INDEX, INDEX_BYTES_PER_BASE = "the index", 3.0
BATCH = "a batch of bwa's"

_whole_worker = threading.Lock()


class Job(NamedTuple):
    aligner: Aligner
    inserts: list[Inserts]  # by sample
    packing: Packing


class BwaMemProcess(ChunkProcess):
    """Aligns FASTQ lanes, each as a read group, or the reads of a SAMBundle anew.

    `aligner` is "minibwa" or "bwa-mem". `chunk_bases` is the size of a task on FASTQ.
    Several samples are aligned side by side, with one copy of the index.
    """

    cost = 6.0

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Input | Sequence[Input],
        output: Samples | None = None,
        *,
        aligner: str = Minibwa.name,
        chunk_bases: int | None = None,
        packing: Packing | None = None,
    ) -> None:
        check_aligner(aligner)
        self.reference_path = existing(reference)
        self.aligner_name, self.chunk_bases = aligner, chunk_bases
        self.packing = packing or Packing()
        self.needs_pairs = False
        super().__init__(name, reads, output)

    @classmethod
    def pair_end(cls, *arguments: Any, **options: Any) -> "BwaMemProcess":
        """As the constructor, but FASTQ of single reads is refused."""
        process = cls(*arguments, **options)
        process.needs_pairs = True
        return process

    def successors(self) -> dict[Resource, Resource]:
        return {}  # the later steps cannot do with its input

    def prepare(self, run: Run) -> None:
        self.reference = open_reference(self.reference_path, run)
        _require_shared_index(self.aligner_name, self.reference, run)
        self.index_bytes = index_bytes(self.aligner_name, self.reference.genome.lengths.sum())
        run.memory.reserve(INDEX, self.index_bytes)
        if self.aligner_name == Minibwa.name:
            run.once(("room for the index", self.reference), lambda: check_room(self.reference))

    def scan(self, run: Run) -> None:
        if not run.is_local and self.aligner_name == Minibwa.name:
            run.once("read ahead", lambda: on_each_worker(run.client, read_ahead, self.reference))
        sources = self.fastq_sources(run).values()
        if sources and self.aligner_name == BwaMem.name:
            _check_room_for_a_batch(max(source.bases for source in sources), run)

    def fastq_sources(self, run: Run) -> dict[Any, FastqSource]:
        sources = super().fastq_sources(run)
        for layout in flattened(source.layouts for source in sources.values()):
            if self.needs_pairs and not layout.dialect.is_paired:
                path = layout.lane.paths[0]
                raise InputError(f"{path}: '{self.name}' needs pairs, not single reads")
        return sources

    def run(self, run: Run) -> None:
        run.memory.reserve(INDEX, self.index_bytes)  # an earlier alignment has released it
        aligner = open_aligner(self.aligner_name, self.reference, run)
        sources = self._sources(run)
        job = Job(aligner, self._insert_sizes(aligner, sources, run), self.packing)
        counts = self.compute(self._aligned(job, sources, run), run)
        on_each_worker(run.client, unload)
        run.memory.release(INDEX)
        run.discard(copies_in(run.scratch))
        self.finish(counts, run)
        for label, source, inserts in zip(self.labels, sources, job.inserts, strict=True):
            self._report(run.record.counts[label], source, inserts, run)

    def _sources(self, run: Run) -> list[Source]:
        fastq = self.fastq_sources(run)
        loaded = load_together([b for b in self.inputs if isinstance(b, SAMBundle)], run)
        return [fastq.get(b) or RecordSource(loaded[b], run) for b in self.inputs]

    def _insert_sizes(self, aligner: Aligner, sources: Sequence[Source], run: Run) -> list[Inserts]:
        if isinstance(aligner, Minibwa):  # or the other workers would begin only afterwards
            on_each_worker(run.client, aligner.load)
        parts = [
            list(enumerate(source.samples))
            if isinstance(source, FastqSource)
            else [source.sample()]
            for source in sources
        ]
        measured = tasks("insert_size", _calibrate, shared(aligner), flattened(parts))
        found = regrouped(run.gather(f"{self.name}: insert sizes", measured), map(len, parts))
        return [dict(flattened(part.items() for part in own)) for own in found]

    def _aligned(self, job: Job, sources: Sequence[Source], run: Run) -> list[ReadSet]:
        """Each output, with tasks that align its chunks unless that has been done before."""
        bases = sum(source.bases for source in sources)
        size = job.aligner.batch_bases or self.chunk_bases or chunk_bases(bases, run)
        rows = [self._chunks(number, source, size, run) for number, source in enumerate(sources)]
        checkpoints, names, *columns = zip(*flattened(rows), strict=True)
        if found := sum(map(Checkpoint.has, checkpoints, names)):
            run.note(f"Resuming '{self.name}': {found} of {len(names)} chunks have checkpoints")
        results = tasks(self.name, _recall_or_align, checkpoints, names, shared(job), *columns)
        samples = sources, self._headers(sources), regrouped(results, map(len, rows))
        return [
            ReadSet(header, own, self.packing, source.origin, from_aligner=True, is_grouped=True)
            for source, header, own in zip(*samples, strict=True)
        ]

    def _chunks(self, sample: int, source: Source, size: int, run: Run) -> list[tuple[Any, ...]]:
        """For each chunk: its checkpoint and its name there, its sample, its piece and its data."""
        bundle = self.inputs[sample]
        facts = self._facts(bundle)
        # By the file, which stays the same when a sheet gains rows.
        checkpoint = run.checkpoint(f"{self.name} {source.origin if facts else bundle.name}", facts)
        size = checkpoint.recall("chunk-bases", int, size)  # as before, whatever the cores are now
        pieces = enumerate(source.pieces(size))
        return [(checkpoint, f"{size}-{number}", sample, *piece) for number, piece in pieces]

    def _headers(self, sources: Sequence[Source]) -> list[SamHeader]:
        contigs, aligned = self.reference.header.lines, f"Aligned with {self.aligner_name}"
        return [SamHeader(contigs + s.header.lines).with_program("align", aligned) for s in sources]

    def _facts(self, bundle: Resource) -> Facts | None:
        """All that the aligned chunks depend on; None for reads that come from no file."""
        if isinstance(bundle, FASTQPairBundle):
            paths = [path for lane in bundle.value for path in lane.paths]
            groups: object = [(x.sample, x.library, x.name) for x in bundle.value]
            encodings = [lane.quality_encoding for lane in bundle.value]
            structures = [lane.structures for lane in bundle.value]
        else:
            reads, structures = bundle.value, []
            paths, encodings = [] if reads.is_from_frame else list(reads.files), []
            groups = reads.header.read_groups, len(reads.chunks)
        if not paths:
            return None
        return {
            "the reads": list(map(fingerprint, paths)),
            "the read groups": groups,
            "the quality encoding": encodings,
            "the UMIs": structures,
            "the reference": fingerprint(self.reference_path),
            "the ALT contigs": list(map(fingerprint, alt_files(self.reference_path))),
            "the aligner": self.aligner_name,
            "the size of a chunk": self.chunk_bases,
            "the codecs": codec_names(self.packing),
        }

    def _report(self, counts: dict[str, Any], source: Source, inserts: Inserts, run: Run) -> None:
        """Add to one sample's counts, and tell the user what is odd about them."""
        groups = [*(group["ID"] for group in source.header.read_groups), ""]
        primary, unmapped = counts["primary_reads_out"], counts["unmapped"]
        counts.update(
            reads_in_files=source.counts,
            read_through_fraction=round(counts["read_through"] / max(primary, 1), 6),
            insert_sizes={groups[n]: size._asdict() for n, size in inserts.items() if size},
        )
        if widowed := counts["without_mates"]:
            run.note(
                f"{widowed:,} reads of {source.origin} lack their mates, and were aligned alone"
            )
        if 2 * unmapped > primary:
            run.note(
                f"{unmapped / primary:.0%} of the reads of {source.origin} did not align. Is"
                f" {self.reference.path.name} the right reference?"
            )


def index_bytes(aligner: str, bases: float) -> int:
    """The memory that an aligner's index of so many bases takes."""
    return int(
        bases * (bwa.INDEX_BYTES_PER_BASE if aligner == BwaMem.name else INDEX_BYTES_PER_BASE)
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


def cached_files(name: str, reference: Reference) -> list[str]:
    """The parts of an aligner's index that are in this machine's cache, or would be built there."""
    return in_the_cache(ALIGNERS[name].files(reference))


def _require_shared_index(name: str, reference: Reference, run: Run) -> None:
    def cached() -> list[str]:
        """A worker builds the index, and its node may mount read-only what the client can write."""
        by_worker = on_each_worker(run.client, cached_files, name, reference)
        return max(by_worker.values(), key=len, default=[])

    command = "gpfdask index" + f" --aligner {name}" * (name != Minibwa.name)
    require_shared(reference.path, cached, command, run)


def _check_room_for_a_batch(bases: int, run: Run) -> None:
    """bwa's results depend on its batches, so they cannot shrink to fit as other chunks do."""
    run.memory.reserve(BATCH, BYTES_PER_BASE * min(bases, BwaMem.batch_bases))
    run.memory.check()
    run.memory.release(BATCH)


def _calibrate(aligner: Aligner, samples: tuple[int, Path] | dict[int, Templates]) -> Inserts:
    """From one lane's sample on scratch, or from those of a file's read groups."""
    if isinstance(samples, tuple):
        samples = {samples[0]: read_sample(samples[1])}
    return {group: aligner.calibrate(sample) for group, sample in samples.items()}


def _recall_or_align(
    checkpoint: Checkpoint, name: str, job: Job, sample: int, piece: Piece, data: Any
) -> tuple[pa.Table, CountsBySample]:
    # The sample's number stays out of the checkpoint, since a sheet's rows may change.
    table, counts = checkpoint.recall(name, _align, job, job.inserts[sample], piece, data)
    return table, CountsBySample.of(sample, counts)


def _align(job: Job, inserts: Inserts, piece: Piece, data: Any) -> tuple[pa.Table, Counter[str]]:
    # The program bwa has threads of its own, and a copy of the index for each call.
    with _whole_worker if isinstance(job.aligner, BwaMem) else contextlib.nullcontext():
        batches = piece.batches(data)
        reads = Reads.concat([_align_batch(job.aligner, inserts, batch) for batch in batches])
    kinds = {
        "primary_reads_out": reads.flag & flags.NOT_PRIMARY == 0,
        "unmapped": reads.flag & flags.UNMAPPED,
        "supplementary": reads.flag & flags.SUPPLEMENTARY,
        "read_through": _reads_through(reads),
    }
    counts = Counter(primary_reads_in=sum(len(batch.flag) for batch in batches))
    counts.update({kind: int(np.count_nonzero(mask)) for kind, mask in kinds.items()})
    counts["without_mates"] = sum(batch.widowed for batch in batches)
    return pack(reads, job.packing), counts


def _reads_through(reads: Reads) -> Array:
    """A mask of the primary reads that are longer than their fragments, so end in adapter."""
    strands = reads.flag & (flags.NOT_PRIMARY | flags.REVERSE | flags.MATE_REVERSE)
    is_facing = (strands == flags.REVERSE) | (strands == flags.MATE_REVERSE)
    return is_facing & (reads.tlen != 0) & (abs(reads.tlen) < reads.seq.lengths)


def _align_batch(aligner: Aligner, inserts: Inserts, batch: Batch) -> Reads:
    reads = aligner.align(batch.templates, inserts.get(batch.read_group))
    source = np.cumsum(reads.flag & flags.NOT_PRIMARY == 0) - 1
    return reads._replace(
        flag=reads.flag | batch.flag[source] & flags.QC_FAIL,
        tags=join(reads.tags, batch.tags.take(source)),
        read_group=np.full(reads.size, batch.read_group, np.int32),
    )

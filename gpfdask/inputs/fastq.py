"""A sample's FASTQ files: checked before any work starts, and then read chunk by chunk."""

import pickle
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.engine.by_sample import flattened, regrouped
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, opaque, tasks
from gpfdask.errors import InputError
from gpfdask.formats import fastq
from gpfdask.formats.header import SamHeader
from gpfdask.formats.text import TextFile
from gpfdask.inputs.scanning import Scanned, scan_files
from gpfdask.reads import flags, tags
from gpfdask.reads.ragged import Array, Ragged, hash_rows, join
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import refuse_repeats, write_whole

BYTES_PER_BASE = 25  # a task's working copies
CHUNKS_PER_THREAD = 8  # each chunk costs a dozen small tasks after its alignment
ENOUGH_CHUNKS = 2048  # with more, the scheduler takes longer than the cores gain
SAMPLES_AT_ONCE = 32  # at least. The check of a file holds some thousands of its reads in memory
# The most that copies of the text take: of the tasks' memory, so that they stay in the system's
# cache, and of the free disk.
COPIES_IN_MEMORY, COPIES_ON_DISK = 0.2, 0.05
ROOM_IS_TAKEN = "the room for copies of text is taken"


class Batch(NamedTuple):
    """Reads of one read group, all paired or all single, with what their records are to keep."""

    templates: fastq.Templates
    read_group: int
    tags: Ragged
    flag: Array  # as in the input

    @property
    def widowed(self) -> int:
        """The reads of pairs whose other read was not found."""
        return 0 if self.templates.is_paired else int(np.count_nonzero(self.flag & flags.PAIRED))


class FastqPiece(NamedTuple):
    chunk: fastq.Chunk
    read_group: int
    read_group_id: str

    def batches(self, files: Sequence[TextFile]) -> list[Batch]:
        return [self._batch(templates) for templates in self.chunk.batches(files)]

    def unaligned(self, files: Sequence[TextFile]) -> Reads:
        """The reads as the records of an unaligned BAM file."""
        return Reads.concat(list(map(_as_records, self.batches(files))))

    def _batch(self, templates: fastq.Templates) -> Batch:
        zeros = np.zeros(templates.name.size, np.uint16)
        tag = tags.text_tag("RG", Ragged.of([self.read_group_id])).take(zeros)
        if umi := templates.umi:
            tag = join(tag, tags.text_tag("RX", umi, umi.lengths > 0))
        return Batch(templates, self.read_group, tag, zeros)


class FastqSource:
    """One sample's lanes, which belong together and hold no read twice."""

    def __init__(self, lanes: Sequence[fastq.Lane], scans: Sequence[Scanned], run: Run) -> None:
        by_lane = regrouped(scans, (len(lane.paths) for lane in lanes))
        self.layouts = [
            fastq.Layout(lane, [scan.survey for scan in own], may_be_empty=True)
            for lane, own in zip(lanes, by_lane, strict=True)
        ]
        _refuse_lost_lanes(self.layouts)
        self.files = [opaque([scan.file for scan in own]) for own in by_lane]
        for layout, files in zip(self.layouts, self.files, strict=True):
            for chunk in layout.suspect_chunks():
                run.gather("compare the mates", tasks("read", chunk.read, [files]))
        fastq.refuse_repeated_reads(self.layouts)
        self.origin = str(lanes[0].paths[0])
        self.header = SamHeader().with_records("RG", (layout.read_group for layout in self.layouts))
        identifiers = [group["ID"] for group in self.header.read_groups]
        if len(set(identifiers)) < len(identifiers):
            raise InputError(f"two lanes of {lanes[0].sample} have one name; give each its own")
        self.bases = sum(layout.bases for layout in self.layouts)
        self.counts = {str(s.path): s.records for layout in self.layouts for s in layout.surveys}
        self.samples = [_set_aside(layout, run.scratch) for layout in self.layouts]

    def pieces(self, bases: int) -> Iterator[tuple[FastqPiece, Task]]:
        for number, (layout, files) in enumerate(zip(self.layouts, self.files, strict=True)):
            for chunk in layout.chunks(bases):
                yield FastqPiece(chunk, number, layout.read_group["ID"]), files


def check_fastq(samples: Sequence[Sequence[fastq.Lane]], run: Run) -> list[FastqSource]:
    """Check every file of each sample's lanes, once for all the steps of a run."""
    keys = [tuple(lanes) for lanes in samples]
    unchecked = [key for key in dict.fromkeys(keys) if not run.has(key)]
    at_once = max(SAMPLES_AT_ONCE, sum(run.threads))
    copied = _copied_for_a_byte(flattened(unchecked), run)
    for first in range(0, len(unchecked), at_once):
        wave = unchecked[first : first + at_once]
        paths = [flattened(lane.paths for lane in lanes) for lanes in wave]
        for files in paths:
            refuse_repeats(files)
        surveys = list(map(fastq.Survey, flattened(paths)))
        scans = scan_files("check the FASTQ files", surveys, run, copied)
        for lanes, own in zip(wave, regrouped(scans, map(len, paths)), strict=True):
            run.remember(lanes, FastqSource(lanes, own, run))
    sources: list[FastqSource] = list(map(run.recall, keys))
    layouts = flattened(source.layouts for source in sources)
    if layouts and not any(layout.reads for layout in layouts):  # else those are blank controls
        raise InputError(f"{sources[0].origin}: the file holds no reads")
    for note in flattened(layout.notes for layout in layouts):
        run.note(note)
    return sources


def chunk_bases(bases: int, run: Run) -> int:
    """The size of a chunk that keeps all cores busy with so many bases, and fits in a task."""
    fair_share = -(-bases // min(CHUNKS_PER_THREAD * sum(run.threads), ENOUGH_CHUNKS))
    fits = int(run.memory.for_a_task // BYTES_PER_BASE)
    return max(min(fair_share, fits, 75_000_000), 1_000_000)


def read_sample(path: Path) -> fastq.Templates:
    """Some thousands of a lane's templates, from one of `FastqSource.samples`."""
    return pickle.loads(path.read_bytes())


def _refuse_lost_lanes(layouts: Sequence[fastq.Layout]) -> None:
    """A lane without reads is an empty archive. No bytes at all are what a failed copy leaves."""
    if any(layout.reads for layout in layouts):
        for path in flattened(layout.lane.paths for layout in layouts):
            if not path.stat().st_size:
                raise InputError(f"{path}: the file holds no reads, though its sample has others")


def _copied_for_a_byte(lanes: Sequence[fastq.Lane], run: Run) -> float:
    """How much of the text the check may keep. Over a network, inflating it again is quicker.

    A run's first check takes all the room that there is, so later ones keep nothing.
    """
    if not (lanes and run.is_local) or run.has(ROOM_IS_TAKEN):
        return 0
    run.remember(ROOM_IS_TAKEN, True)
    free = shutil.disk_usage(run.scratch).free
    room = min(COPIES_IN_MEMORY * run.memory.for_all_tasks, COPIES_ON_DISK * free)
    return room / max(sum(path.stat().st_size for lane in lanes for path in lane.paths), 1)


def _set_aside(layout: fastq.Layout, scratch: Path) -> Path:
    """Move a lane's sample of reads to scratch, since a cohort's would fill the memory."""
    path = Path(tempfile.mkdtemp(prefix="lane-", dir=scratch), "sample")
    write_whole(path, pickle.dumps(layout.sample(), pickle.HIGHEST_PROTOCOL))
    layout.forget_sample()
    return path


def _as_records(batch: Batch) -> Reads:
    name, seq, qual, is_paired, _ = batch.templates
    size, sides = (
        name.size,
        np.array([flags.FIRST, flags.SECOND]) | flags.PAIRED | flags.MATE_UNMAPPED,
    )
    nowhere = np.full(size, -1, np.int32)
    return Reads(
        name=name,
        flag=(flags.UNMAPPED | np.resize(sides, size) * is_paired).astype(np.uint16),
        contig=nowhere,
        pos=nowhere,
        mapq=np.zeros(size, np.uint8),
        cigar=Ragged(np.empty(0, np.uint32), np.zeros(size + 1, np.int64)),
        mate_contig=nowhere,
        mate_pos=nowhere,
        tlen=np.zeros(size, np.int32),
        seq=seq,
        qual=qual,
        tags=batch.tags,
        read_group=np.full(size, batch.read_group, np.int32),
        order=hash_rows(name),
    )

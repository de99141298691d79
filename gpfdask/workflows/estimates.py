"""What the ready pipelines need, as far as a glance at their files tells."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.aligner.bwa import BwaMem
from gpfdask.aligner.index import layout, unique_kmers
from gpfdask.aligner.index.building import bytes_to_build
from gpfdask.aligner.process import INDEX, index_bytes
from gpfdask.engine.disk_space import DiskUse
from gpfdask.engine.preflight import Needs
from gpfdask.engine.resource import as_list
from gpfdask.formats.fasta import clean_copy
from gpfdask.formats.samplesheet import Sample
from gpfdask.reads.genome import GRID
from gpfdask.storage.derived import Derived
from gpfdask.storage.files import PathLike, existing
from gpfdask.workflows import glance
from gpfdask.workflows.settings import Settings

CORE_HOURS_PER_GIGABASE = 0.1  # by benchmarks/scale_model.py

# Bytes on disk, which benchmarks/disk.py checks. First those for each byte of packed reads:
SHUFFLED = {3e8: 1.15, 3e9: 1.9}  # by the genome's length, which makes the blocks small
HELD = 2.8  # as the first of two passes ends: the reads before it, after it, and in between
WRITTEN = {"bam": 1.25, "cram": 0.8, "sam": 4.5}
KEY_BYTES = 25  # for each read, in marking duplicates
SITE_BYTES = 8
EVIDENCE_BYTES = 4  # for each read, of structural variants, if one in 50 is clipped
BIN_BYTES = 52  # of a sample's depth in each GRID that has reads
BWA_BYTES_PER_BASE = 10  # of a batch: as FASTQ, as SAM, and on its way to BAM
SAMPLE_BYTES = 1_500_000  # of each FASTQ file's reads, which its check keeps; 2 for a base
BLOCK_BYTES, COMPRESSED_BLOCK_BYTES = 70, 5  # of a gVCF, which has one for each GRID at least
GVCF_PER_GRID, GVCF_PER_READ = 450, 11  # compressed, and besides those: at 30x, and at 1x


class Work(NamedTuple):
    """What a pipeline does with its reads, as far as that takes room."""

    remap: bool = False  # reads that are aligned already are aligned anew
    markdup: bool = False
    compares: bool = True  # the reads with the reference, which is then in memory
    surveys: bool = False  # the sorted reads are kept for a second pass
    structural: bool = False
    gvcf: bool = False
    written: str | None = None  # the format in which the reads are written
    folder: Path | None = None  # of the outputs

    def writing(self, reads: PathLike) -> "Work":
        path = Path(reads).expanduser().absolute()
        return self._replace(written=path.suffix.lower().removeprefix("."), folder=path.parent)


def needs_of(
    reference: PathLike | None,
    samples: Sequence[Sample],
    settings: Settings,
    work: Work,
    others: Sequence[Path] = (),
) -> Needs:
    fasta = existing(reference) if reference else None
    fastq = [path for sample in samples for lane in sample.lanes for path in lane.paths]
    alignments = [path for sample in samples for path in sample.alignments]
    reads = glance.reads_in(fastq, alignments, fasta, settings.packing)
    genome, aligns = glance.bases_in(fasta) if fasta else 0, bool(fastq) or work.remap
    memory = {"the reference": int(genome)} if work.compares or work.written == "cram" else {}
    if aligns:
        memory[INDEX] = index_bytes(settings.aligner, genome)
    sites = sum(glance.sites_in(existing(path)) for path in as_list(settings.known_sites))
    blocks = len(samples) * genome / GRID if work.gvcf and not settings.intervals else 0
    sampled = min(SAMPLE_BYTES * len(fastq), 2 * reads.bases)
    is_bwa = settings.aligner == BwaMem.name
    needs_minibwa = aligns and not is_bwa
    kept, _ = _unbuilt(fasta, genome, needs_minibwa) if fasta else (0, 0)
    throughout = DiskUse(
        index=kept,
        checkpoints=reads.packed * aligns + reads.copies + sampled,
        earlier_shuffles=KEY_BYTES * reads.reads * work.markdup,
        known_sites=SITE_BYTES * sites,
        depth=BIN_BYTES * min(len(samples) * genome / GRID, reads.reads) * work.structural,
        aligner_files=sampled,
    )
    bwas_files = BWA_BYTES_PER_BASE * min(reads.bases, BwaMem.batch_bases) * (aligns and is_bwa)
    return Needs(
        [*filter(None, [fasta]), *fastq, *alignments, *others],
        memory,
        [
            dataclasses.replace(throughout, aligner_files=sampled + bwas_files),
            *_fullest_moments(throughout, reads, genome, blocks, work),
        ],
        CORE_HOURS_PER_GIGABASE * reads.bases / 1e9,
        work.folder,
        clean_copy(fasta).target if fasta else None,
        [functools.partial(check_room_for_index, fasta, needs_minibwa)] if fasta else [],
    )


def check_room_for_index(fasta: Path, needs_minibwa: bool) -> None:
    """Refuse before the reference is copied, if the copy and the index will not both fit."""
    if not (copy := clean_copy(fasta)).was_built:
        _, building = _unbuilt(fasta, glance.bases_in(fasta), needs_minibwa)
        dataclasses.replace(copy, size=int(building)).check_room()


def _unbuilt(fasta: Path, genome: float, needs_minibwa: bool) -> tuple[float, float]:
    """The bytes of the clean copy and index that are yet to be built: in the end, and at most."""
    copy = 0 if clean_copy(fasta).was_built else genome
    if not needs_minibwa:
        return copy, copy
    has_kmers = Derived(fasta, unique_kmers.NAME).was_built
    kept = copy + (0 if has_kmers else unique_kmers.BYTES_PER_BASE * genome)
    if Derived(fasta, layout.PREFIX).was_built:
        return kept, kept
    return kept + layout.mbw_size(int(genome)) + genome / 4, copy + bytes_to_build(int(genome))


def _fullest_moments(
    base: DiskUse, reads: glance.Amount, genome: float, blocks: float, work: Work
) -> list[DiskUse]:
    """The end of each pass over the partitions."""
    packed, evidence = reads.packed, EVIDENCE_BYTES * reads.reads * work.structural
    outputs = WRITTEN.get(work.written or "", 0) * packed + COMPRESSED_BLOCK_BYTES * blocks
    outputs += min(GVCF_PER_GRID * blocks, GVCF_PER_READ * reads.reads)
    shuffle = packed * float(np.interp(genome, list(SHUFFLED), list(SHUFFLED.values())))
    first = dataclasses.replace(base, results=packed, shuffle=shuffle)
    if not work.surveys:
        return [dataclasses.replace(first, outputs=outputs)]
    second = dataclasses.replace(
        base,
        results=packed + BLOCK_BYTES * blocks,
        earlier_shuffles=base.earlier_shuffles + first.shuffle,
        outputs=outputs,
    )
    return [dataclasses.replace(first, results=HELD * packed + evidence), second]

"""BWA-MEM itself, through the `bwa` program."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpfdask.aligner.alt_contigs import alt_contigs
from gpfdask.aligner.bwa_index import SUFFIXES, index_file, users_index
from gpfdask.aligner.index.building import Machine
from gpfdask.clusters.workers import worker_folder, worker_threads
from gpfdask.errors import GpfdaskError, InputError
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.alignments.htslib import temporary_folder
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Templates, to_text
from gpfdask.reads import flags
from gpfdask.reads.mates import with_mate_fields
from gpfdask.reads.ragged import Ragged, hash_rows
from gpfdask.reads.schema import Reads
from gpfdask.storage.derived import Derived
from gpfdask.storage.files import NO_ROOM

ONE_BATCH = 2**31 - 1  # as -K, so that bwa does not cut our batch by its number of threads
SAM_CHUNK_BYTES = 1 << 26
INDEX_BYTES_PER_BASE = 1.75  # on disk, and in each bwa's memory


@dataclass(frozen=True)
class BwaMem:
    reference: Reference
    prefix: Path
    left_out: tuple[str, ...]  # ALT contigs, which get no read that fits elsewhere

    name = "bwa-mem"
    batch_bases = 100_000_000  # its results depend on the batch; this is the customary -K

    @staticmethod
    def open(reference: Reference, machine: Machine) -> "BwaMem":
        if not shutil.which("bwa"):
            raise InputError("--aligner bwa-mem needs the program `bwa`, which is not on the PATH")
        prefix = users_index(reference) or _own_index(reference, machine)
        return BwaMem(reference, prefix, tuple(alt_contigs(reference)))

    @staticmethod
    def files(reference: Reference) -> dict[str, Derived]:
        """What `open` finds or builds."""
        return {} if users_index(reference) else {"bwa's index": _own_files(reference)}

    def calibrate(self, sample: Templates) -> None:
        """It measures insert sizes in each batch."""

    def align(self, templates: Templates, insert: object) -> Reads:
        """Run bwa on all the threads of this task's worker."""
        with temporary_folder(worker_folder()) as name:
            folder = Path(name)
            index, fastq = self._link_index(folder), _write_fastq(templates, folder)
            sam = folder / "aligned.sam"
            _bwa("mem", "-t", worker_threads(), "-K", ONE_BATCH, "-o", sam, index, *fastq)
            file = AlignmentFile.open(sam)
            chunks = file.split(SAM_CHUNK_BYTES)
            reads = Reads.concat([file.read(chunk, folder) for chunk in chunks])
        return _completed(reads, templates)

    def _link_index(self, folder: Path) -> Path:
        """bwa learns of ALT contigs only from a file beside its index, which may be read-only."""
        prefix = folder / "index"
        for suffix in SUFFIXES:
            index_file(prefix, suffix).symlink_to(index_file(self.prefix, suffix))
        index_file(prefix, ".alt").write_text("".join(f"{name}\n" for name in self.left_out))
        return prefix


def _own_index(reference: Reference, machine: Machine) -> Path:
    def build(folder: Path) -> None:
        machine.progress("bwa index", 0, 1)
        _bwa("index", "-p", folder / "bwa", reference.fasta)
        machine.progress("bwa index", 1, 1)

    return _own_files(reference).ensure(build) / "bwa"


def _own_files(reference: Reference) -> Derived:
    size = int(INDEX_BYTES_PER_BASE * len(reference.genome.bases))
    return Derived(reference.path, "bwa", size=size)


def _write_fastq(templates: Templates, folder: Path) -> list[Path]:
    """An empty read goes as one N, since bwa would write a broken record for it."""
    empty = np.flatnonzero(templates.seq.lengths == 0)
    seq = templates.seq.replace(empty, Ragged.of(["N"] * len(empty)))
    qual = templates.qual.replace(empty, Ragged.of(["\0"] * len(empty)))
    paths = [folder / f"{side}.fq" for side in range(1 + templates.is_paired)]
    for side, path in enumerate(paths):
        rows = np.arange(side, seq.size, len(paths))
        path.write_bytes(to_text(templates.name.take(rows), seq.take(rows), qual.take(rows)))
    return paths


def _completed(reads: Reads, templates: Templates) -> Reads:
    """Restore the names, which bwa trims, and the empty reads; and add the mates' tags."""
    is_primary = reads.flag & flags.NOT_PRIMARY == 0
    source = np.cumsum(is_primary) - 1
    empty = np.flatnonzero(templates.seq.lengths[source] == 0)
    nothing, names = Ragged.of([""] * len(empty)), templates.name.take(source)
    reads = reads._replace(
        name=names,
        seq=reads.seq.replace(empty, nothing),
        qual=reads.qual.replace(empty, nothing),
        order=hash_rows(names),
    )
    if not templates.is_paired:
        return reads
    return with_mate_fields(reads, np.flatnonzero(is_primary)[source ^ 1])


def _bwa(command: str, *arguments: object) -> None:
    words = ["bwa", command, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode and (no_room := [n for n in NO_ROOM if os.strerror(n) in done.stderr]):
        raise OSError(no_room[0], os.strerror(no_room[0]))
    if status := done.returncode:
        raise GpfdaskError(f"bwa {command} failed with status {status}: {done.stderr[-500:]}")

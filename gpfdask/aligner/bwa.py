"""BWA-MEM itself, through the `bwa` program, with the index that the user has if it is sound."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpfdask.aligner.alt_contigs import alt_contigs
from gpfdask.errors import GpfdaskError, InputError
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.derived import Derived
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Templates, to_text
from gpfdask.reads import flags
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.mates import with_mate_fields
from gpfdask.reads.ragged import Ragged, hash_rows
from gpfdask.reads.schema import Reads

SUFFIXES = (".amb", ".ann", ".bwt", ".pac", ".sa")
STEP = 1 << 24


@dataclass(frozen=True)
class BwaMem:
    reference: Reference
    prefix: Path
    left_out: tuple[
        str, ...
    ]  # ALT contigs, on which bwa puts no primary record that fits elsewhere
    threads: int

    name = "bwa-mem"
    batch_bases = 100_000_000  # its results depend on the batch; this is the customary -K

    @staticmethod
    def open(reference: Reference, threads: int, memory: int) -> "BwaMem":
        if not shutil.which("bwa"):
            raise InputError("--aligner bwa-mem needs the program `bwa`, which is not on the PATH")
        path = reference.path
        beside = [path.with_name(f"{path.name}.64"), path, path.with_suffix("")]
        prefix = next((one for one in beside if _file(one, ".bwt").exists()), None)
        if prefix is None:
            index = Derived(path, "bwa")
            prefix = (
                index.ensure(lambda folder: _bwa("index", "-p", folder / "bwa", reference.fasta))
                / "bwa"
            )
        elif cause := _fault(prefix, reference):
            raise InputError(f"{prefix}.*: {cause}; run `bwa index` again, or remove these files")
        return BwaMem(reference, prefix, tuple(alt_contigs(reference)), threads)

    def calibrate(self, sample: Templates) -> None:
        """It measures insert sizes in each batch."""

    def align(self, templates: Templates, insert: object) -> Reads:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for suffix in SUFFIXES:
                _file(folder / "index", suffix).symlink_to(_file(self.prefix, suffix))
            if self.left_out:
                (folder / "index.alt").write_text("".join(f"{name}\n" for name in self.left_out))
            inputs = [folder / f"{side}.fq" for side in range(1 + templates.is_paired)]
            for side, path in enumerate(inputs):
                rows = np.arange(side, templates.name.size, len(inputs))
                path.write_bytes(
                    to_text(*(column.take(rows) for column in _never_empty(templates)))
                )
            sam = folder / "out.sam"
            _bwa("mem", "-t", self.threads, "-K", 2**31 - 1, "-o", sam, folder / "index", *inputs)
            file = AlignmentFile.open(sam)
            reads = Reads.concat([file.read(chunk) for chunk in file.split(1 << 26)])
        is_primary = reads.flag & flags.NOT_PRIMARY == 0
        source = np.cumsum(is_primary) - 1
        empty = np.flatnonzero(templates.seq.lengths[source] == 0)
        nothing, names = Ragged.of([""] * len(empty)), templates.name.take(source)
        seq, qual = reads.seq.replace(empty, nothing), reads.qual.replace(empty, nothing)
        reads = reads._replace(name=names, seq=seq, qual=qual, order=hash_rows(names))
        return (
            with_mate_fields(reads, np.flatnonzero(is_primary)[source ^ 1])
            if templates.is_paired
            else reads
        )


def _never_empty(templates: Templates) -> tuple[Ragged, Ragged, Ragged]:
    """bwa would write a broken record for an empty read."""
    empty = np.flatnonzero(templates.seq.lengths == 0)
    seq = templates.seq.replace(empty, Ragged.of(["N"] * len(empty)))
    return templates.name, seq, templates.qual.replace(empty, Ragged.of(["\0"] * len(empty)))


def _bwa(*arguments: object) -> None:
    done = subprocess.run(
        ["bwa", *map(str, arguments)], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise GpfdaskError(
            f"bwa {arguments[0]} failed with status {done.returncode}: {done.stderr[-500:]}"
        )


def _file(prefix: Path, suffix: str) -> Path:
    return prefix.with_name(prefix.name + suffix)


def _fault(prefix: Path, reference: Reference) -> str | None:
    """bwa checks none of this, and would align to the old bases or crash."""
    if missing := [suffix for suffix in SUFFIXES if not _file(prefix, suffix).is_file()]:
        return f"bwa's index lacks its {missing[0]} file"
    lines = [
        line.split() for line in _file(prefix, ".ann").read_text(errors="replace").splitlines()
    ]
    listed = [
        title[1:2] + place[1:2] for title, place in zip(lines[1::2], lines[2::2], strict=False)
    ]
    if listed != [[name, str(contig.length)] for name, contig in reference.contigs.items()]:
        return f"bwa's index has other contigs than {reference.path}"
    bases = int(reference.genome.lengths.sum())
    sizes = {
        ".pac": bases // 4 + 2,
        ".bwt": 40 + 4 * -(-bases // 8) + 32 * (-(-bases // 64) + 1),
        ".sa": 56 + 8 * (bases // 16),
    }
    if any(_file(prefix, suffix).stat().st_size != size for suffix, size in sizes.items()):
        return "bwa's index is cut short or damaged"
    return (
        None
        if _has_same_bases(_file(prefix, ".pac"), reference)
        else f"bwa's index is older than the bases of {reference.path}"
    )


def _has_same_bases(pac: Path, reference: Reference) -> bool:
    """It holds four bases a byte, and random ones for those that are not A, C, G or T."""
    packed, genome, done = np.memmap(pac, np.uint8, "r"), reference.genome, 0
    for start, length in zip(genome.starts.tolist(), genome.lengths.tolist(), strict=True):
        for first in range(start, start + length, STEP):
            ours = BASE_CODES[genome.bases[first : min(first + STEP, start + length)]]
            quads = (
                packed[done // 4 : (done + len(ours)) // 4 + 1, None] >> np.uint8([6, 4, 2, 0]) & 3
            )
            if ((quads.ravel()[done % 4 :][: len(ours)] != ours) & (ours != OTHER_BASE)).any():
                return False
            done += len(ours)
    return True

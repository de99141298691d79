"""The steps of the build, and the memory and disk that they take."""

import functools
import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from gpfdask.aligner.alt_contigs import alt_contigs
from gpfdask.aligner.index import cover, layout, unique_kmers
from gpfdask.aligner.index.sorting import RANK, Sorter
from gpfdask.aligner.index.text import bytes_of_text, read_text
from gpfdask.clusters.memory import PROGRAM, gigabytes
from gpfdask.engine.progress import Progress
from gpfdask.errors import InputError
from gpfdask.formats import human
from gpfdask.formats.fasta import Contig, Reference
from gpfdask.storage.derived import Derived

BYTES_PER_SUFFIX = 10  # in a pass: its entry, and what is made of it
FEWEST_PASSES, MOST_PASSES = 16, 128  # each reads the whole text; fewer would gain little
SMALLEST_PASS = 1 << 24  # suffixes, if memory allows
FOR_A_THREAD = 10_000_000


class Machine(NamedTuple):
    """What a build may use, and whom it tells how far it is. `progress` may raise, to stop it."""

    threads: int
    memory: int
    progress: Progress


def find_or_build(reference: Reference, machine: Machine) -> Path:
    """The prefix of an index that is whole, and of this very reference."""
    build = functools.partial(_build, reference, indexed_contigs(reference), machine)
    return index_files(reference).ensure(build) / layout.PREFIX


def find_or_build_kmers(reference: Reference, machine: Machine) -> Path:
    """The folder that has the reference's unique k-mers."""
    return kmer_files(reference).ensure(functools.partial(_build_kmers, reference, machine))


def check_room(reference: Reference) -> None:
    """Refuse if the disk cannot hold what has yet to be built."""
    index_files(reference).check_room()
    kmer_files(reference).check_room()


def index_files(reference: Reference) -> Derived:
    size = bytes_to_build(indexed_bases(reference))
    return Derived(reference.path, layout.PREFIX, _left_out(reference), size, layout.is_whole)


def kmer_files(reference: Reference) -> Derived:
    size = int(unique_kmers.BYTES_PER_BASE * indexed_bases(reference))
    settings = f"{unique_kmers.VERSION} {_left_out(reference)}"
    return Derived(reference.path, unique_kmers.NAME, settings, size)


def bytes_to_build(bases: int) -> int:
    """Of disk. For a moment, half of the larger file is there twice."""
    return 3 * layout.mbw_size(bases) // 2


def indexed_contigs(reference: Reference) -> list[Contig]:
    left_out = set(alt_contigs(reference))
    return [contig for name, contig in reference.contigs.items() if name not in left_out]


def indexed_bases(reference: Reference) -> int:
    return sum(contig.length for contig in indexed_contigs(reference))


def _left_out(reference: Reference) -> str:
    """A digest of the contigs and stretches that are not indexed."""
    lengths = (contig.length for contig in reference.contigs.values())
    masked = chain.from_iterable(map(human.copies_of_x, lengths))
    return hashlib.sha256(repr((*alt_contigs(reference), *masked)).encode()).hexdigest()


def _build(reference: Reference, contigs: Sequence[Contig], machine: Machine, folder: Path) -> None:
    """Until the last step the files have no names, so that even a kill leaves none."""
    threads, capacity = _within_memory(reference, indexed_bases(reference), machine)
    reading, ranking, sorting, writing = (
        functools.partial(machine.progress, f"index: {step}")
        for step in ("read the bases", "rank the repeats", "sort the suffixes", "write the files")
    )
    text, gaps = read_text(reference.fasta, contigs, reading)
    with (
        ThreadPoolExecutor(threads) as pool,
        TemporaryFile(dir=folder) as blocks,
        TemporaryFile(dir=folder) as samples,
    ):
        try:
            sorter, mbw = Sorter(pool, text, capacity), layout.MbwWriter(blocks, samples)
            mbw.add(layout.Rows.of_empty_suffix(text))
            for rows in sorter.sort(sorter.rank_cover(ranking), layout.Rows.of, sorting):
                mbw.add(rows)
        finally:
            pool.shutdown(cancel_futures=True)
        writing(0, 1)
        mbw.finish(folder / layout.MBW)
    layout.write_l2b(folder / layout.L2B, contigs, text, gaps)
    writing(1, 1)


def _build_kmers(reference: Reference, machine: Machine, folder: Path) -> None:
    """This takes less memory than the least in which the index is built, so that is asked for."""
    threads, _ = _within_memory(reference, indexed_bases(reference), machine)
    contigs = indexed_contigs(reference)
    unique_kmers.build(reference.fasta, contigs, threads, machine.progress, folder)


def _within_memory(reference: Reference, bases: int, machine: Machine) -> tuple[int, int]:
    """How many threads work, and how many suffixes a pass holds."""
    suffixes = 2 * bases
    # Twice the ranks, since all the suffixes of the cover may tie.
    fixed = PROGRAM + bytes_of_text(bases) + 2 * RANK.itemsize * cover.sample_size(suffixes)
    least = fixed + FOR_A_THREAD + BYTES_PER_SUFFIX * suffixes // MOST_PASSES
    if least > machine.memory:
        raise InputError(
            f"{reference.path}: building its index takes {gigabytes(least)} of memory, and"
            f" there is only {gigabytes(machine.memory)}. Raise --memory"
        )
    threads = min(machine.threads, 1 + (machine.memory - least) // (2 * FOR_A_THREAD))
    fits = (machine.memory - fixed - threads * FOR_A_THREAD) // BYTES_PER_SUFFIX
    return threads, min(fits, max(suffixes // FEWEST_PASSES, SMALLEST_PASS))

"""The default aligner: minibwa, through its Python bindings, for the reads that need a search."""

import collections
import contextlib
import functools
import math
import operator
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import minibwa
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.aligner import insert_size, ungapped
from gpfdask.aligner.alt_contigs import alt_contigs
from gpfdask.aligner.hits import HIGHEST_MAPQ, Hits, sure_hits, to_reads
from gpfdask.aligner.index.building import (
    Machine,
    find_or_build,
    find_or_build_kmers,
    index_files,
    indexed_bases,
    kmer_files,
)
from gpfdask.aligner.index.layout import L2B, MBW
from gpfdask.aligner.index.unique_kmers import UniqueKmers
from gpfdask.aligner.insert_size import InsertSize
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Templates
from gpfdask.formats.text import bytes_of
from gpfdask.reads import cigar
from gpfdask.reads.ragged import Array, Ragged
from gpfdask.reads.schema import Reads
from gpfdask.storage.derived import Derived

SEED, SHORTEST_SEED = 19, 10  # minibwa's own length, and that below which nothing more is found
PIECE = 25  # bases that the seeds of a read must cover
BATCH = 2000  # reads that are Python strings at one time; even, so that mates stay together

# In the order of the fields of Hits.
NUMBERS = ("ref_start", "query_start", "query_end", "mapq")
TRUTHS = ("reverse", "is_primary")
_fields = operator.attrgetter("contig", "cigar_string", *NUMBERS, *TRUTHS)
_loading = threading.Lock()


class Indexes(NamedTuple):
    minibwa: minibwa.Index
    kmers: UniqueKmers


@dataclass(frozen=True)
class Minibwa:
    reference: Reference
    prefix: Path
    kmer_folder: Path
    left_out: tuple[str, ...]  # ALT contigs
    short_seed: int  # for reads that are not placed surely at the first try

    name = "minibwa"
    batch_bases = None  # a read's hits do not depend on its chunk

    @staticmethod
    def open(reference: Reference, machine: Machine) -> "Minibwa":
        prefix, left_out = find_or_build(reference, machine), tuple(alt_contigs(reference))
        kmers = find_or_build_kmers(reference, machine)
        return Minibwa(reference, prefix, kmers, left_out, short_seed(indexed_bases(reference)))

    @staticmethod
    def files(reference: Reference) -> dict[str, Derived]:
        """What `open` finds or builds."""
        return {
            "the index": index_files(reference),
            "the unique k-mers (new since gpfdask 0.2.0)": kmer_files(reference),
        }

    def load(self) -> None:
        self._indexes()

    def calibrate(self, sample: Templates) -> InsertSize | None:
        """What `align` has to know about a read group."""
        if not sample.is_paired:
            return None
        return insert_size.estimate(self._first_hits(sample, None), sample.name.size)

    def align(self, templates: Templates, insert: InsertSize | None) -> Reads:
        """Align each read alone, which is fastest, and then try harder where that is not sure."""
        insert = (insert or InsertSize()) if templates.is_paired else None
        hits, is_proper = self._first_hits(templates, insert), None
        if insert:
            hits = self._unsure_pairs_again(hits, templates, insert)
        elif self.short_seed < SEED:
            hits = self._unsure_reads_again(hits, templates)
        hits = self._with_overhanging_reads(hits, templates)
        if insert:
            is_proper = insert_size.proper_pairs(hits, templates.name.size, insert)
        contigs = list(self.reference.contigs)
        return to_reads(hits, templates, self.reference.genome, contigs, is_proper)

    def _indexes(self) -> Indexes:
        with _loading:
            return _load(self)

    def _first_hits(self, templates: Templates, insert: InsertSize | None) -> Hits:
        """Most reads are placed by their unique k-mers, in a tenth of the time of a search."""
        genome, kmers = self.reference.genome, self._indexes().kmers
        hits = ungapped.proven_hits(templates.seq, genome, kmers, insert)
        reads = hits.missing(templates.name.size)
        names, seqs = templates.name.take(reads), templates.seq.take(reads)
        return hits.replace(reads, self._hits(names, seqs, None))

    def _unsure_reads_again(self, hits: Hits, templates: Templates) -> Hits:
        reads = sure_hits(hits, HIGHEST_MAPQ).missing(templates.name.size)
        return self._again(hits, templates, reads, None)

    def _unsure_pairs_again(self, hits: Hits, templates: Templates, insert: InsertSize) -> Hits:
        """Pairing cannot change mates that are sure, and at a usual distance."""
        sizes = insert_size.fragment_sizes(sure_hits(hits, HIGHEST_MAPQ), templates.name.size)
        is_sure = np.repeat((insert.low < sizes) & (sizes < insert.high), 2)
        return self._again(hits, templates, np.flatnonzero(~is_sure), insert)

    def _with_overhanging_reads(self, hits: Hits, templates: Templates) -> Hits:
        """Add the unmapped reads that run over the edge of a contig.

        One in four of them goes on to match the neighbouring contig in the index by chance, and
        minibwa drops a seed that spans two contigs. Ns cut that seed into shorter ones.
        """
        reads = hits.missing(templates.name.size)
        found = self._hits(templates.name.take(reads), _cut_by_ns(templates.seq.take(reads)), None)
        ends = found.pos + cigar.reference_lengths(found.cigar)
        to_edge = np.minimum(found.pos, self.reference.genome.lengths[found.contig] - ends)
        overhanging = found.read[to_edge < SEED]
        return hits.replace(reads, found.take(np.flatnonzero(np.isin(found.read, overhanging))))

    def _again(
        self, hits: Hits, templates: Templates, reads: Array, insert: InsertSize | None
    ) -> Hits:
        names, seqs = templates.name.take(reads), templates.seq.take(reads)
        return hits.replace(reads, self._hits(names, seqs, insert, self.short_seed))

    def _hits(
        self, names: Ragged, seqs: Ragged, insert: InsertSize | None, seed: int = SEED
    ) -> Hits:
        """Of pairs, if there is an insert size."""
        index, options = self._indexes().minibwa, minibwa.Opts()
        options.set_min_seed_len(seed)
        options.set_paired(insert is not None)
        if insert:
            options.set_pe_insert_size(insert.mean, insert.sd, insert.low, insert.high)
        letters = seqs.to_strings()
        letters = pc.if_else(pc.equal(letters, ""), "N", letters)  # minibwa refuses an empty read
        align = functools.partial(_map_pairs if insert else minibwa.map_many, index, options)
        batches = map(align, _batches(names.to_strings()), _batches(letters))
        return _as_arrays(chain.from_iterable(batches), list(self.reference.contigs))


def read_ahead(reference: Reference) -> None:
    """Begin to draw the index, if there is one, into this node's file cache."""
    threading.Thread(target=_read_through, args=[reference.folder], daemon=True).start()


def _read_through(folder: Path) -> None:
    with contextlib.suppress(OSError):
        for name in L2B, MBW:
            collections.deque(bytes_of(folder / name), maxlen=0)


def short_seed(bases: int) -> int:
    """The length of a seed that is as rare in so many bases as minibwa's own is in a human.

    minibwa drops a read unless its seeds cover 25 bases, and gives a low mapping quality until
    they cover about 40. So a short read with many differences needs several short seeds.
    """
    unique = int(math.log2(2 * bases) / 2)  # both strands have every word of about this length
    return min(max(unique + 3, SHORTEST_SEED), SEED)


def unload() -> None:
    """Give this process's index back to the later stages."""
    _load.cache_clear()


def _cut_by_ns(seqs: Ragged) -> Ragged:
    """With an N after each piece, but not so near a read's end that it would be clipped."""
    cycle = np.arange(len(seqs.values)) - np.repeat(seqs.offsets[:-1], seqs.lengths)
    is_cut = (cycle % (PIECE + 1) == PIECE) & (cycle < np.repeat(seqs.lengths, seqs.lengths) - 5)
    return Ragged(np.where(is_cut, np.uint8(ord("N")), seqs.values), seqs.offsets)


def _batches(strings: pa.Array) -> Iterator[list[str]]:
    return (strings.slice(at, BATCH).to_pylist() for at in range(0, len(strings), BATCH))


def _map_pairs(
    index: minibwa.Index, options: minibwa.Opts, names: list[str], seqs: list[str]
) -> Iterable[list[minibwa.Hit]]:
    align = functools.partial(minibwa.map_pair, index, options)
    return chain.from_iterable(map(align, names[::2], seqs[::2], names[1::2], seqs[1::2]))


def _as_arrays(hits_by_read: Iterable[list[minibwa.Hit]], contigs: Sequence[str]) -> Hits:
    """The only Python that runs for each read. One flat list gives the collector no work."""
    reads: list[int] = []
    values: list = []
    for read, hits in enumerate(hits_by_read):
        for hit in hits:
            if not hit.is_secondary:
                reads.append(read)
                values += _fields(hit)
    width = 2 + len(NUMBERS) + len(TRUTHS)
    names, cigars, *others = (values[place::width] for place in range(width))
    return Hits(
        np.array(reads, np.int64),
        pc.index_in(pa.array(names, pa.string()), pa.array(contigs)).to_numpy().astype(np.int64),
        cigar.from_text(Ragged.of(cigars)),
        *(np.array(column, np.int64) for column in others[: len(NUMBERS)]),
        *(np.array(column, bool) for column in others[len(NUMBERS) :]),
    )


@functools.lru_cache(1)
def _load(aligner: Minibwa) -> Indexes:
    # Loading holds the GIL, and a worker that is silent for minutes counts as lost.
    _read_through(aligner.prefix.parent)
    kmers = UniqueKmers.load(aligner.kmer_folder, indexed_bases(aligner.reference))
    return Indexes(minibwa.Index.load(aligner.prefix), kmers)

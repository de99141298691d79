"""The default aligner: minibwa, through its Python bindings."""

import collections
import contextlib
import functools
import operator
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import minibwa
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.aligner import insert_size
from gpfdask.aligner.alt_contigs import alt_contigs
from gpfdask.aligner.hits import Hits, to_reads
from gpfdask.aligner.index.building import Machine, find_or_build
from gpfdask.aligner.index.layout import L2B, MBW
from gpfdask.aligner.insert_size import InsertSize
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Templates
from gpfdask.formats.text import bytes_of
from gpfdask.reads import cigar
from gpfdask.reads.ragged import Ragged, concat_columns
from gpfdask.reads.schema import Reads

HIGHEST_MAPQ = 60
BATCH = 2000  # reads that are Python strings at one time; even, so that mates stay together

# In the order of the fields of Hits.
NUMBERS = ("ref_start", "query_start", "query_end", "mapq")
TRUTHS = ("reverse", "is_primary", "proper_pair")
_fields = operator.attrgetter("contig", "cigar_string", *NUMBERS, *TRUTHS)
_loading = threading.Lock()


@dataclass(frozen=True)
class Minibwa:
    reference: Reference
    prefix: Path
    left_out: tuple[str, ...]  # ALT contigs

    name = "minibwa"
    batch_bases = None  # a read's hits do not depend on its chunk

    @staticmethod
    def open(reference: Reference, machine: Machine) -> "Minibwa":
        return Minibwa(reference, find_or_build(reference, machine), tuple(alt_contigs(reference)))

    def load(self) -> None:
        with _loading:
            _load(self)

    def calibrate(self, sample: Templates) -> InsertSize | None:
        """What `align` has to know about a read group."""
        if not sample.is_paired:
            return None
        return insert_size.estimate(self._hits(sample.name, sample.seq, None), sample.name.size)

    def align(self, templates: Templates, insert: InsertSize | None) -> Reads:
        hits = self._hits(templates.name, templates.seq, None)
        if templates.is_paired:
            hits = self._paired(hits, templates, insert or InsertSize())
        return to_reads(hits, templates, self.reference.genome, list(self.reference.contigs))

    def _paired(self, alone: Hits, templates: Templates, insert: InsertSize) -> Hits:
        """Align again, as pairs, the mates that pairing could change.

        Only single reads can be aligned in batches, which takes a third less time.
        """
        sizes = insert_size.fragment_sizes(alone, templates.name.size, HIGHEST_MAPQ)
        is_settled = np.repeat((insert.low < sizes) & (sizes < insert.high), 2)
        rows = np.flatnonzero(~is_settled)
        again = self._hits(templates.name.take(rows), templates.seq.take(rows), insert)
        settled = alone.take(np.flatnonzero(is_settled[alone.read]))
        settled = settled._replace(is_proper=np.ones_like(settled.is_proper))
        return Hits._make(concat_columns([settled, again._replace(read=rows[again.read])]))

    def _hits(self, names: Ragged, seqs: Ragged, insert: InsertSize | None) -> Hits:
        """Of pairs, if there is an insert size."""
        self.load()
        options = minibwa.Opts()
        options.set_paired(insert is not None)
        if insert:
            options.set_pe_insert_size(insert.mean, insert.sd, insert.low, insert.high)
        letters = seqs.to_strings()
        letters = pc.if_else(pc.equal(letters, ""), "N", letters)  # minibwa refuses an empty read
        align = functools.partial(_map_pairs if insert else minibwa.map_many, _load(self), options)
        batches = map(align, _batches(names.to_strings()), _batches(letters))
        return _as_arrays(chain.from_iterable(batches), list(self.reference.contigs))


def read_ahead(reference: Reference) -> None:
    """Begin to draw the index, if there is one, into this node's file cache."""
    threading.Thread(target=_read_through, args=[reference.folder], daemon=True).start()


def _read_through(folder: Path) -> None:
    with contextlib.suppress(OSError):
        for name in L2B, MBW:
            collections.deque(bytes_of(folder / name), maxlen=0)


def unload() -> None:
    """Give this process's index back to the later stages."""
    _load.cache_clear()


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
def _load(aligner: Minibwa) -> minibwa.Index:
    # Loading holds the GIL, and a worker that is silent for minutes counts as lost.
    _read_through(aligner.prefix.parent)
    return minibwa.Index.load(aligner.prefix)

"""The depth of reads in bins of the genome, as an experiment."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.arrays import SummarizedExperiment
from gpfdask.arrays.block import Array, allocate
from gpfdask.bundles.loader import FileLoader
from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.resources import SAMBundle
from gpfdask.engine.resource import as_list
from gpfdask.engine.runner import gather
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats.header import Contigs, check_contigs
from gpfdask.qc.depth import UNCOUNTED, Windows, aligned_blocks
from gpfdask.reads.blocks import unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import offsets_of
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, Paths, existing, refuse_repeats

MOST_BINS = 100_000_000


def coverage(
    reads: Samples | Paths,
    bin_size: int = 1000,
    *,
    least_mapq: int = 0,
    reference: PathLike | None = None,
) -> SummarizedExperiment:
    """Each sample's mean depth in bins of the genome, as the assay depth, which is in memory.

    `reads` are bundles, or SAM, BAM or CRAM files; the last need the reference. Reads count as in
    `samtools depth`. A sample that is in several inputs has one column.
    """
    inputs = _read_sets(as_list(reads), reference)
    contigs = inputs[0].header.contigs
    bins, origins = _bins(contigs, bin_size), offsets_of(contigs.lengths)
    starts = origins[bins["chr"].cat.codes] + bins["start"].to_numpy()
    windows = Windows(origins, np.append(starts, origins[-1]))
    samples = list(dict.fromkeys(name for own in inputs for name in _samples_in(own)))
    depths = allocate((len(samples), len(bins)), float)
    for own in inputs:
        names = [name or _samples_in(own)[0] for name in own.header.samples_by_group()]
        job = _Counter(own.packing, np.array(list(map(samples.index, names))), windows, least_mapq)
        counts = tasks("count_bases", _Counter.count, shared(job), own.chunks)
        found = gather(f"count the bases of {Path(own.origin).name}", counts)
        for sample, places, bases in itertools.chain(*found):
            depths[sample, places] += bases
    depths /= np.diff(windows.edges)
    columns = pd.DataFrame(index=samples)
    return SummarizedExperiment({"depth": depths.T}, bins, columns, {"bin_size": bin_size})


@dataclass(frozen=True)
class _Counter:
    packing: Packing
    samples: Array  # the number of each read group's
    windows: Windows
    least_mapq: int

    def count(self, chunk: pa.Table) -> list[tuple[int, Array, Array]]:
        """For each sample: its number, the bins that its reads cover, and their bases."""
        reads, found = unpack(chunk, self.packing, ["cigar"]), []
        owners = np.where(reads.mapq >= self.least_mapq, self.samples[reads.read_group], -1)
        for sample in np.unique(self.samples):
            is_counted = (owners == sample) & (reads.flag & UNCOUNTED == 0)
            blocks = aligned_blocks(
                is_counted, reads.contig, reads.pos, reads.cigar, self.windows.origins
            )
            places, _, bases = self.windows.sums(blocks[0], blocks)
            found.append((sample, places[bases > 0], bases[bases > 0]))
        return found


def _read_sets(inputs: list[Any], reference: PathLike | None) -> list[ReadSet]:
    if not inputs:
        raise InputError("no reads are given")
    refuse_repeats([existing(own) for own in inputs if not isinstance(own, SAMBundle)])
    sets = [
        own.value if isinstance(own, SAMBundle) else FileLoader.load_sam(own, reference)
        for own in inputs
    ]
    for own in sets:
        check_contigs(own.header.contigs, sets[0].header.contigs, own.origin)
    return sets


def _samples_in(reads: ReadSet) -> list[str]:
    """Those that its header names, after the file's own name if some read group has no sample."""
    named = reads.header.samples
    is_complete = named and all(reads.header.samples_by_group()[:-1])
    return named if is_complete else [Path(reads.origin).stem, *named]


def _bins(contigs: Contigs, size: int) -> pd.DataFrame:
    if not isinstance(size, int | np.integer) or size < 1:
        raise InputError(f"the bin size is a whole number of bases, not {size!r}")
    counts = -(-contigs.lengths // size)
    if not 0 < counts.sum() <= MOST_BINS:
        raise InputError(
            f"the reads' {contigs.lengths.sum():,} bases of contigs make {counts.sum():,} bins of"
            f" {size:,}; from 1 to {MOST_BINS:,} are possible"
        )
    contig = np.repeat(np.arange(len(counts)), counts)
    start = (np.arange(len(contig)) - offsets_of(counts)[contig]) * size
    stop = np.minimum(start + size, contigs.lengths[contig])
    names = pd.Categorical.from_codes(contig, contigs.names)
    return pd.DataFrame({"chr": names, "start": start, "stop": stop})

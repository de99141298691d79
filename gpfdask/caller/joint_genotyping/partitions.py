"""Chooses the partitions for joining gVCFs, from where their records and variants lie.

A partition's memory goes to its records, and to a genotype of every sample at each of its sites.
A first pass over the files samples both.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, shared, tasks, total
from gpfdask.formats.contig_synonyms import Synonyms
from gpfdask.formats.header import Contigs
from gpfdask.formats.text import TextFile
from gpfdask.formats.vcf_text import VcfChunk
from gpfdask.partitions.load import Load, all_cuts, reference_load
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array

PARTITION_LENGTH = 5_000_000
BYTES_PER_TEXT_BYTE, BYTES_PER_GENOTYPE = 12, 100  # a task's working copies
FEWEST_BYTES, MOST_BYTES = 12_000_000, 800_000_000  # of a partition
MARKS = 128  # in a full partition, whose load is then known to about a tenth
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # in 64 bits; its multiples spread numbers evenly


@dataclass(frozen=True)
class Marks:
    """A sample of where memory is needed: coordinates that each stand for as many bytes."""

    records: Array
    sites: Array  # chosen by position, so that one which many samples share counts once

    def __add__(self, other: "Marks") -> "Marks":
        return Marks(np.r_[self.records, other.records], np.union1d(self.sites, other.sites))


@dataclass(frozen=True)
class Sampler:
    contigs: Contigs
    samples: int
    mark_bytes: int

    def marks(self, chunk: VcfChunk, file: TextFile, number: int) -> Marks:
        synonyms, found = Synonyms(self.contigs), []
        # Each chunk starts its count elsewhere, or all samples' marks would fall together.
        counted = number * GOLDEN_RATIO % 2**64 * self.mark_bytes >> 64
        for lines in chunk.slices(file):
            chrom, pos, _, _, alt = lines.columns(5)
            contig = synonyms.number_each(chrom)  # -1 is refused later
            coordinates = coordinate(contig, pos.to_numpy() - 1)
            sizes = BYTES_PER_TEXT_BYTE * pc.binary_length(lines.lines).to_numpy()
            counts = counted + np.r_[0, np.cumsum(sizes)]
            records, counted = coordinates.repeat(np.diff(counts // self.mark_bytes)), counts[-1]
            variants = coordinates[~np.asarray(pc.starts_with(alt, "<"))]
            draws = variants.astype(np.uint64) * np.uint64(GOLDEN_RATIO) / 2.0**64
            is_marked = draws < self.samples * BYTES_PER_GENOTYPE / self.mark_bytes
            found.append(Marks(records, np.unique(variants[is_marked])))
        return sum(found[1:], found[0])


def choose_partitions(
    chunks: Sequence[VcfChunk],
    files: Sequence[Task],
    contigs: Contigs,
    samples: int,
    length: int | None,
    run: Run,
) -> PartitionInfo:
    """Cut the genome into several partitions for each thread, each within a task's memory."""
    base = PartitionInfo.of(contigs, length or PARTITION_LENGTH)
    room, sites = min(run.memory.for_a_task, MOST_BYTES), reference_load(contigs, run)
    for_sites = min(sites.by_partition(base).max(), room / 2)
    text = sum(chunk.end - chunk.start for chunk in chunks)
    fair_share = max(BYTES_PER_TEXT_BYTE * text / (4 * sum(run.threads)), FEWEST_BYTES)
    most = min(fair_share, room - for_sites)

    sampler = Sampler(contigs, samples, max(int(most / MARKS), samples * BYTES_PER_GENOTYPE))
    parts = tasks("count", Sampler.marks, shared(sampler), chunks, files, itertools.count())
    (marks,) = run.gather("partition", [total(parts)], watch=parts)
    records = Load(np.sort(np.r_[marks.records, marks.sites]), sampler.mark_bytes)
    info = base.split_at(all_cuts(records.cuts(base, most), sites.cuts(base, room / 2)))
    run.record.counts["partition"].update(partitions=len(info), split=len(info.splits))
    run.record.tables["gvcf_partitions"] = info.to_pandas()
    return info

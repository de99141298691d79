"""What the reads of one partition show of each sample's identity. All of it adds up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.caller import sex
from gpfdask.caller.allele_counts import SURE_MAPQ, AlleleCounter, is_sound
from gpfdask.caller.ploidy import Autosomes
from gpfdask.caller.spans import chosen
from gpfdask.formats.human import Human
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.partitions.partition import Partition
from gpfdask.qc.identity import kinship, lane_matching
from gpfdask.qc.identity.kinship import Sketch
from gpfdask.qc.identity.strains import Strains
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads


@dataclass(frozen=True)
class Signs:
    """Of one sample."""

    lanes: Array  # `lane_matching.log_odds`
    depths: sex.Depths  # without bins unless the reference is human, to keep a cohort's small
    on_x: sex.Zygosity
    strains: Strains | None = None  # only of a haploid

    def __add__(self, other: "Signs") -> "Signs":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Signs(*(b if a is None else a if b is None else a + b for a, b in pairs))


@dataclass
class SignReader:
    partition: Partition  # of any sample: it gives the place
    autosomes: Autosomes
    human: Human | None
    is_haploid: bool = False

    def __post_init__(self) -> None:
        spans = self.partition.spans
        x_alone = spans.intersection(sex.x_alone(self.human))
        self._has_x = len(x_alone.contig) > 0
        self._where_diploid, self._for_lanes, self._on_x = (
            CallingIntervals.of(own, self.partition.genome)
            for own in (
                self.autosomes.within(spans, 2),
                self.autosomes.within(spans, 1, 2),
                x_alone,
            )
        )

    def read(self, samples: Sequence[Reads], lane_counts: Sequence[int]) -> Array:
        """Each sample's Signs, and last their Sketch. `read_group` numbers a sample's lanes."""
        counters = [AlleleCounter(reads, self.partition.genome) for reads in samples]
        signs = map(self._signs, counters, lane_counts)
        return np.array([*signs, self._sketch(counters)], object)

    def _signs(self, counter: AlleleCounter, lane_count: int) -> Signs:
        partition, reads = self.partition, counter.reads
        lanes = np.zeros((lane_count, lane_count), np.int64)
        if lane_count > 1:
            snps = _inside(counter.own_alleles, self._for_lanes)
            counts = counter.count(snps, reads.read_group, lane_count + 1)[:, :lane_count]
            lanes = lane_matching.log_odds(counts[is_sound(counts.sum(axis=1))])
        if not self.human:
            depths = sex.Depths(np.zeros((3, 0), np.int64))
            strains = self._strains(reads) if self.is_haploid else None
            return Signs(lanes, depths, sex.Zygosity(), strains)
        owned = partition.info.owners(reads) == partition.rank
        sure = counter.rows[(owned & (reads.mapq >= SURE_MAPQ))[counter.rows]]
        depths = sex.Depths.of(reads.contig[sure], reads.pos[sure], self.human)
        if not self._has_x:
            return Signs(lanes, depths, sex.Zygosity())
        on_x = _genotypes(counter, _inside(counter.own_alleles, self._on_x))
        sites = (int(np.sum(on_x == x)) for x in (kinship.HETEROZYGOUS, kinship.HOMOZYGOUS_ALT))
        return Signs(lanes, depths, sex.Zygosity(*sites))

    def _strains(self, reads: Reads) -> Strains | None:
        partition = self.partition
        spans, copies = self.autosomes.ploidy.pieces(partition.spans)
        if 1 not in copies:
            return None
        haploid = CallingIntervals.of(chosen(spans, copies == 1), partition.genome)
        owned = partition.info.owners(reads) == partition.rank
        return Strains.of(reads, partition.genome, owned, haploid)

    def _sketch(self, counters: Sequence[AlleleCounter]) -> Sketch:
        if len(counters) == 1:
            return Sketch(np.empty(0, np.int64), np.empty((1, 0), np.int8))
        seen = np.unique(np.concatenate([counter.own_alleles for counter in counters]))
        snps = _inside(seen, self._where_diploid)
        return Sketch.of(snps, np.array([_genotypes(counter, snps) for counter in counters]))


def _inside(snps: Array, intervals: CallingIntervals) -> Array:
    return snps[intervals.locate(snps >> 2) >= 0]


def _genotypes(counter: AlleleCounter, snps: Array) -> Array:
    return kinship.genotypes_of(counter.count(snps)[:, 0])

"""A table of variants as arrays of genotypes, with the way in which each record is inherited."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from propcache.api import cached_property

from gpfdask.caller.sites import SURE
from gpfdask.families.relatives import Relative
from gpfdask.formats import human
from gpfdask.formats.chromosome_kinds import sex_chromosomes
from gpfdask.haplotypes.circles import mitochondria
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.variants import schema
from gpfdask.variants.genotypes import NO_CALL, NO_COPY, to_alleles

AUTOSOME, X, Y, MITOCHONDRION = range(4)  # the pseudo-autosomal regions count as autosomes
NO_GQ = 99  # of the genotypes in a file that has no GQ at all


class Chromosomes(NamedTuple):
    kinds: Array  # by contig
    pseudo_autosomal: Spans

    @staticmethod
    def of(contigs: Contigs) -> "Chromosomes":
        letters = sex_chromosomes(contigs)
        kinds = np.select([letters == "X", letters == "Y"], [X, Y], AUTOSOME).astype(np.int8)
        kinds[list(mitochondria(contigs.names))] = MITOCHONDRION
        shared = []
        if found := human.recognize(contigs):
            shared = [(found.x, *stretch) for stretch in found.assembly.x_par]
        return Chromosomes(kinds, Spans(*np.array(shared, np.int64).reshape(-1, 3).T))


class Genotypes(NamedTuple):
    """One sample's, with a row for each record."""

    alleles: Array  # padded with NO_COPY, to two columns or more
    ploidy: Array
    gq: Array  # 0 where an allele is missing

    @property
    def is_sure(self) -> Array:
        return self.gq >= SURE

    @property
    def is_homozygous(self) -> Array:
        return self.copies(self.alleles[:, 0]) == self.ploidy

    def take(self, rows: Array) -> "Genotypes":
        return Genotypes._make(column[rows] for column in self)

    def copies(self, allele: Array) -> Array:
        return (self.alleles == allele[:, None]).sum(axis=1)


@dataclass
class Calls:
    table: pa.Table
    chromosomes: Chromosomes
    _genotypes: dict[int, Genotypes] = field(default_factory=dict)

    def of(self, sample: int) -> Genotypes:
        if sample not in self._genotypes:
            alleles = to_alleles(self.entries("GT", sample).cast(pa.string()))
            alleles = np.pad(
                alleles, [(0, 0), (0, int(alleles.shape[1] < 2))], constant_values=NO_COPY
            )
            gq = np.full(len(alleles), NO_GQ)
            if f"{schema.FORMAT}GQ" in self.table.schema.names:
                gq = self.entries("GQ", sample).fill_null(0).to_numpy().astype(np.int64)
            is_whole = ((alleles != NO_CALL) & (alleles < self._allele_counts[:, None])).all(axis=1)
            ploidy = (alleles != NO_COPY).sum(axis=1)
            self._genotypes[sample] = Genotypes(alleles, ploidy, gq * is_whole)
        return self._genotypes[sample]

    def entries(self, key: str, sample: int) -> pa.Array:
        return schema.of_samples(self.table, key, np.array([sample]))

    def variants_of(self, sample: int) -> tuple[Array, Array]:
        """The row and the number of each ALT that a sample has in a record that passes."""
        alleles = np.sort(self.of(sample).alleles, axis=1)
        is_alt = (alleles > 0) & (alleles < self._allele_counts[:, None]) & self.passes[:, None]
        is_alt[:, 1:] &= alleles[:, 1:] != alleles[:, :-1]
        rows, alts = np.nonzero(is_alt)[0], alleles[is_alt]
        is_spelled = np.asarray(pc.match_substring_regex(self._alts(rows, alts), "^[A-Za-z]+$"))
        return rows[is_spelled], alts[is_spelled]

    def is_indel(self, rows: Array, alts: Array) -> Array:
        refs = schema.column(self.table, "ref").take(rows)
        return np.asarray(pc.not_equal(*map(pc.binary_length, (refs, self._alts(rows, alts)))))

    def has_one_copy(self, relative: Relative) -> Array:
        """Where somebody has one copy, even if it was called as two, as a man's X may be."""
        is_single = (self.kinds == Y) | (self.kinds == X) & (relative.sex == "XY")
        return is_single | (self.of(relative.sample).ploidy == 1)

    def sources(self, child: Relative) -> list[tuple[int | None, Array]]:
        """The father and the mother, each with a mask of the records that they pass on."""
        is_maternal = (self.kinds == MITOCHONDRION) | (self.kinds == X) & self.has_one_copy(child)
        return [(child.father, ~is_maternal), (child.mother, self.kinds != Y)]

    @cached_property
    def kinds(self) -> Array:
        contig, pos = self.table["contig"].to_numpy(), self.table["pos"].to_numpy()
        kinds, shared = self.chromosomes
        return np.where(shared.contain(contig, pos), AUTOSOME, kinds[contig])

    @cached_property
    def passes(self) -> Array:
        return schema.passes(self.table)

    @cached_property
    def _allele_counts(self) -> Array:
        return schema.lengths_of(schema.column(self.table, "alt")) + 1

    def _alts(self, rows: Array, alts: Array) -> pa.Array:
        firsts = offsets_of(self._allele_counts - 1)[rows]
        return schema.column(self.table, "alt").flatten().take(firsts + alts - 1).fill_null("")

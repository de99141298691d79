"""The phase of a table of variants, in GT and PS, as arrays; and the table with another phase."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array
from gpfdask.variants import genotypes, schema
from gpfdask.variants.genotypes import NO_COPY

UNPHASED = 0


class Phase(NamedTuple):
    """Diploid heterozygous genotypes, by sample and then by record."""

    sample: Array
    row: Array
    alleles: Array  # two for each, in the order of GT
    phase_set: Array  # PS, or UNPHASED

    @staticmethod
    def of(table: pa.Table) -> "Phase":
        """Read a table of our own, in which every record has GT."""
        texts = schema.column(table, f"{schema.FORMAT}GT").flatten()
        samples = len(texts) // max(len(table), 1)
        copies = np.pad(genotypes.to_alleles(texts), [(0, 0), (0, 2)], constant_values=NO_COPY)
        is_het = (copies[:, :2].min(axis=1) >= 0) & (copies[:, 0] != copies[:, 1])
        is_het &= copies[:, 2] == NO_COPY
        sample, row = np.nonzero(is_het.reshape(len(table), samples).T)
        phase_sets = numbers_at(table, "PS", sample, row)
        return Phase(sample, row, copies[row * samples + sample, :2], phase_sets)

    def take(self, chosen: slice) -> "Phase":
        return Phase._make(column[chosen] for column in self)

    def heads(self, table: pa.Table) -> Array:
        """The coordinate that each one's PS names, which tells apart the sets of a sample."""
        return coordinate(table["contig"].to_numpy()[self.row], self.phase_set - 1)

    def moved(self, phase_set: Array, is_flipped: Array) -> "Phase":
        """In other sets, with the alleles of some in the other order."""
        alleles = np.where(is_flipped[:, None], self.alleles[:, ::-1], self.alleles)
        return self._replace(alleles=alleles, phase_set=phase_set)


def numbers_at(table: pa.Table, key: str, sample: Array, row: Array) -> Array:
    """A FORMAT key's whole numbers for some samples in some records; 0 where there is none."""
    entries = schema.column(table, schema.FORMAT + key)
    lengths = schema.lengths_of(entries)
    places = pa.array((np.cumsum(lengths) - lengths)[row] + sample, mask=lengths[row] == 0)
    return entries.flatten().take(places).fill_null(0).to_numpy().astype(np.int64)


def with_phase(table: pa.Table, phase: Phase) -> pa.Table:
    """The table with this phase, which must list all genotypes that `Phase.of` does."""
    if not len(phase.row):
        return table
    texts = schema.column(table, f"{schema.FORMAT}GT").flatten()
    samples, is_phased = len(texts) // len(table), phase.phase_set != UNPHASED
    alleles = np.where(is_phased[:, None], phase.alleles, np.sort(phase.alleles, axis=1))
    spelled = genotypes.from_alleles(alleles.ravel(), np.full(len(alleles), 2), is_phased)
    cells, is_het = phase.row * samples + phase.sample, np.zeros(len(texts), bool)
    is_het[cells] = True
    texts = pc.replace_with_mask(texts, is_het, spelled.take(np.argsort(cells)))

    sets = np.full((len(table), samples), UNPHASED, np.int32)
    sets[phase.row, phase.sample] = phase.phase_set
    has_set = (sets != UNPHASED).any(axis=1)
    values = sets[has_set].ravel()
    columns = {
        "GT": schema.lists_of(np.full(len(table), samples), texts),
        "PS": schema.lists_of(has_set * samples, pa.array(values, mask=values == UNPHASED)),
    }
    for key, column in columns.items():
        name = schema.FORMAT + key
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table

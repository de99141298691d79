"""The targets of an exome or a panel, and the genes that their names stand for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.formats.header import Contigs
from gpfdask.formats.intervals import Interval
from gpfdask.qc.depth import runs_of, steps_of
from gpfdask.reads.ragged import Array, offsets_of

PART_OF_A_GENE = re.compile(r"(?<=.)[_.: -](exon|ex|cds|intron)[_ ]?\d.*", re.IGNORECASE)
NO_NAMES = {"", ".", "+", "-"}


class Targets(NamedTuple):
    """They may overlap. Places are offsets in the genome, as in `depth`."""

    listed: pd.DataFrame  # contig, start, end and name of each, in the order of the genome
    blocks: Array  # the same, as places
    union: Array  # blocks that do not touch
    cuts: Array  # the distinct ends of the targets and of the genome, which bound the *pieces*
    is_inside: Array  # by piece

    @staticmethod
    def of(intervals: Sequence[Interval], contigs: Contigs, others: dict[str, int]) -> "Targets":
        """`others` has the lengths of the contigs that have targets, but that the reads lack."""
        origins = offsets_of(np.array([*contigs.lengths, *others.values()], np.int64))
        table = pd.DataFrame(intervals, columns=Interval._fields)
        listed = pd.DataFrame(
            {
                "contig": pd.Categorical(table.contig, [*contigs.names, *others]),
                "start": table.start.astype(np.int64),
                "end": table.end.astype(np.int64),
                "name": pd.Categorical(table.label.mask(table.label.isin(NO_NAMES), "")),
            }
        ).sort_values(["contig", "start", "end", "name"], ignore_index=True)
        blocks = origins[listed.contig.cat.codes] + listed[["start", "end"]].to_numpy().T
        union, cuts = runs_of(steps_of(blocks), 1), np.union1d(blocks, origins[[0, -1]])
        is_inside = union.T.ravel().searchsorted(cuts[:-1], "right") % 2 == 1
        return Targets(listed, blocks, union, cuts, is_inside)

    @property
    def size(self) -> int:
        return int(self.union[1].sum() - self.union[0].sum())

    def places(self) -> pd.DataFrame:
        """Each target's contig, and its block as `first` and `last`."""
        return self.listed[["contig"]].assign(first=self.blocks[0], last=self.blocks[1])

    def genes(self) -> pd.DataFrame:
        """A row for each target of each gene, with the places that no earlier row of it has."""
        names = {label: genes_in(label) for label in self.listed["name"].cat.categories}
        rows = self.places().assign(gene=[names[label] for label in self.listed["name"]])
        return without_overlaps(rows.explode("gene").dropna().reset_index(drop=True), "gene")


def without_overlaps(places: pd.DataFrame, key: str) -> pd.DataFrame:
    """Cut each row down to the places that no earlier row with the same key has."""
    reached = places.groupby(key, observed=True)["last"].cummax()
    before = reached.groupby(places[key], observed=True).shift(fill_value=0)
    return places.assign(first=np.maximum(places["first"], before), last=reached)


def genes_in(name: str) -> list[str]:
    """The genes of a target: BRCA1 of "BRCA1_exon2", and both of "UGT1A1,UGT1A3"."""
    genes = (PART_OF_A_GENE.sub("", part.strip()) for part in re.split("[,;]", name))
    return [gene for gene in dict.fromkeys(genes) if gene not in NO_NAMES]

"""What the genotypes tell of a pedigree: which parents they rule out, and who has two X."""

import math

import numpy as np

from gpfdask.families.calls import AUTOSOME, Calls, X
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema

CELL = 2000  # bases. One site of each counts, since a deletion makes all that it covers disagree
# Of the sites where both are homozygous and one has ALT, the share at which they differ.
IN_A_PARENT, IN_A_STRANGER = 0.01, 0.3
DECISIVE = 4  # log10 odds


def homozygous_sites(calls: Calls, is_owned: Array, child: int, parent: int) -> Array:
    """How many such sites there are at which the two agree, and how many at which they differ."""
    is_telling = calls.passes & (calls.kinds == AUTOSOME)
    both = calls.of(child), calls.of(parent)
    for own in both:
        is_telling &= own.is_sure & own.is_homozygous & (own.ploidy == 2)
    one, other = (own.alleles[:, 0] for own in both)
    return _counts(calls, is_owned, is_telling & (one + other > 0), one != other)


def variants_on_x(calls: Calls, is_owned: Array, sample: int) -> Array:
    """How many homozygous variants a sample has on X, and how many heterozygous ones."""
    own = calls.of(sample)
    is_telling = calls.passes & (calls.kinds == X) & own.is_sure & (own.alleles > 0).any(axis=1)
    return _counts(calls, is_owned, is_telling, ~own.is_homozygous)


def _counts(calls: Calls, is_owned: Array, is_telling: Array, holds: Array) -> Array:
    """Of the first telling site of each cell, at how many something fails, and holds."""
    rows = np.flatnonzero(is_telling)
    rows = rows[np.unique(schema.coordinates(calls.table)[rows] // CELL, return_index=True)[1]]
    return np.bincount(holds[rows[is_owned[rows]]], minlength=2)


def is_ruled_out(agree: int, differ: int) -> bool:
    odds = differ * math.log10(IN_A_STRANGER / IN_A_PARENT)
    return odds + agree * math.log10((1 - IN_A_STRANGER) / (1 - IN_A_PARENT)) >= DECISIVE

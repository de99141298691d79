"""The tag by which the clipping of primers tells the caller of a possible allele dropout."""

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import has_tag, integer_tag, with_tags

TAG = "do"


def marked(reads: Reads, rows: Array) -> Reads:
    """The reads, with some marked as those of an amplicon that may lack one of the copies."""
    if not len(rows):
        return reads
    is_chosen = np.bincount(rows, minlength=reads.size) > 0
    return reads._replace(tags=with_tags(reads.tags, integer_tag(TAG, is_chosen, is_chosen)))


def is_marked(reads: Reads) -> Array:
    return has_tag(reads.tags, TAG)

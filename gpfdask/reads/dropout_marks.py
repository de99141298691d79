"""The tag by which the clipping of primers tells the caller of a possible allele dropout."""

import numpy as np
import pyarrow.compute as pc

from gpfdask.reads.ragged import Array, Ragged
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_tag, text_values, with_tags

# Any program may use a tag in lower case, so only this text is taken for the mark.
TAG, MARK = "do", b"allele-dropout"


def marked(reads: Reads, rows: Array) -> Reads:
    """The reads, with some marked as those of an amplicon that may lack one of the copies."""
    if not len(rows):
        return reads
    is_chosen = np.bincount(rows, minlength=reads.size) > 0
    marks = text_tag(TAG, Ragged.of([MARK] * reads.size), is_chosen)
    return reads._replace(tags=with_tags(reads.tags, marks))


def is_marked(reads: Reads) -> Array:
    return np.asarray(pc.equal(text_values(reads.tags, TAG).to_binary(), MARK), bool)

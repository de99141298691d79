"""The stretch of the reference that a VCF record covers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.ragged import Array


def record_ends(starts: Array, ref: pa.Array, alt: pa.Array, info: pa.Array) -> Array:
    """The end of each record whose start counts from 0: that of REF, of END, or of SVLEN.

    SVLEN counts for the symbolic alleles that replace bases, as since VCF 4.4. The END that some
    callers give a translocation lies on another chromosome, and does not count.
    """
    ends = starts + pc.binary_length(ref).to_numpy()
    rows = np.flatnonzero(pc.match_substring_regex(info, "END=|SVLEN="))
    alt, info = alt.take(rows), info.take(rows)
    is_one_place = ~np.asarray(pc.match_substring_regex(alt, r"[\[\]]|<(TRA|BND|CTX)"))
    replaces_bases = np.asarray(pc.match_substring_regex(alt, "<(DEL|DUP|INV|CNV)"))
    by_length = (starts[rows] + 1 + _number(info, "SVLEN")) * replaces_bases
    ends[rows] = np.max([ends[rows], _number(info, "END") * is_one_place, by_length], axis=0)
    return ends


def _number(info: pa.Array, key: str) -> Array:
    """The first value of a key of INFO, without its sign; 0 where there is none."""
    found = pc.extract_regex(info, rf"(?:^|;){key}=-?(?P<value>\d{{1,10}})(?:[,;]|$)")
    return pc.struct_field(found, "value").cast(pa.int64()).fill_null(0).to_numpy()

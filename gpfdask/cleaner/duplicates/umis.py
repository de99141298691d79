"""UMIs as text: letters of ACGTN, with "-" between several. An empty row means none."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.genome import COMPLEMENT
from gpfdask.reads.ragged import Array, Ragged, gather
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_values

NOWHERE, IN_TAG, IN_NAME = range(3)  # where a read group has its UMIs
DASH = ord("-")

# Illumina's and fastp's follow a colon, and UMI-tools' an underscore.
_ENDS_NAME = r"[:_](?P<umi>r?[ACGTN]{2,}(?:[-+_]r?[ACGTN]{2,})*)$"
_SAMPLE_INDEX = r"[12]:[YN]:\d+:[-+ACGTN]+$"  # a FASTQ comment that was joined to the name


def umis_of(reads: Reads, source: Array) -> Ragged:
    """Each read's UMI, from its own source."""
    umis = in_tags(text_values(reads.tags, "RX"), source == IN_TAG)
    named = np.flatnonzero(source == IN_NAME)
    return umis.replace(named, in_names(reads.name.take(named)))


def in_tags(values: Ragged, is_wanted: Array | bool = True) -> Ragged:
    """From the values of RX."""
    text = pc.replace_substring_regex(pc.ascii_upper(_text(values)), "[+_ ~]", "-")
    is_umi = np.array(pc.match_substring_regex(text, "^[-ACGTN]{3,64}$"), bool)
    return Ragged.from_arrow(pc.if_else(is_umi & is_wanted, text, ""))


def in_names(names: Ragged) -> Ragged:
    """From the ends of read names. One that follows an "r" was read from the other strand."""
    text = _text(names)
    found = pc.struct_field(pc.extract_regex(text, _ENDS_NAME), "umi").fill_null("")
    is_index = pc.match_substring_regex(text, _SAMPLE_INDEX)
    is_umi = pc.and_not(pc.greater(pc.binary_length(found), 3), is_index)
    parts = pc.split_pattern_regex(pc.if_else(is_umi, found, ""), "[-+_]")
    turned = Ragged.from_arrow(pc.ascii_reverse(pc.ascii_ltrim(parts.values, "r")))
    turned = turned._replace(values=COMPLEMENT[turned.values])
    upright = pc.if_else(pc.starts_with(parts.values, "r"), turned.to_strings(), parts.values)
    lists = pa.ListArray.from_arrays(parts.offsets, upright)
    return in_tags(Ragged.from_arrow(pc.binary_join(lists, pa.scalar("-", upright.type))))


def count_letter(umis: Ragged, letter: str) -> Array:
    return np.diff(np.flatnonzero(umis.values == ord(letter)).searchsorted(umis.offsets))


def other_strand(umis: Ragged) -> tuple[Ragged, Array]:
    """The UMIs as a duplex's other strand shows them, B-A for A-B, and a mask of those that do.

    UMI-tools joins the two without a dash, so a plain UMI of even length has halves too.
    """
    starts, ends, dashes = umis.offsets[:-1], umis.offsets[1:], count_letter(umis, "-")
    is_dashed, is_even = dashes % 2 == 1, (dashes == 0) & (umis.lengths % 2 == 0)
    cuts = starts + umis.lengths // 2 * is_even
    middle_dash = np.cumsum(dashes) - dashes // 2 - 1
    cuts[is_dashed] = np.flatnonzero(umis.values == DASH)[middle_dash[is_dashed]]
    firsts = np.column_stack([cuts + is_dashed, cuts, starts]).ravel()
    lasts = np.column_stack([ends, cuts + is_dashed, cuts]).ravel()
    swapped = Ragged(gather(umis.values, firsts, lasts - firsts).values, umis.offsets)
    return swapped, is_dashed | is_even


def _text(column: Ragged) -> pa.Array:
    """A tag may hold any bytes, but Arrow's strings must be UTF-8."""
    return column._replace(values=np.minimum(column.values, 127)).to_strings()

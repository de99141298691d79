"""How common each variant is, by the allele frequencies that were copied from other files."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.ragged import Array
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import INFO, column, lengths_of, lists_of
from gpfdask.variants.values import least

# AF, gnomad_AF, AF_nfe, MAF, popfreq; not the faf95 or nhomalt beside them.
FREQUENCY = re.compile(r"(^|[_.])m?af($|[_.])|freq", re.IGNORECASE)
# A field that was given another name keeps its description.
DESCRIBED = re.compile(r"(\w+ ){0,2}allele frequenc", re.IGNORECASE)
PLACEHOLDERS = pa.array(["*", "<*>", "<NON_REF>"])  # as ALT; no other file has a value for them


def frequency_fields(header: VcfHeader) -> list[Field]:
    """The caller's own AF, which is of the called samples alone, is not one of them."""
    copied = (field for field in header.info if field.is_copied_numbers and field.type == "Float")
    return [one for one in copied if FREQUENCY.search(one.key) or DESCRIBED.match(one.description)]


def least_of_alleles(table: pa.Table, field: Field) -> pa.Array:
    """The least of each record's copied numbers; null if a real ALT allele has none."""
    lists, alt = column(table, INFO + field.key), column(table, "alt")
    lengths, counts = lengths_of(lists), lengths_of(alt)
    is_by_allele = (lengths == counts) & (field.number == "A")
    is_placeholder = np.asarray(pc.is_in(alt.flatten(), PLACEHOLDERS))
    is_kept = np.ones(lengths.sum(), bool)
    is_kept[is_by_allele.repeat(lengths)] = ~is_placeholder[is_by_allele.repeat(counts)]
    rows = np.arange(len(table)).repeat(lengths)[is_kept]
    return least(lists_of(np.bincount(rows, minlength=len(table)), lists.flatten().filter(is_kept)))


def frequencies(table: pa.Table, header: VcfHeader) -> Array:
    """The highest that any field gives to each record's rarest ALT; NaN if none gives one."""
    highest = np.full(len(table), np.nan)
    for field in frequency_fields(header):
        own = least_of_alleles(table, field)
        highest = np.fmax(highest, own.to_numpy(zero_copy_only=False))
    return highest

"""How common each variant is, by the allele frequencies that were copied from other files."""

import re

import numpy as np
import pyarrow as pa

from gpfdask.reads.ragged import Array
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import INFO, column
from gpfdask.variants.values import least

# AF, gnomad_AF, AF_nfe, MAF, popfreq; not the faf95 or nhomalt beside them.
FREQUENCY = re.compile(r"(^|[_.])m?af($|[_.])|freq", re.IGNORECASE)


def frequency_fields(header: VcfHeader) -> list[Field]:
    """The caller's own AF, which is of the called samples alone, is not one of them."""
    copied = (field for field in header.info if field.is_copied_numbers and field.type == "Float")
    return [field for field in copied if FREQUENCY.search(field.key)]


def frequencies(table: pa.Table, header: VcfHeader) -> Array:
    """The highest that any field gives to each record's rarest ALT; NaN if none gives one."""
    highest = np.full(len(table), np.nan)
    for field in frequency_fields(header):
        own = least(column(table, INFO + field.key))
        highest = np.fmax(highest, own.to_numpy(zero_copy_only=False))
    return highest

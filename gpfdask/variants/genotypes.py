"""The genotypes of FORMAT/GT, such as "0/1", "1|0" or "./././.", as numbers of alleles."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.ragged import Array
from gpfdask.variants.schema import lists_of

GENOTYPE = r"^[/|]?(\d{1,4}|\.)([/|](\d{1,4}|\.))*$"
NO_CALL, NO_COPY = -1, -2


def to_alleles(genotypes: pa.Array) -> Array:
    """A row of alleles for each genotype, which `NO_COPY` pads to the highest ploidy."""
    distinct = genotypes.fill_null(".").dictionary_encode()
    parsed = [re.findall(r"\d+|\.", text) for text in distinct.dictionary.to_pylist()]
    rows = np.full((len(parsed), max([1, *map(len, parsed)])), NO_COPY, np.int16)
    for row, alleles in zip(rows, parsed, strict=True):
        row[: len(alleles)] = [NO_CALL if allele == "." else int(allele) for allele in alleles]
    return rows[distinct.indices.to_numpy()]


def from_alleles(alleles: Array, ploidy: Array, is_phased: Array) -> pa.Array:
    """The genotypes whose alleles stand end to end in `alleles`."""
    copies = pa.array(alleles, mask=alleles == NO_CALL).cast(pa.string()).fill_null(".")
    texts = pc.binary_join(lists_of(ploidy, copies), pc.if_else(pa.array(is_phased), "|", "/"))
    return pc.if_else(pc.equal(texts, "."), None, texts)

"""Typed values as VCF spells them, and back. Null stays null."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.variants.schema import lengths_of, lists_of


def to_text(values: pa.Array, decimals: int = 0) -> pa.Array:
    """Spell numbers, and join lists by commas. Floats keep all their digits."""
    if pa.types.is_list(values.type):
        items = to_text(values.flatten(), decimals).fill_null(".")
        return pc.binary_join(lists_of(lengths_of(values), items), ",")
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    distinct = values.view(pa.int64()).dictionary_encode()  # by bits, which tell 0 from -0
    numbers = distinct.dictionary.view(pa.float64()).to_pylist()
    texts = [_spelled(number, decimals) for number in numbers]
    return pa.array(texts, pa.string()).take(distinct.indices)


def from_text(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parse values of a type, of which "." and "" are null. Bad text raises ArrowInvalid."""
    texts = texts.cast(pa.string())
    texts = pc.if_else(pc.is_in(texts, pa.array([".", ""])), None, texts)
    if not pa.types.is_list(kind):
        return texts.cast(kind)
    lists = pc.split_pattern(texts, ",")
    return lists_of(lengths_of(lists), from_text(lists.flatten(), kind.value_type))


def least(lists: pa.Array) -> pa.Array:
    """The least number of each list. It is null where any of the list's numbers is."""
    lengths, values = lengths_of(lists), lists.flatten()
    rows = np.arange(len(lists)).repeat(lengths)
    order = np.lexsort((values.fill_null(0).to_numpy(), np.asarray(values.is_valid()), rows))
    firsts = pa.array(np.cumsum(lengths) - lengths, mask=lengths == 0)
    return values.take(order).take(firsts)


def _spelled(number: float, decimals: int) -> str:
    padded = f"{number:.{decimals}f}"
    return padded if float(padded) == number and abs(number) < 1e15 else repr(number)

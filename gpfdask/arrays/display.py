"""How arrays and their trees are shown."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpfdask.arrays.block import Array, in_words
from gpfdask.arrays.selection import Names
from gpfdask.arrays.tree import Node

SHOWN = 3  # rows and columns at each end
GAP = "..."


def summary(node: Node) -> str:
    return f"{in_words(node.shape)} {node.dtype}{', sparse' * node.is_sparse}"


def tree_lines(node: Node, first: str = "", rest: str = "") -> Iterator[str]:
    yield f"{first}{summary(node)}: {node.label}"
    for number, child in enumerate(node.children, 1):
        branch, below = ("└─ ", "   ") if number == len(node.children) else ("├─ ", "│  ")
        yield from tree_lines(child, rest + branch, rest + below)


def corners(node: Node, names: Names) -> pd.DataFrame:
    """The first and last rows and columns as text. Further axes show their first position."""
    if node.ndim == 1:
        node, names = node.arranged((0, None)), (*names, pd.Index([""]))
    rows, columns = map(_ends, node.shape[:2])
    values = node.read((rows, columns, *[np.arange(1)] * (node.ndim - 2)), stored=False)
    as_text = np.frompyfunc("{:.4g}".format if node.dtype.kind in "fc" else str, 1, 1)
    cells, labels = as_text(values.reshape(values.shape[:2])), []
    for axis, shown in enumerate((rows, columns)):
        own = names[axis]
        labels.append(list(shown if own is None else own[shown]))
        if len(shown) < node.shape[axis]:
            cells = np.insert(cells, SHOWN, GAP, axis)
            labels[axis].insert(SHOWN, GAP)
    return pd.DataFrame(cells, *labels)


def _ends(length: int) -> Array:
    if length <= 2 * SHOWN + 1:
        return np.arange(length)
    return np.r_[:SHOWN, length - SHOWN : length]

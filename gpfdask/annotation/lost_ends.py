"""Deletions that run into a CDS from the left, of which csq says only `coding_sequence`.

They take its first codon, or on the other strand its last, and may take the whole gene.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.genes import Genes
from gpfdask.annotation.most_severe import Entry
from gpfdask.annotation.sites import Sites

VAGUE = "coding_sequence"
LOST = {"+": "start_lost", "-": "stop_lost"}


def with_lost_ends(
    entries: pa.Array, sites: Sites, genes: Genes, groups: Iterable[int]
) -> pa.Array:
    """Each record's entries, which are joined by commas, with the loss in the place of `VAGUE`."""
    is_vague = pc.match_substring(entries, VAGUE).fill_null(False)
    if not len(rows := np.flatnonzero(is_vague)):
        return entries
    edges, mended = genes.left_edges(groups), []
    for row in rows.tolist():
        texts = []
        for text in entries[row].as_py().split(","):
            edge, strand = edges.get(Entry.parse(text).transcript, (-1, ""))
            is_lost = any(start <= edge < end for start, end in _deletions(sites, row))
            texts.append(text.replace(VAGUE, LOST[strand], 1) if is_lost else text)
        mended.append(",".join(texts))
    return pc.replace_with_mask(entries, is_vague, pa.array(mended, entries.type))


def _deletions(sites: Sites, row: int) -> Iterator[tuple[int, int]]:
    """The start and the end of what each of a record's shorter alleles lacks."""
    ref, start = sites.ref[row].as_py(), int(sites.pos[row]) + 1
    for alt in sites.alt[row].as_py():
        if alt.isalpha() and len(alt) < len(ref):
            yield start, start + len(ref) - len(alt)

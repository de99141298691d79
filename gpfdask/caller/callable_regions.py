"""The callable regions: where each sample's genotype is sure, so that "no variant" holds."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from gpfdask.caller.footprints import ref_spans
from gpfdask.caller.reference_model import ReferenceModel
from gpfdask.caller.sites import SURE, Site
from gpfdask.caller.spans import chosen, union, without
from gpfdask.reads.genome import GRID, Spans
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole


def callable_spans(model: ReferenceModel, filtered: Sequence[Site], spans: Spans) -> Spans:
    """Where each sample with a copy is in a block or a site of sure GQ, which is not filtered."""
    spans = spans.intersection(_cells_with_reads(model))
    taken = ref_spans(model.sites)
    is_unsure = ((model.qualities < SURE) & (model.qualities >= 0)).sum(axis=1) > 0
    sure = chosen(taken, ~is_unsure).merged()
    unsure = union(chosen(taken, is_unsure), ref_spans(filtered))
    for sample in range(len(model.samples)):
        found, blocks, _ = model.blocks(sample, spans)
        is_sure = blocks.pl[:, 1] >= SURE
        sure = union(sure, chosen(found, is_sure))
        unsure = union(unsure, chosen(found, ~is_sure))
    return without(sure, unsure).intersection(spans)


def write_part(spans: Spans, path: Path) -> None:
    write_whole(path, np.column_stack(spans).astype(np.int64).tobytes())


def join_parts(parts: Iterable[Path], contigs: Sequence[str], path: Path) -> int:
    """Write BED from parts in order, joining what touches across them. Count the bases."""
    held, bases = np.empty((0, 3), np.int64), 0
    with path.open("w", encoding="utf-8") as bed:
        for part in parts:
            rows = np.vstack([held, np.fromfile(part, np.int64).reshape(-1, 3)])
            bases += int((rows[len(held) :, 2] - rows[len(held) :, 1]).sum())
            rows = np.column_stack(Spans(*rows.T).merged())
            bed.writelines(_lines(rows[:-1], contigs))
            held = rows[-1:]
        bed.writelines(_lines(held, contigs))
    return bases


def _lines(rows: Array, contigs: Sequence[str]) -> list[str]:
    return [f"{contigs[contig]}\t{start}\t{end}\n" for contig, start, end in rows.tolist()]


def _cells_with_reads(model: ReferenceModel) -> Spans:
    """The cells of the grid that reads touch. No other can be callable."""
    reads = model.pile.reads
    contig, origin = reads["contig"], model.genome.starts[reads["contig"]]
    start, end = (reads["start"] - origin) // GRID, (reads["end"] - origin) // GRID + 1
    is_new = np.r_[True, (np.diff(contig) | np.diff(start) | np.diff(end)) != 0][: len(reads)]
    return chosen(Spans(contig.astype(np.int64), start * GRID, end * GRID), is_new).merged()

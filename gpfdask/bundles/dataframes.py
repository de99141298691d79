"""Sets of reads and of variants as Dask dataframes, and back."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.bundles import loci
from gpfdask.bundles.loci import LOCUS, Regions
from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.projection import projected_dataframe
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads import frames as read_frames
from gpfdask.reads.blocks import BLOCKS, pack, unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.frames import ReadFrames
from gpfdask.reads.genome import GRID, Spans
from gpfdask.reads.overlap import overlap
from gpfdask.reads.schema import Reads
from gpfdask.variants import frames as variant_frames
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader

LONGEST_CONTIG = 1 << 31
ROWS = 200_000  # in each partition of a pandas frame
RANK = "partition rank"  # no column of variants has such a name


def reads_to_dask(
    reads: ReadSet, columns: Sequence[str] | None, tags: Iterable[str], regions: Regions | None
) -> dd.DataFrame:
    frames = _frames_of(reads.header, tags)
    names = _chosen(frames.columns, None if columns is None else [*_listed(columns), *frames.tags])
    spans = None if regions is None else loci.parse_regions(regions, frames.contigs)
    chunks, divisions, unplaced_starts = reads.chunks, None, tuple[int, ...]()
    if (info := reads.info) is not None:
        # Realignment may have lengthened a read.
        ranks = loci.ranks_near(spans, info, info.longest_span + GRID)
        chunks, divisions = [chunks[rank] for rank in ranks], loci.divisions(info, ranks)
        unplaced_starts = info.unplaced_starts
    convert = _Unpacker(frames, reads.packing, spans, unplaced_starts)
    return projected_dataframe(chunks, convert, convert(BLOCKS.empty_table(), names), divisions)


def reads_from_dask(frame: dd.DataFrame | pd.DataFrame, like: ReadSet, origin: str) -> ReadSet:
    frame = _as_dask(_without_index(frame))
    read_frames.check_columns(list(frame.columns))
    how = map(shared, (_frames_of(like.header), like.packing, origin))
    chunks = tasks("from_frame", _packed, frame.to_delayed(), *how)
    header = like.header.with_sort_order("unsorted")
    return ReadSet(header, chunks, like.packing, origin, files=like.files, is_from_frame=True)


def variants_to_dask(
    variants: VariantSet, columns: Sequence[str] | None, regions: Regions | None, lists: bool
) -> dd.DataFrame:
    header, info = variants.header, variants.info
    names = _chosen(variant_frames.column_names(header), columns)
    spans = None if regions is None else loci.parse_regions(regions, header.contigs)
    ranks = loci.ranks_near(spans, info, LONGEST_CONTIG)  # a record may be of any length
    ranks = [rank for rank in ranks if rank < len(info.starts)] or ranks  # none is unplaced
    # A gVCF's tables end on the grid, though their partitions may not.
    has_blocks = any(field.key == "END" for field in header.info)
    is_exact = not has_blocks or not ((info.starts & 0xFFFFFFFF) % GRID).any()
    convert = functools.partial(_variants_frame, header, spans, lists)
    meta = convert(schema.empty_table(header), names)
    divisions = loci.divisions(info, ranks) if is_exact else None
    return projected_dataframe([variants.parts[rank] for rank in ranks], convert, meta, divisions)


def variants_from_dask(
    frame: dd.DataFrame | pd.DataFrame, like: VariantSet, drop: bool
) -> VariantSet:
    frame, info = _without_index(frame), like.info
    # Only its values tell the type of a column of objects.
    example = frame if isinstance(frame, pd.DataFrame) else frame._meta
    frame, header = _as_dask(frame), variant_frames.header_of(example, like.header)
    given = {*frame.columns, variant_frames.KEYS}
    lacking = [name for name in variant_frames.column_names(like.header) if name not in given]
    if lacking and not drop:
        raise InputError(
            f"the frame of variants lacks '{lacking[0]}', so that field would be lost. Keep all"
            " columns, or pass drop=True"
        )
    ranks = frame[["chrom", "pos"]].map_partitions(_ranks, info, meta=(RANK, np.int64))
    dealt = frame.assign(**{RANK: ranks}).set_index(
        RANK, divisions=list(range(len(info) + 1)), shuffle_method="tasks"
    )
    parts = tasks("from_frame", variant_frames.to_table, dealt.to_delayed(), shared(header))
    return VariantSet(header, parts, info)


@dataclass(frozen=True)
class _Unpacker:
    frames: ReadFrames
    packing: Packing
    spans: Spans | None
    unplaced_starts: Sequence[int]

    def __call__(self, chunk: pa.Table, columns: Sequence[str]) -> pd.DataFrame:
        reads = self._unpacked(chunk, self.frames.ragged_for(columns))
        places = loci.loci(self.frames.contigs, reads.contig, reads.pos)
        places += (reads.contig < 0) * np.searchsorted(
            self.unplaced_starts[1:], reads.order, "right"
        )
        return loci.indexed(self.frames.to_frame(reads, columns), places)

    def _unpacked(self, chunk: pa.Table, ragged: set[str]) -> Reads:
        if self.spans is None:
            return unpack(chunk, self.packing, ragged)
        bare = unpack(chunk, self.packing, ["cigar"])
        is_inside = overlap(self.spans, bare.contig, bare.pos, read_frames.ends(bare))
        return (
            unpack(chunk, self.packing, ragged).take(is_inside)
            if is_inside.any()
            else Reads.empty()
        )


def _frames_of(header: SamHeader, tags: Iterable[str] = ()) -> ReadFrames:
    groups = tuple(group["ID"] for group in header.read_groups)
    return ReadFrames(header.contigs, groups, read_frames.tag_types(tags))


def _packed(frame: pd.DataFrame, frames: ReadFrames, packing: Packing, origin: str) -> pa.Table:
    # Sorted, since a shuffle that is run again may give its rows in another order.
    return pack(frames.from_frame(frame, origin).sorted(), packing)


def _variants_frame(
    header: VcfHeader, spans: Spans | None, lists: bool, table: pa.Table, columns: Sequence[str]
) -> pd.DataFrame:
    if spans is not None:
        contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
        table = table.filter(overlap(spans, contig, pos, schema.ends(table)))
    places = loci.loci(header.contigs, table["contig"].to_numpy(), table["pos"].to_numpy())
    return loci.indexed(variant_frames.to_frame(table, header, columns, lists), places)


def _ranks(frame: pd.DataFrame, info: PartitionInfo) -> pd.Series:
    """A record with a bad chrom or pos goes anywhere, and is refused there."""
    contig = pd.Index(info.contigs.names).get_indexer(frame.chrom).clip(0)
    pos = pd.to_numeric(frame.pos, errors="coerce").fillna(1).to_numpy(np.int64)
    return pd.Series(info.rank_at(contig, pos - 1), frame.index, name=RANK)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _chosen(known: list[str], columns: Sequence[str] | None) -> list[str]:
    if columns is None:
        return known
    if unknown := set(_listed(columns)).difference(known):
        raise InputError(f"there is no column '{min(unknown)}', but {', '.join(known[:30])}")
    return list(dict.fromkeys(_listed(columns)))


def _as_dask(frame: dd.DataFrame | pd.DataFrame) -> dd.DataFrame:
    if isinstance(frame, dd.DataFrame):
        return frame
    with dask.config.set({"dataframe.convert-string": False}):  # objects may be numbers or lists
        return dd.from_pandas(frame, sort=False, npartitions=len(frame) // ROWS + 1)


def _without_index(frame: dd.DataFrame | pd.DataFrame) -> dd.DataFrame | pd.DataFrame:
    """A column that `set_index` took is put back, and the locus is dropped."""
    if not isinstance(frame, dd.DataFrame | pd.DataFrame):
        raise InputError(f"from_dask takes a dataframe, not {type(frame).__name__}")
    name = frame.index.name
    frame = frame.reset_index(drop=name is None or name in frame.columns)
    return frame.drop(columns=[LOCUS], errors="ignore")

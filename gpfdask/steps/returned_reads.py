"""The reads that a user's step returns: checked, since the kernels after it trust their input."""

from collections import Counter
from collections.abc import MutableMapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.engine.run import Run
from gpfdask.errors import PipelineError
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.checks import checked, require_well_formed
from gpfdask.reads.flags import FIRST, NOT_PRIMARY
from gpfdask.reads.frames import ReadFrames, is_tag
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import NUMBERS, SCHEMA, Reads

DROPPED = "dropped the column "  # begins a key of a step's counts, by which a task tells the client


def is_built_in(process: object) -> bool:
    return type(process).__module__.startswith("gpfdask.")


def returned_reads(process: Any, result: object, header: SamHeader, counts: Counter[Any]) -> Reads:
    """A frame's further columns set the tags of their names, or else are dropped and counted."""
    if is_built_in(process) and isinstance(result, Reads):
        return result
    origin, header = f"'{process.name}'", process.describe(header)
    frames = ReadFrames(header.contigs, tuple(group["ID"] for group in header.read_groups))
    reads = checked(_conformed(origin, result), header.contigs.lengths, origin)
    require_well_formed(reads, len(header.contigs.names), len(header.read_groups), origin)
    frame = result if isinstance(result, pd.DataFrame) else pd.DataFrame()
    further = [name for name in frame.columns if name not in SCHEMA.names]
    counts.update(f"{DROPPED}{name!r}" for name in further if not is_tag(name))
    return frames.tagged(reads, frame, origin)


def note_dropped_columns(name: str, counts: MutableMapping[Any, Any], run: Run) -> None:
    """Turn what `returned_reads` has counted into notes."""
    for key in [key for key in counts if str(key).startswith(DROPPED)]:
        del counts[key]
        run.note(
            f"{name}: {key}, for which reads have no place. To keep it, name it as a tag, such as"
            " XA; to end this note, drop it yourself"
        )


def net_departures(given: Reads, made: Reads, info: PartitionInfo, rank: int) -> int:
    """The primary reads that a step has moved out of a partition, less those moved into it.

    Over all partitions that is the number of reads which no partition has any more.
    """
    before, was_owned = _identities(given), info.owners(given) == rank
    after, is_owned = _identities(made), info.owners(made) == rank
    own = np.isin(after, before[was_owned & (given.flag & NOT_PRIMARY == 0)])
    others = np.isin(after, before[~was_owned & (given.flag & NOT_PRIMARY == 0)])
    is_primary = made.flag & NOT_PRIMARY == 0
    left, came = own & ~others & ~is_owned, others & ~own & is_owned
    return int((left & is_primary).sum() - (came & is_primary).sum())


def _identities(reads: Reads) -> Array:
    """Mates may share their `order`."""
    return reads.order << 1 | (reads.flag & FIRST != 0)


def _conformed(origin: str, result: object) -> Reads:
    """With columns of the usual types and of one length, and without gaps."""
    wanted = f"{origin} must return Reads, or a dataframe with their columns"
    if not isinstance(result, Reads | pd.DataFrame):
        raise PipelineError(f"{wanted}, not {type(result).__name__}")
    try:
        table = result.to_arrow() if isinstance(result, Reads) else pa.table(result[SCHEMA.names])
        if gaps := [name for name in NUMBERS if table[name].null_count]:
            raise PipelineError(f"{wanted}: {gaps[0]} has missing values")
        return Reads.from_arrow(table)
    except (KeyError, pa.ArrowException) as error:
        raise PipelineError(f"{wanted}: {error.args[0]}") from None

"""The value of a SAMBundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpfdask.engine.tasks import Task
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.codecs import Packing


@dataclass(frozen=True)
class ReadSet:
    header: SamHeader
    chunks: Sequence[Task]  # each a table of packed blocks
    packing: Packing
    origin: str  # for messages
    from_aligner: bool = False
    is_grouped: bool = False  # the records of a template are adjacent, in one chunk
    files: tuple[Path, ...] = ()  # which the chunks have yet to be read from
    is_from_frame: bool = False  # the chunks have yet to be computed from a user's dataframe
    info: PartitionInfo | None = None  # if the chunks are its partitions, each of them sorted

    @property
    def is_unread(self) -> bool:
        return bool(self.files) or self.is_from_frame

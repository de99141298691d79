"""The value of a SAMBundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpfdask.engine.tasks import Task
from gpfdask.formats.header import SamHeader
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

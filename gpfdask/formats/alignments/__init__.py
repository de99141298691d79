"""SAM, BAM and CRAM, read and written in bulk by many tasks at once."""

from gpfdask.formats.alignments.chunk import Chunk
from gpfdask.formats.alignments.reading import AlignmentFile
from gpfdask.formats.alignments.writing import Kind, join_parts, kind_of, write_part

__all__ = ["AlignmentFile", "Chunk", "Kind", "join_parts", "kind_of", "write_part"]

"""FASTQ: one pass checks a file and marks where it can be cut; then tasks read chunks of it."""

from gpfdask.formats.fastq.lane import Lane
from gpfdask.formats.fastq.layout import Chunk, Layout, Templates
from gpfdask.formats.fastq.parser import to_text
from gpfdask.formats.fastq.repeats import refuse_repeated_reads
from gpfdask.formats.fastq.survey import Survey, choose_sample

__all__ = [
    "Chunk",
    "Lane",
    "Layout",
    "Survey",
    "Templates",
    "choose_sample",
    "refuse_repeated_reads",
    "to_text",
]

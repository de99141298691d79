"""Reads that a sample has twice, as when a lane was joined to itself or listed in two forms."""

from collections.abc import Iterator, Sequence

from gpfdask.errors import InputError
from gpfdask.formats.fastq.layout import Layout
from gpfdask.formats.fastq.parser import Records

SHORTEST_TELLING = 30  # bases


def refuse_repeated_reads(layouts: Sequence[Layout]) -> None:
    """A survey's sample is chosen by name, so it holds every copy of each of its reads."""
    seen: dict[tuple[str, str], Layout] = {}
    for layout in layouts:
        for name, bases in _telling_reads(layout.surveys[0].sample):
            if earlier := seen.get((name, bases)):
                where = "the file twice" if earlier is layout else f"{earlier.lane.paths[0]} too"
                raise InputError(
                    f"{layout.lane.paths[0]}: read {name} of read group"
                    f" {layout.read_group['ID']} is in {where}; remove the copy"
                )
            seen[name, bases] = layout


def _telling_reads(records: Records) -> Iterator[tuple[str, str]]:
    """Names may be mere numbers, and failed mates may both be all N or G, without being copies."""
    names, reads = records.name.to_strings().to_pylist(), records.seq.to_strings().to_pylist()
    for name, bases in zip(names, reads, strict=True):
        if len(bases) >= SHORTEST_TELLING and set("ACGT") <= set(bases):
            yield name, bases

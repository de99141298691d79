"""Genes that run across the origin of a circular contig, as those of plasmids and viruses do.

csq knows only linear contigs. So it gets these genes in a run of their own, on two turns of the
contig, with the variants that lie after the origin moved to the second turn.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.annotation.genetic_codes import reading_frame
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gene_models import GeneModels
from gpfdask.formats.gff import CDS, EXON
from gpfdask.storage.files import write_whole

POSITION = re.compile(r"(?<=@)\d+|(?<=[|+])\d+(?=[A-Za-z]+>)")  # within BCSQ


class Circle(NamedTuple):
    length: int
    cut: int  # the positions up to this one are moved to the second turn


def unrolled(models: GeneModels, reference: Reference) -> GeneModels:
    """Tell in `crosses` which transcripts cross an origin, and let their CDS run on past it.

    A file gives such a CDS an end beyond the contig's, or parts at both ends. So may a gene of a
    linear contig, and only the reading frame tells them apart.
    """
    own, parts = models
    cds = parts[parts.type == CDS].sort_values("start")
    extents = cds.groupby("transcript").agg(
        start=("start", "min"), end=("end", "max"), pieces=("end", "size")
    )
    length = own.contig[extents.index].map(reference.synonyms.length_of).astype(int)
    is_beyond = (extents.start <= length) & extents.end.between(length + 1, 2 * length)
    is_split = (extents.start == 1) & (extents.end == length) & (extents.pieces > 1)
    own, made = own.assign(crosses=False), []
    suspects = cds[cds.transcript.isin(extents.index[is_beyond | is_split])]
    for number, given in suspects.groupby("transcript"):
        transcript = own.loc[number]
        if is_split[number] and reading_frame(transcript, given, reference).is_whole:
            continue
        turned = _joined_at_origin(given, length[number]) if is_split[number] else given
        if reading_frame(transcript, turned := _in_phase(turned, transcript), reference).is_whole:
            own.loc[number, ["start", "end", "crosses"]] = (
                turned.start.min(),
                turned.end.max(),
                True,
            )
            made += [turned.assign(type=EXON, phase="."), turned]
    others = parts[~parts.transcript.isin(own.index[own.crosses])]
    return GeneModels(own, pd.concat([others, *made], ignore_index=True))


def circles_of(crossing: pd.DataFrame, reference: Reference) -> dict[str, Circle]:
    """Cut each contig in the middle of the stretch that these transcripts leave free."""
    lengths = {name: reference.contigs[name].length for name in crossing.contig}
    return {
        name: Circle(lengths[name], int(own.start.min() + own.end.max() - lengths[name]) // 2)
        for name, own in crossing.groupby(crossing.contig.to_numpy())
    }


def write_two_turns(names: Iterable[str], reference: Reference, path: Path) -> None:
    """Write a FASTA file with each of these contigs twice over, and its index."""
    pieces, index, offset = [], [], 0
    for contig in (reference.contigs[name] for name in names):
        bases = reference.genome.bases[contig.offset :][: contig.length].tobytes() * 2
        title, size = f">{contig.name}\n".encode(), len(bases)
        pieces += [title, bases, b"\n"]
        index.append(f"{contig.name}\t{size}\t{offset + len(title)}\t{size}\t{size + 1}\n")
        offset += len(title) + size + 1
    write_whole(path, *pieces)
    write_whole(Path(f"{path}.fai"), "".join(index).encode())


def moved_on(lines: Iterable[str], circles: Mapping[str, Circle]) -> list[str]:
    """The records as csq is to see them, sorted anew."""
    records = []
    for name, text, rest in (line.split("\t", 2) for line in lines):
        pos, (length, cut) = int(text), circles[name]
        records.append((name, pos + length * (pos <= cut), rest))
    records.sort(key=lambda record: record[:2])
    return [f"{name}\t{pos}\t{rest}" for name, pos, rest in records]


def moved_back(lines: Iterable[str], circles: Mapping[str, Circle]) -> list[str]:
    """The records of csq with their true positions, in the order of their IDs."""

    def restored(cells: list[str]) -> str:
        def true(pos: str) -> str:
            return str((int(pos) - 1) % circles[cells[0]].length + 1)

        cells[1], cells[7] = true(cells[1]), POSITION.sub(lambda found: true(found[0]), cells[7])
        return "\t".join(cells)

    records = (line.split("\t", 8) for line in lines)
    return list(map(restored, sorted(records, key=lambda cells: int(cells[2]))))


def _joined_at_origin(cds: pd.DataFrame, length: int) -> pd.DataFrame:
    """The parts before the widest gap follow the others, and the two at the origin become one."""
    start, end = cds.start.to_numpy(), cds.end.to_numpy()
    early = int(np.argmax(start[1:] - end[:-1])) + 1
    starts = np.r_[start[early:], start[1:early] + length]
    ends = np.r_[end[early:-1], end[:early] + length]
    return cds.iloc[1:].assign(start=starts, end=ends)


def _in_phase(cds: pd.DataFrame, transcript: pd.Series) -> pd.DataFrame:
    """csq needs only the phase of the part that is read first."""
    phases = ["0", *"." * (len(cds) - 1)]
    return cds.assign(phase=phases if transcript.strand == "+" else phases[::-1])

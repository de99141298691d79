"""UMIs that FASTQ holds outside the read names: in the bases, or as RX in the comments."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array, Ragged, gather
from gpfdask.reads.schema import MAX_READ_LENGTH

TEMPLATE, UMI = "T", "M"  # S, B and C are skipped bases, and barcodes of samples and of cells
FEWEST_BASES, MOST_BASES = 3, 48  # in the UMIs of a template
_SEGMENT = r"(\+|\d{1,9})([TMSBC])"
_EXAMPLES = "as in 3M2S+T for both mates, or '+T 8M+T' for the second alone"


class Segment(NamedTuple):
    kind: str
    start: int
    end: int

    def of(self, column: Ragged) -> Ragged:
        """This part of each row, as far as the row goes."""
        start, end = (np.minimum(column.lengths, at) for at in (self.start, self.end))
        return gather(column.values, column.offsets[:-1] + start, end - start)


Structure = tuple[Segment, ...]  # of one read


def read_structures(text: str | Sequence[str]) -> tuple[Structure, ...]:
    """Parse fgbio's notation: one structure for all reads, or one for each mate."""
    text = text if isinstance(text, str) else " ".join(text)
    words = text.upper().replace(",", " ").split()
    if len(words) not in (1, 2):
        raise InputError(f"--umi takes one read structure, or one for each mate, {_EXAMPLES}")
    structures = tuple(map(_structure, words))
    if not any(segment.kind == UMI for own in structures for segment in own):
        raise InputError(f"--umi '{text}' has no UMI (M). Those in the names are found without it")
    return structures


def for_mates(structures: Sequence[Structure], is_paired: bool) -> list[Structure]:
    """One for each read of a template. A single read has the first."""
    return [structures[0], structures[-1]][: 1 + is_paired]


def check_umi_length(mates: Sequence[Structure]) -> None:
    bases = sum(x.end - x.start for own in mates for x in own if x.kind == UMI)
    if not FEWEST_BASES <= bases <= MOST_BASES:
        raise InputError(
            f"--umi: the UMIs (M) of a read and its mate must have {FEWEST_BASES} to {MOST_BASES}"
            f" bases in all, {_EXAMPLES}"
        )


def template_of(structure: Structure) -> Segment:
    return next(segment for segment in structure if segment.kind == TEMPLATE)


def split_off(
    seq: Ragged, qual: Ragged, mates: Sequence[Structure]
) -> tuple[Ragged, Ragged, Ragged]:
    """The bases and qualities of the template, and the UMIs of all its `mates`, for each read.

    The rows are of each mate in turn. A template that is too short for its UMIs gets none.
    """
    seqs, quals, parts = [], [], []
    is_whole = np.ones(seq.size // len(mates), bool)
    for side, structure in enumerate(mates):
        rows = np.arange(side, seq.size, len(mates))
        bases, template = seq.take(rows), template_of(structure)
        seqs.append(template.of(bases))
        quals.append(template.of(qual.take(rows)))
        for segment in (one for one in structure if one.kind == UMI):
            parts.append(segment.of(bases).to_binary())
            is_whole &= bases.lengths >= segment.end
    dash = Ragged.of(["-"]).to_binary()[0]
    umis = Ragged.from_arrow(pc.binary_join_element_wise(*parts, dash))
    templates = np.arange(seq.size) // len(mates)
    in_turn = np.arange(seq.size).reshape(len(mates), -1).T.ravel()
    umi = gather(umis.values, umis.offsets[templates], (umis.lengths * is_whole)[templates])
    return Ragged.concat(seqs).take(in_turn), Ragged.concat(quals).take(in_turn), umi


def in_comments(text: Array, starts: Array) -> Ragged | None:
    """The value of RX in the title of each record, as `samtools fastq -T RX` writes it."""
    if not ((text == ord("Z")).any() and re.search(b"RX:Z:", text.data)):  # that holds the GIL
        return None
    records = Ragged(text[: starts[-1]], starts).to_binary()
    found = pc.extract_regex(records, r"^\s*@[^\n]*?[ \t]RX:Z:(?P<umi>[!-~]*)")
    return Ragged.from_arrow(pc.struct_field(found, "umi"))


def _structure(word: str) -> Structure:
    if not re.fullmatch(f"({_SEGMENT})+", word):
        raise InputError(
            f"--umi: '{word}' is no read structure. Each part is a length and a letter: M for a"
            f" UMI, S to skip, and T for the template, with + for the rest of the read, {_EXAMPLES}"
        )
    segments, end = [], 0
    for length, kind in re.findall(_SEGMENT, word):
        if end >= MAX_READ_LENGTH or not length.strip("0"):
            raise InputError(f"--umi: in '{word}', {length}{kind} gets no bases; + must come last")
        start, end = end, MAX_READ_LENGTH if length == "+" else end + int(length)
        segments.append(Segment(kind, start, end))
    if [segment.kind for segment in segments].count(TEMPLATE) != 1:
        raise InputError(f"--umi: '{word}' must have one template (T), {_EXAMPLES}")
    return tuple(segments)

"""Reads as the pandas frame that users see, and back, without loss.

Contigs and read groups have their names, and CIGARs, bases, qualities and tags are SAM's text.
Positions count from 0.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.reads import cigar, pandas_columns, tag_text
from gpfdask.reads.checks import checked
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, offsets_of
from gpfdask.reads.schema import NO_QUALITY, NUMBERS, RAGGED, SCHEMA, Reads
from gpfdask.reads.tags import text_values

COLUMNS = (*SCHEMA.names[:4], "end", *SCHEMA.names[4:])  # `end` follows from `pos` and `cigar`
TEXT = pa.large_string()
PHRED_ZERO, MOST_PRINTABLE = ord("!"), ord("~") - ord("!")
PATTERNS = {
    "name": (r"^[^\x00-\x1f]+$", "is missing, or holds a control character"),
    "cigar": (r"^((\d{1,8}|1\d{8})[MIDNSHP=X])*$", "is not one such as 100M"),
    "seq": (r"^[A-Z=.]*$", "is not made of upper-case letters"),
}
# Those of SAM's specification, and bwa's XS.
INTEGER_TAGS = "AM AS CM CP FI H0 H1 H2 HI IH MN MQ NH NM OP PQ SM TC UQ XS".split()  # noqa: SIM905


def tag_types(tags: str | Iterable[str]) -> dict[str, str]:
    """The type of each tag that is asked for, as in "NM" or "XC:f"."""
    types = {}
    for tag in [tags] if isinstance(tags, str) else tags:
        name, _, kind = tag.partition(":")
        types[name] = kind or ("i" if name in INTEGER_TAGS else "Z")
        if not tag_text.NAME.fullmatch(name) or types[name] not in tag_text.TYPES:
            raise InputError(f"'{tag}' is no tag: give two letters, and perhaps :i, :f or :Z")
        if name == "RG":
            raise InputError("the tag RG is the column read_group")
    return types


def is_tag(column: object) -> bool:
    """Whether a column of this name sets a tag. RG follows `read_group` instead."""
    return isinstance(column, str) and bool(tag_text.NAME.fullmatch(column)) and column != "RG"


def check_columns(columns: Sequence[object]) -> None:
    """Refuse a frame from which reads cannot be made, or of which a column would be lost."""
    if lacking := [name for name in SCHEMA.names if name not in columns]:
        raise InputError(
            f"the frame of reads lacks {', '.join(lacking)}. Start from to_dask() with all its"
            " columns: those that only pass through cost little"
        )
    for name in columns:
        if name not in COLUMNS and not is_tag(name):
            raise InputError(
                f"reads have no place for the column {name!r}: drop it, or keep it under the name"
                " of a tag, such as XA"
            )
        if list(columns).count(name) > 1:
            raise InputError(f"the frame of reads has two columns named '{name}'")


def ends(reads: Reads) -> Array:
    """Where each alignment ends. An unmapped read covers one base, as for samtools."""
    lengths = cigar.reference_lengths(reads.cigar) * (reads.flag & UNMAPPED == 0)
    return reads.pos.astype(np.int64) + np.maximum(lengths, 1)


@dataclass(frozen=True)
class ReadFrames:
    """Converts the reads of one header."""

    contigs: Contigs
    read_groups: tuple[str, ...]  # their IDs
    tags: Mapping[str, str] = field(default_factory=dict)  # those with a column, and their types

    @property
    def columns(self) -> list[str]:
        return [*COLUMNS, *self.tags]

    def ragged_for(self, columns: Collection[str]) -> set[str]:
        """The ragged columns of `Reads` that these columns of the frame are made from."""
        sources = {"end": "cigar"} | dict.fromkeys(self.tags, "tags")
        return {sources.get(name, name) for name in columns}.intersection(RAGGED)

    def to_frame(self, reads: Reads, columns: Iterable[str]) -> pd.DataFrame:
        made = {name: _to_pandas(self._column(reads, name)) for name in columns}
        return pd.DataFrame(made, pd.RangeIndex(reads.size), copy=False)

    def from_frame(self, frame: pd.DataFrame, origin: str) -> Reads:
        """Parse and check the reads of a frame."""
        check_columns(list(frame.columns))
        with _blaming(origin):
            reads = self._parsed(frame)
        return checked(self.tagged(reads, frame, origin), self.contigs.lengths, origin)

    def tagged(self, reads: Reads, frame: pd.DataFrame, origin: str) -> Reads:
        """Set the tags that have a column in the reads' frame, and RG from their `read_group`."""
        tags = reads.tags
        with _blaming(origin):
            for name in filter(is_tag, frame.columns):
                try:
                    tags = tag_text.with_column(tags, name, _from_pandas(frame, name))
                except pa.ArrowException:
                    raise InputError(f"the tag {name} should hold numbers or text") from None
        return reads._replace(tags=self._in_groups(tags, self._column(reads, "read_group")))

    @property
    def _names(self) -> dict[str, Sequence[str]]:
        """Of the columns that `Reads` holds as places in the header."""
        contigs = self.contigs.names
        return {"contig": contigs, "mate_contig": contigs, "read_group": self.read_groups}

    def _column(self, reads: Reads, name: str) -> pa.Array | Array:
        if name in self.tags:
            return tag_text.to_column(reads.tags, name, self.tags[name])
        if name == "end":
            return ends(reads)
        values = getattr(reads, name)
        if name in self._names:
            return pa.array(self._names[name], TEXT).take(pa.array(values, mask=values < 0))
        if name in NUMBERS:
            return values.astype(np.int64)
        if name == "tags":
            return tag_text.to_text(values)
        if name == "qual":
            return _spelled_qualities(values)
        texts = (cigar.to_text(values) if name == "cigar" else values).to_strings()
        return texts if values.lengths.all() else pc.if_else(values.lengths > 0, texts, None)

    def _parsed(self, frame: pd.DataFrame) -> Reads:
        columns: dict[str, Any] = {name: self._numbers(frame, name) for name in NUMBERS}
        columns |= {name: Ragged.from_arrow(_matching(frame, name)) for name in PATTERNS}
        columns["cigar"] = cigar.from_text(columns["cigar"])
        columns["qual"] = _parsed_qualities(_from_pandas(frame, "qual", TEXT), columns["seq"])
        return Reads(**columns, tags=tag_text.from_text(_from_pandas(frame, "tags", TEXT)))

    def _numbers(self, frame: pd.DataFrame, name: str) -> Array:
        if name in self._names:
            texts = _from_pandas(frame, name, TEXT)
            values = pc.index_in(texts, pa.array(self._names[name], TEXT))
            for unknown in texts.filter(values.is_null()).drop_null()[:1].to_pylist():
                raise InputError(f"a read has the {name} '{unknown}', which the header lacks")
            values = values.fill_null(-1)
        elif (values := _from_pandas(frame, name, SCHEMA.field(name).type)).null_count:
            raise InputError(f"the column '{name}' has missing values")
        return values.to_numpy().astype(NUMBERS[name])

    def _in_groups(self, tags: Ragged, groups: pa.Array) -> Ragged:
        """Make RG agree with the column. One that the header lacks shows only in the tag."""
        tagged = text_values(tags, "RG").to_strings()
        is_unlisted = pc.invert(pc.is_in(tagged, pa.array(["", *self.read_groups], TEXT)))
        groups = pc.coalesce(groups, pc.if_else(is_unlisted, tagged, None))
        if pc.all(pc.equal(groups.fill_null(""), tagged), min_count=0).as_py():
            return tags
        return tag_text.with_column(tags, "RG", groups)


@contextmanager
def _blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _to_pandas(values: pa.Array | Array) -> Any:
    return values if isinstance(values, np.ndarray) else pandas_columns.to_pandas(values)


def _from_pandas(frame: pd.DataFrame, name: str, kind: pa.DataType | None = None) -> pa.Array:
    try:
        values = pandas_columns.to_arrow(frame[name])
        return values if kind is None else values.cast(kind)
    except pa.ArrowException as error:
        raise InputError(f"the column '{name}' cannot be read: {error}") from None


def _matching(frame: pd.DataFrame, name: str) -> pa.Array:
    texts, (pattern, fault) = _from_pandas(frame, name, TEXT).fill_null(""), PATTERNS[name]
    for text in texts.filter(pc.invert(pc.match_substring_regex(texts, pattern)))[:1].to_pylist():
        raise InputError(f"a read's {name}, {text[:40]!r}, {fault}")
    return texts


def _spelled_qualities(qualities: Ragged) -> pa.Array:
    """Null without qualities. One too high for SAM becomes a character beyond ASCII."""
    values, offsets = qualities
    odd = np.unique(offsets.searchsorted(np.flatnonzero(values > MOST_PRINTABLE), "right") - 1)
    texts = Ragged(np.minimum(values, MOST_PRINTABLE) + PHRED_ZERO, offsets)
    if len(odd):
        rows = (values[offsets[row] : offsets[row + 1]].tolist() for row in odd)
        spelled = [
            "".join(chr(q + PHRED_ZERO) for q in own) * (min(own) < NO_QUALITY) for own in rows
        ]
        texts = texts.replace(odd, Ragged.of(spelled))
    strings = texts.to_strings()
    return strings if texts.lengths.all() else pc.if_else(texts.lengths > 0, strings, None)


def _parsed_qualities(texts: pa.Array, bases: Ragged) -> Ragged:
    qualities = Ragged.from_arrow(texts)
    if (qualities.values < PHRED_ZERO).any():
        raise InputError("a read's qual is not text of Phred values plus 33")
    qualities = Ragged(qualities.values - PHRED_ZERO, qualities.offsets)
    if len(odd := np.flatnonzero(~np.asarray(pc.string_is_ascii(texts).fill_null(True)))):
        rows = [[ord(letter) - PHRED_ZERO for letter in own] for own in texts.take(odd).to_pylist()]
        if max(map(max, rows)) > NO_QUALITY:
            raise InputError("a read's qual is not text of Phred values plus 33")
        qualities = qualities.replace(odd, Ragged.of(list(map(bytes, rows))))
    if len(lacking := np.flatnonzero(np.asarray(texts.is_null()))):
        offsets = offsets_of(bases.lengths[lacking])
        filled = Ragged(np.full(offsets[-1], NO_QUALITY, np.uint8), offsets)
        qualities = qualities.replace(lacking, filled)
    return qualities

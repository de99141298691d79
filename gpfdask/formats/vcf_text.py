"""VCF text as lines and columns, read in chunks."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats import bgzf, text
from gpfdask.reads.ragged import Array, Ragged

CHUNK_BYTES = 1 << 25
SLICE_BYTES = 1 << 21  # parsing takes ten times its text, so a chunk is parsed in slices
ALT = 4  # the column
CONTIG_LINE = re.compile(r"##contig=<(?=(?:.*,)?ID=([^,>]+))(?:.*,)?length=([0-9]{1,12})")
QUOTED = "a spreadsheet has put quotes around cells, and may have changed values; use the original"


@dataclass(frozen=True)
class VcfChunk:
    path: Path
    start: int
    end: int
    first_line: int

    def read(self, file: text.TextFile) -> "VcfLines":
        return self._lines(file.read(self.start, self.end), self.first_line)

    def slices(self, file: text.TextFile) -> Iterator["VcfLines"]:
        """The same lines, a few megabytes at a time. There is at least one slice."""
        held, first_line = bytearray(), self.first_line
        for piece in file.pieces(self.start, self.end):
            held += piece
            if len(held) >= SLICE_BYTES and b"\n" in piece:
                cut = held.rfind(b"\n") + 1
                whole, held = held[:cut], held[cut:]
                yield self._lines(np.frombuffer(whole, np.uint8), first_line)
                first_line += whole.count(b"\n")
        yield self._lines(np.frombuffer(held, np.uint8), first_line)

    def _lines(self, block: Array, first_line: int) -> "VcfLines":
        if block.max(initial=0) > 127:  # UTF-8 stays; descriptions also come in other encodings
            block = np.frombuffer(bytearray(str(block.data, errors="replace"), "utf-8"), np.uint8)
        offsets = np.r_[0, np.flatnonzero(block[:-1] == ord("\n")) + 1, len(block)]
        lines = pc.ascii_trim_whitespace(Ragged(block, offsets).to_strings())
        is_record = pc.and_(pc.not_equal(lines, ""), pc.invert(pc.starts_with(lines, "#")))
        numbers = first_line + np.flatnonzero(is_record.to_numpy(zero_copy_only=False))
        return VcfLines(self.path, lines.filter(is_record), numbers)


@dataclass(frozen=True)
class VcfLines:
    path: Path
    lines: pa.Array
    numbers: Array

    def columns(self, count: int) -> list[pa.Array]:
        """The first `count` columns, of which the second, POS, is given as numbers."""
        fields = pc.split_pattern(self.lines, "\t", max_splits=count)
        enough = pc.greater_equal(pc.list_value_length(fields), count)
        self.require(enough, f"a record should have {count} columns or more, separated by tabs")
        columns = [pc.list_element(fields, place) for place in range(count)]
        self.require(pc.match_substring_regex(columns[1], r"^\d{1,12}$"), "POS is not a position")
        if count > ALT:
            self.require(pc.invert(pc.starts_with(columns[ALT], '"')), QUOTED)
        columns[1] = columns[1].cast(pa.int64())
        return columns

    def require(self, holds: pa.Array | Array, cause: str) -> None:
        for row in np.flatnonzero(~np.asarray(holds))[:1]:
            shown = " ".join(self.lines[row].as_py()[:200].split()[:5])
            raise InputError(f"{self.path}, line {self.numbers[row]:,} ({shown}): {cause}")


@dataclass
class VcfSurvey:
    """A file's header, and where its lines can be cut."""

    path: Path
    header: list[str] = field(default_factory=list)
    _cuts: list[tuple[int, int]] = field(default_factory=list)  # offset, line number
    _lines: int = 0

    lines_per_record = 1

    @property
    def chunks(self) -> list[VcfChunk]:
        pairs = itertools.pairwise(self._cuts)
        return [VcfChunk(self.path, start, end, line) for (start, line), (end, _) in pairs]

    @property
    def contig_lengths(self) -> dict[str, int]:
        matches = filter(None, map(CONTIG_LINE.match, self.header))
        return {match[1]: int(match[2]) for match in matches}

    @property
    def place(self) -> str:
        return f"line {self._lines:,}"

    def consume(self, block: Array, offset: int, is_last: bool) -> int:
        whole = block.tobytes()
        whole = whole if is_last else whole[: whole.rfind(b"\n") + 1]
        if not self._has_columns():
            self._read_header(whole, is_last)
        if not self._cuts or offset - self._cuts[-1][0] >= CHUNK_BYTES:
            self._cuts.append((offset, self._lines + 1))
        self._lines += whole.count(b"\n")
        if is_last:
            self._cuts.append((offset + len(whole), self._lines + 1))
            if bgzf.is_bgzf(self.path):
                bgzf.check_complete(self.path)
        return len(whole)

    def resumed(self, record: Array, offset: int, lines: int) -> "VcfSurvey":
        return VcfSurvey(self.path, ["#CHROM"] if lines else [], _lines=lines)

    def __add__(self, later: "VcfSurvey") -> "VcfSurvey":
        return VcfSurvey(self.path, self.header, self._cuts[:-1] + later._cuts, later._lines)

    def _has_columns(self) -> bool:
        return bool(self.header) and self.header[-1].startswith("#CHROM")

    def _read_header(self, whole: bytes, is_last: bool) -> None:
        for line in filter(None, map(bytes.strip, whole.splitlines())):
            if line.startswith(b'"#'):
                raise InputError(f"{self.path}: {QUOTED}")
            if not line.startswith(b"#"):
                break
            self.header.append(line.decode(errors="replace"))
            if self._has_columns():
                return
        else:
            if not is_last:
                return
        raise InputError(f"{self.path}: not a VCF file: no line '#CHROM' comes before its records")

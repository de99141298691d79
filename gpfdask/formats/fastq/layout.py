"""What the surveys of a lane's files say about it, and the chunks that it is read in."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.fastq.lane import Lane
from gpfdask.formats.fastq.parser import Records, parse
from gpfdask.formats.fastq.survey import MARK_EVERY, Survey
from gpfdask.formats.text import TextFile
from gpfdask.reads.ragged import Array, Ragged, gather

MATE_SUFFIXES = re.compile(r"(.+)([._:])1 \1\2[23]")  # as SRA's tools number mates


class Templates(NamedTuple):
    """Reads with Phred qualities. If they are paired, rows 2i and 2i + 1 are mates."""

    name: Ragged
    seq: Ragged
    qual: Ragged
    is_paired: bool


@dataclass(frozen=True)
class Dialect:
    """How a lane's records become templates."""

    paths: tuple[Path, ...]
    is_paired: bool
    suffix_length: int
    quality_encoding: str

    def templates(self, files: Sequence[Records], before: int = 0) -> Templates:
        records = files[0]
        if len(files) == 2:
            in_turn = np.arange(2 * records.name.size).reshape(2, -1).T.ravel()
            records = Records.concat(files).take(in_turn)
        names = records.name
        if self.suffix_length:
            kept = np.maximum(names.lengths - self.suffix_length, 1)
            names = gather(names.values, names.offsets[:-1], kept)
        if self.is_paired:
            self._check_mates(names, records.name, before)
        qual = Ragged(_phred(records.qual.values, self.quality_encoding), records.qual.offsets)
        return Templates(names, records.seq, qual, self.is_paired)

    def _check_mates(self, names: Ragged, as_written: Ragged, before: int) -> None:
        first, second = (names.take(np.arange(side, names.size, 2)).to_binary() for side in (0, 1))
        if (pair := pc.index(pc.equal(first, second), False).as_py()) >= 0:
            one, other = as_written.slice(2 * pair, 2 * pair + 2).to_strings().to_pylist()
            record = before + pair * (2 // len(self.paths)) + 1
            raise InputError(
                f"{' and '.join(map(str, self.paths))}, record {record:,}: the mates are out of"
                f" step: '{one}' meets '{other}'"
            )


@dataclass(frozen=True)
class Chunk:
    dialect: Dialect
    ranges: tuple[tuple[int, int], ...]  # of bytes, in each file
    before: int  # records, in each file

    def read(self, files: Sequence[TextFile]) -> Templates:
        records = [
            parse(file.read(*span), True, path, self.before)[0]
            for file, span, path in zip(files, self.ranges, self.dialect.paths, strict=True)
        ]
        return self.dialect.templates(records, self.before)


class Layout:
    """Raises InputError for files that do not belong together, or whose qualities are in doubt."""

    def __init__(self, lane: Lane, surveys: Sequence[Survey]) -> None:
        self.lane, self.surveys = lane, surveys
        self.notes: list[str] = []
        self._check_counts()
        self._check_endings()
        names = [survey.sample.name.slice(0, 1).to_strings()[0].as_py() for survey in surveys]
        self.read_group = lane.read_group(names[0])
        suffix_length = 2 if MATE_SUFFIXES.fullmatch(" ".join(names)) else 0
        self.dialect = Dialect(lane.paths, self._is_paired(), suffix_length, self._encoding())

    @property
    def reads(self) -> int:
        return sum(survey.records for survey in self.surveys)

    @property
    def bases(self) -> int:
        return sum(survey.bases for survey in self.surveys)

    def chunks(self, bases: int) -> list[Chunk]:
        """Cut the lane into chunks of about so many bases at most."""
        marks = len(self.surveys[0].marks) - 1
        count = min(max(-(-self.bases // bases), 1), marks)
        cuts = [marks * number // count for number in range(count + 1)]
        return [self._chunk(first, last) for first, last in itertools.pairwise(cuts)]

    def suspect_chunks(self) -> list[Chunk]:
        """The first place, if any, where the files' names differ. Reading it names the reads."""
        differs = np.not_equal(self.surveys[0].name_sums, self.surveys[-1].name_sums)
        return [self._chunk(mark, mark + 1) for mark in np.flatnonzero(differs)[:1].tolist()]

    def sample(self) -> Templates:
        """Some thousands of templates, which do not depend on the order of the files."""
        return self.dialect.templates([survey.sample for survey in self.surveys])

    def _chunk(self, first: int, last: int) -> Chunk:
        ranges = tuple((survey.marks[first], survey.marks[last]) for survey in self.surveys)
        return Chunk(self.dialect, ranges, first * MARK_EVERY)

    def _check_counts(self) -> None:
        for survey in self.surveys:
            if not survey.records:
                raise InputError(f"{survey.path}: the file holds no reads")
        fewer, *others = sorted(self.surveys, key=lambda survey: survey.records)
        for more in others:
            if more.records != fewer.records:
                raise InputError(
                    f"{fewer.path} ends after {fewer.records:,} reads, but {more.path} has"
                    f" {more.records:,}: one is cut short, or they are not mates"
                )

    def _check_endings(self) -> None:
        """BGZF that is cut between blocks is still valid gzip, and some programs write it so."""
        for path in filter(bgzf.is_bgzf, self.lane.paths):
            try:
                bgzf.check_complete(path)
            except InputError:
                self.notes.append(f"{path.name} lacks BGZF's end-of-file mark: is it complete?")

    def _is_paired(self) -> bool:
        first = self.surveys[0]
        is_interleaved = len(self.surveys) == 1 and 2 * first.repeated_names == first.records
        if first.repeated_names and not is_interleaved:
            raise InputError(
                f"{first.path}, record {first.first_repeat + 1:,}: the read is named as the one"
                " before it. A file holds single reads, or whole pairs in turn, but not a mix"
            )
        return is_interleaved or len(self.surveys) == 2

    def _encoding(self) -> str:
        lowest = min(survey.lowest_quality for survey in self.surveys)
        highest = max(survey.highest_quality for survey in self.surveys)
        given, path = self.lane.quality_encoding, self.lane.paths[0]
        seen = f"its qualities run from {chr(lowest)!r} to {chr(highest)!r}"
        if given and lowest < ord({"phred33": "!", "phred64": "@", "solexa": ";"}[given]):
            raise InputError(f"{path} is not {given}: {seen}")
        if lowest == highest:
            self.notes.append(f"{path.name}: all base qualities are equal, so are placeholders")
        elif not given and ord(";") <= lowest < highest:
            if ord("K") < highest <= ord("j"):  # as Phred+33, none under 26 and some over 42
                likely = "phred64" if lowest >= ord("@") else "solexa"
                raise InputError(
                    f"{path}: {seen}, as in the old {likely} encoding. To have them converted,"
                    f" give --quality-encoding {likely} (or phred33, to keep them as they are)"
                )
            self.notes.append(f"{path.name}: {seen}; they were taken as Phred+33")
        return given or "phred33"


def _phred(letters: Array, encoding: str) -> Array:
    if encoding == "solexa":
        odds = 10 ** ((np.arange(256) - 64) / 10)
        return np.round(10 * np.log10(1 + odds)).astype(np.uint8)[letters]
    return letters - np.uint8(33 if encoding == "phred33" else 64)

"""What the surveys of a lane's files say about it, and the chunks that it is read in."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.fastq import umis
from gpfdask.formats.fastq.lane import Lane
from gpfdask.formats.fastq.parser import Records, parse
from gpfdask.formats.fastq.survey import MARK_EVERY, Survey
from gpfdask.formats.text import TextFile
from gpfdask.reads.ragged import Array, Ragged, gather

MATE_SUFFIXES = re.compile(r"(.+)([._:])1 \1\2[23]")  # as SRA's tools number mates
SRA_LITE = set(b"?$")  # 30 throughout a read that passed the filter, and 3 throughout the others


class Templates(NamedTuple):
    """Reads with Phred qualities. If they are paired, rows 2i and 2i + 1 are mates."""

    name: Ragged
    seq: Ragged
    qual: Ragged
    is_paired: bool
    umi: Ragged | None = None  # from the bases or the comments

    def take(self, rows: Array, is_paired: bool) -> "Templates":
        name, seq, qual = (column.take(rows) for column in (self.name, self.seq, self.qual))
        return Templates(name, seq, qual, is_paired, self.umi and self.umi.take(rows))

    def without_umis(self, structures: Sequence[umis.Structure]) -> "Templates":
        """With the UMIs moved out of the bases."""
        if not structures:
            return self
        mates = umis.for_mates(structures, self.is_paired)
        seq, qual, umi = umis.split_off(self.seq, self.qual, mates)
        return self._replace(seq=seq, qual=qual, umi=umi)

    def pairs_and_singles(self) -> tuple["Templates", "Templates"]:
        """Two reads in turn that have one name are mates, as for `bwa mem -p`."""
        names = self.name.to_binary()
        is_tied = np.r_[False, np.array(pc.equal(names[1:], names[:-1]), bool), False]
        run_lengths = np.diff(np.flatnonzero(~is_tied))
        has_mate = np.repeat(run_lengths == 2, run_lengths)
        pairs, singles = np.flatnonzero(has_mate), np.flatnonzero(~has_mate)
        return self.take(pairs, True), self.take(singles, False)


class Pairing(NamedTuple):
    is_paired: bool
    is_mixed: bool = False  # pairs among single reads
    suffix_length: int = 0  # of the names, in which mates differ


@dataclass(frozen=True)
class Dialect:
    """How a lane's records become templates."""

    paths: tuple[Path, ...]
    is_paired: bool
    is_mixed: bool
    suffix_length: int
    quality_encoding: str
    structures: tuple[umis.Structure, ...] = ()

    def templates(self, files: Sequence[Records], before: int = 0) -> Templates:
        records = Records.in_turn(*files) if len(files) == 2 else files[0]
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
        texts = [file.read(*span) for file, span in zip(files, self.ranges, strict=True)]
        pairs = zip(texts, self.dialect.paths, strict=True)
        records, starts = zip(
            *(parse(x, True, path, self.before) for x, path in pairs), strict=True
        )
        templates = self.dialect.templates(records, self.before)
        umi = umis.in_comments(texts[0], starts[0])  # the first file speaks for both
        return templates._replace(
            umi=umi and umi.take(np.arange(templates.name.size) // len(files))
        )

    def batches(self, files: Sequence[TextFile]) -> list[Templates]:
        """Each is all pairs, or all single reads."""
        templates = self.read(files)
        kinds = templates.pairs_and_singles() if self.dialect.is_mixed else [templates]
        return [kind.without_umis(self.dialect.structures) for kind in kinds if kind.name.size]


class Layout:
    """Raises InputError for files that do not belong together, or whose qualities are in doubt."""

    def __init__(self, lane: Lane, surveys: Sequence[Survey], may_be_empty: bool = False) -> None:
        self.lane, self.surveys = lane, surveys
        self.notes: list[str] = []
        if may_be_empty and not self.reads:
            self.notes.append(f"{lane.paths[0].name}, of {lane.sample}, holds no reads")
            self.read_group = lane.read_group("")
            self.dialect = Dialect(lane.paths, *Pairing(is_paired=True), "phred33")
            return
        self._check_counts()
        self._check_endings()
        names = [survey.sample.name.slice(0, 1).to_strings()[0].as_py() for survey in surveys]
        self.read_group = lane.read_group(names[0])
        pairing = self._two_files(names) if len(surveys) == 2 else self._one_file()
        self.dialect = Dialect(lane.paths, *pairing, self._encoding(), lane.structures)
        self._check_structures()

    @property
    def reads(self) -> int:
        return sum(survey.records for survey in self.surveys)

    @property
    def bases(self) -> int:
        return sum(survey.bases for survey in self.surveys)

    def chunks(self, bases: int) -> list[Chunk]:
        """Cut the lane into chunks of about so many bases at most."""
        marks = len(self.surveys[0].marks) - 1
        count = max(min(-(-self.bases // bases), marks), 1)
        cuts = [marks * number // count for number in range(count + 1)]
        return [self._chunk(first, last) for first, last in itertools.pairwise(cuts)]

    def suspect_chunks(self) -> list[Chunk]:
        """The first place, if any, where the files' names differ. Reading it names the reads."""
        differs = np.not_equal(self.surveys[0].name_sums, self.surveys[-1].name_sums)
        return [self._chunk(mark, mark + 1) for mark in np.flatnonzero(differs)[:1].tolist()]

    def sample(self) -> Templates:
        """Some thousands of templates, which do not depend on the order of the files."""
        templates = self.dialect.templates([survey.sample for survey in self.surveys])
        templates = templates.pairs_and_singles()[0] if self.dialect.is_mixed else templates
        return templates.without_umis(self.dialect.structures)

    def forget_sample(self) -> None:
        blank = Survey(self.lane.paths[0]).sample
        self.surveys = [replace(survey, sample=blank) for survey in self.surveys]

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

    def _check_structures(self) -> None:
        if not (structures := self.lane.structures):
            return
        if not self.dialect.is_paired and len(structures) > 1:
            raise InputError(
                f"--umi has a structure for each mate, but {self.lane.paths[0]} holds single reads"
            )
        umis.check_umi_length(umis.for_mates(structures, self.dialect.is_paired))
        for survey, structure in zip(self.surveys, itertools.cycle(structures)):
            if (longest := survey.sample.seq.lengths.max()) <= umis.template_of(structure).start:
                raise InputError(
                    f"--umi leaves nothing of the reads of {survey.path}, of up to {longest} bases"
                )

    def _two_files(self, names: Sequence[str]) -> Pairing:
        if (first := self.surveys[0]).repeated_names:
            raise InputError(
                f"{first.path}, record {first.first_repeat + 1:,}: the read is named as the one"
                " before it. If the file is interleaved, give it alone"
            )
        return Pairing(True, suffix_length=2 if MATE_SUFFIXES.fullmatch(" ".join(names)) else 0)

    def _one_file(self) -> Pairing:
        (survey,) = self.surveys
        if 2 * survey.numbered_mates == survey.records > 2:  # SRA's first two reads look so too
            return Pairing(True, suffix_length=2)
        if not (singles := survey.records - 2 * survey.repeated_names):
            return Pairing(True)
        names = survey.sample.name.to_binary()
        if survey.repeated_names or len(names.unique()) < len(names):
            self.notes.append(
                f"{survey.path.name} holds mates, but {singles:,} of its {survey.records:,} reads"
                " have none beside them, and are aligned alone"
            )
        return Pairing(False, is_mixed=survey.repeated_names > 0)

    def _encoding(self) -> str:
        lowest = min(survey.lowest_quality for survey in self.surveys)
        highest = max(survey.highest_quality for survey in self.surveys)
        given, path = self.lane.quality_encoding, self.lane.paths[0]
        seen = f"its qualities run from {chr(lowest)!r} to {chr(highest)!r}"
        if given and lowest < ord({"phred33": "!", "phred64": "@", "solexa": ";"}[given]):
            raise InputError(f"{path} is not {given}: {seen}")
        if lowest == highest or set(np.unique(self.surveys[0].sample.qual.values)) == SRA_LITE:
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

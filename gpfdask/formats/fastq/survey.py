"""The pass over a FASTQ file that checks all of it before any read is aligned."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats.fastq.parser import Records, parse
from gpfdask.reads.ragged import Array, Ragged, gather, hash_rows

MARK_EVERY = 500  # records; even, so that interleaved mates stay together
SAMPLE_SIZE = 4000
NO_LIMIT = 2**63 - 1


@dataclass
class Survey:
    path: Path
    records: int = 0
    bases: int = 0
    lowest_quality: int = 255
    highest_quality: int = 0
    marks: list[int] = field(default_factory=list)  # offsets of every 500th record, and the end
    name_sums: list[int] = field(default_factory=list)  # of the names between two marks
    repeated_names: int = 0  # records that are named as the one before
    first_repeat: int = 0
    numbered_mates: int = 0  # pairs of records in turn, whose names differ only as .1 and .2 do
    # The reads whose names hash lowest: the same in both mates' files, and in any order of them.
    sample: Records = field(default_factory=lambda: Records(*[Ragged.of([])] * 3))
    _skipped: int = 0  # the records before a survey that began in the middle
    _last_name: int = -1
    _last_stem: int = -1
    _last_start: int = 0
    _limit: int = NO_LIMIT
    _candidates: list[Records] = field(default_factory=list)  # that may yet join the sample

    lines_per_record = 4  # as a rule

    @property
    def place(self) -> str:
        return f"record {self.records:,}"

    def consume(self, block: Array, offset: int, is_last: bool) -> int:
        records, starts = parse(block, is_last, self.path, self.records)
        numbers = self.records + np.arange(records.name.size)
        if len(numbers):
            stems = _hash_stems(records.name)
            is_repeat = self._add_repeats(hash_rows(records.name), stems, numbers)
            self._add_marks(offset + starts[:-1], is_repeat, numbers)
            self._add_name_sums(stems, numbers)
            if len(rows := np.flatnonzero(stems <= self._limit)):
                self._candidates.append(records.take(rows))
        if is_last or sum(one.name.size for one in self._candidates) > SAMPLE_SIZE:
            self._choose_sample()
        self.marks += [offset + len(block)] if is_last else []
        self.records += len(numbers)
        self.bases += len(records.seq.values)
        self.lowest_quality = int(records.qual.values.min(initial=self.lowest_quality))
        self.highest_quality = int(records.qual.values.max(initial=self.highest_quality))
        return int(starts[-1])

    def resumed(self, record: Array, offset: int, lines: int) -> "Survey":
        before, records = Survey(self.path), lines // self.lines_per_record
        before.consume(record, offset, is_last=True)
        return Survey(
            self.path,
            records,
            name_sums=[0] if records % MARK_EVERY else [],
            _skipped=records,
            _last_name=before._last_name,
            _last_stem=before._last_stem,
            _last_start=before._last_start,
        )

    def __add__(self, later: "Survey") -> "Survey":
        if later._skipped != self.records:
            raise InputError(f"{self.path}: not every record has four lines")
        name_sums = self.name_sums + later.name_sums
        if self.records % MARK_EVERY:  # both have a part of one sum
            name_sums[len(self.name_sums) - 1] += name_sums.pop(len(self.name_sums))
        both = Records.concat([self.sample, later.sample])
        return Survey(
            self.path,
            later.records,
            self.bases + later.bases,
            min(self.lowest_quality, later.lowest_quality),
            max(self.highest_quality, later.highest_quality),
            self.marks[:-1] + later.marks,
            name_sums,
            self.repeated_names + later.repeated_names,
            self.first_repeat if self.repeated_names else later.first_repeat,
            self.numbered_mates + later.numbered_mates,
            both.take(choose_sample(both.name)[0]),
            self._skipped,
        )

    def _add_repeats(self, names: Array, stems: Array, numbers: Array) -> Array:
        """Return a mask of the records that are named as the one before."""
        is_repeat = names == np.r_[self._last_name, names[:-1]]
        is_alike = stems == np.r_[self._last_stem, stems[:-1]]
        if is_repeat.any() and not self.repeated_names:
            self.first_repeat = int(numbers[is_repeat][0])
        self.repeated_names += int(is_repeat.sum())
        self.numbered_mates += int((is_alike & ~is_repeat & (numbers % 2 == 1)).sum())
        self._last_name, self._last_stem = int(names[-1]), int(stems[-1])
        return is_repeat

    def _add_marks(self, starts: Array, is_repeat: Array, numbers: Array) -> None:
        """Among single reads, a mark may fall between mates. It moves before the first."""
        template_starts = np.where(is_repeat, np.r_[self._last_start, starts[:-1]], starts)
        self.marks += template_starts[numbers % MARK_EVERY == 0].tolist()
        self._last_start = int(starts[-1])

    def _add_name_sums(self, stems: Array, numbers: Array) -> None:
        weighted = (stems >> 24) * (1 + numbers % MARK_EVERY)
        sums = np.add.reduceat(weighted, np.unique(numbers // MARK_EVERY, return_index=True)[1])
        if self.records % MARK_EVERY:
            sums[0] += self.name_sums.pop()
        self.name_sums += sums.tolist()

    def _choose_sample(self) -> None:
        both = Records.concat([self.sample, *self._candidates])
        rows, self._limit = choose_sample(both.name)
        self.sample, self._candidates = both.take(rows), []


def choose_sample(names: Ragged) -> tuple[Array, int]:
    """The rows whose names hash lowest, and the hash above which no further row can be chosen."""
    hashes = _hash_stems(names)
    distinct = np.unique(hashes)
    limit = int(distinct[SAMPLE_SIZE - 1]) if len(distinct) >= SAMPLE_SIZE else NO_LIMIT
    return np.flatnonzero(hashes <= limit)[: 4 * SAMPLE_SIZE], limit


def _hash_stems(names: Ragged) -> Array:
    """Hash names without an ending such as .1 or _2, in which mates may differ."""
    ends = names.offsets[1:]
    separator, digit = names.values[ends - np.minimum(names.lengths, 2)], names.values[ends - 1]
    has_ending = np.isin(separator, list(b"._:")) & np.isin(digit, list(b"123"))
    return hash_rows(gather(names.values, names.offsets[:-1], names.lengths - 2 * has_ending))

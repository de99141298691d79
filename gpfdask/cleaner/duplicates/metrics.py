"""Counts of reads and duplicates, and Picard's metrics file."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpfdask.cleaner.duplicates.ends import has_mapped_mate, takes_part
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.formats.report_names import multiqc_name
from gpfdask.reads.flags import NOT_PRIMARY, UNMAPPED
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

HISTOGRAMS = "all_sets", "optical_sets", "non_optical_sets"


class Totals(NamedTuple):
    """The counts of one library, or of all."""

    unpaired: int = 0
    paired: int = 0  # records, not pairs
    not_primary: int = 0
    unmapped: int = 0
    unpaired_duplicates: int = 0
    pair_duplicates: int = 0
    optical_duplicates: int = 0  # among the pair duplicates
    located_pairs: int = 0  # whose names say where on the flow cell they lay

    @property
    def pairs(self) -> int:
        return self.paired // 2

    @property
    def duplicate_fraction(self) -> float:
        reads = self.unpaired + 2 * self.pairs
        return (self.unpaired_duplicates + 2 * self.pair_duplicates) / max(reads, 1)

    @property
    def library_size(self) -> int | None:
        """How many molecules give this many distinct pairs, by Lander and Waterman's equation."""
        drawn, distinct = self.pairs - self.optical_duplicates, self.pairs - self.pair_duplicates
        if not 0 < distinct < drawn:
            return None

        def is_too_small(ratio: float) -> bool:
            size = ratio * distinct
            return distinct / size - 1 + math.exp(-drawn / size) > 0

        low, high = 1.0, 100.0
        while is_too_small(high):
            high *= 10
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (middle, high) if is_too_small(middle) else (low, middle)
        return int(distinct * (low + high) / 2)


@dataclass(frozen=True)
class DuplicateCounts:
    """Those of `count_records` for each chunk and of `judge` for each bucket add up to a run's."""

    totals: Counter[tuple[str, str]] = field(default_factory=Counter)  # by library and field
    sets: Counter[tuple[str, int]] = field(default_factory=Counter)  # by histogram and size

    @staticmethod
    def of(
        library: str, totals: Mapping[str, int], sets: Counter[tuple[str, int]]
    ) -> "DuplicateCounts":
        return DuplicateCounts(Counter({(library, name): totals[name] for name in totals}), sets)

    @staticmethod
    def of_all(parts: Iterable["DuplicateCounts"]) -> "DuplicateCounts":
        whole = DuplicateCounts()
        for part in parts:
            whole.totals.update(part.totals)
            whole.sets.update(part.sets)
        return whole

    def as_counter(self) -> Counter[tuple[str, Any]]:
        """Both in one, in which a key that ends in a number is a histogram's."""
        return Counter(dict([*self.totals.items(), *self.sets.items()]))

    @staticmethod
    def from_counter(counts: Counter[tuple[str, Any]]) -> "DuplicateCounts":
        sets = Counter({key: count for key, count in counts.items() if isinstance(key[1], int)})
        return DuplicateCounts(counts - sets, +sets)

    def within(self, *libraries: str) -> Totals:
        return Totals._make(
            sum(self.totals[library, name] for library in libraries) for name in Totals._fields
        )

    def summary(self) -> dict[str, int | float | str]:
        """The headline figures, over all libraries."""
        totals = self.within(*{library for library, _ in self.totals})
        primary = totals.unpaired + totals.paired + totals.unmapped
        molecules = Counter[str]()
        for (_, name), count in self.totals.items():
            molecules.update({name: count} if name.endswith("molecules") else {})
        return {
            **molecules,
            "primary_reads_in": primary,
            "primary_reads_out": primary,  # only their flags are written anew
            "reads_examined": totals.unpaired + totals.paired,
            "duplicate_reads": totals.unpaired_duplicates + 2 * totals.pair_duplicates,
            "duplicate_fraction": round(totals.duplicate_fraction, 6),
            "optical_duplicate_pairs": (
                totals.optical_duplicates if totals.located_pairs else "not measured"
            ),
        }


def count_records(reads: Reads, groups: Groups) -> DuplicateCounts:
    kinds = {
        "unpaired": takes_part(reads.flag) & ~has_mapped_mate(reads.flag),
        "paired": takes_part(reads.flag) & has_mapped_mate(reads.flag),
        "not_primary": (reads.flag & NOT_PRIMARY != 0) & (reads.flag & UNMAPPED == 0),
        "unmapped": reads.flag & UNMAPPED != 0,
    }
    library = groups.library[reads.read_group]
    totals = {
        (groups.libraries[number], kind): count
        for kind, is_of_kind in kinds.items()
        for number, count in _tally(library[is_of_kind])
    }
    return DuplicateCounts(Counter(totals))


def count_sets(duplicate_set: Array, is_optical: Array, singles: int) -> Counter[tuple[str, int]]:
    """Picard's histograms, from the set of each pair but for `singles` that are alone in theirs."""
    sizes = np.bincount(duplicate_set)
    optical = np.bincount(duplicate_set[is_optical], minlength=len(sizes))
    columns = zip(HISTOGRAMS, (sizes, optical[optical > 0] + 1, sizes - optical), strict=True)
    sets = {(name, size): count for name, column in columns for size, count in _tally(column)}
    return Counter(sets) + Counter({("all_sets", 1): singles, ("non_optical_sets", 1): singles})


def metrics_text(counts: DuplicateCounts, groups: Groups, sample: str = "") -> str:
    """The file that Picard's MarkDuplicates writes, and MultiQC reads under the `sample`."""
    declared = {groups.libraries[number] for number in groups.library[:-1]}
    names = sorted(declared | {library for library, _ in counts.totals})
    libraries = [counts.within(name) for name in names]
    rows = [_metrics(name, totals) for name, totals in zip(names, libraries, strict=True)]
    lines = [
        "## htsjdk.samtools.metrics.StringHeader",
        "# MarkDuplicates, by gpfdask" + f" INPUT=[{multiqc_name(sample)}]" * bool(sample),
        "",
        "## METRICS CLASS\tpicard.sam.DuplicationMetrics",
        _line(_metrics("", Totals())),
        *(_line(row.values()) for row in rows),
        "",
        *_histogram_lines(counts.sets, _coverage(libraries[0]) if len(libraries) == 1 else {}),
    ]
    return "".join(f"{line}\n" for line in lines)


def _tally(numbers: Array) -> list[tuple[int, int]]:
    counts = np.bincount(numbers)
    return [(int(number), int(counts[number])) for number in np.flatnonzero(counts)]


def _metrics(library: str, totals: Totals) -> dict[str, object]:
    return {
        "LIBRARY": library,
        "UNPAIRED_READS_EXAMINED": totals.unpaired,
        "READ_PAIRS_EXAMINED": totals.pairs,
        "SECONDARY_OR_SUPPLEMENTARY_RDS": totals.not_primary,
        "UNMAPPED_READS": totals.unmapped,
        "UNPAIRED_READ_DUPLICATES": totals.unpaired_duplicates,
        "READ_PAIR_DUPLICATES": totals.pair_duplicates,
        "READ_PAIR_OPTICAL_DUPLICATES": totals.optical_duplicates,
        "PERCENT_DUPLICATION": totals.duplicate_fraction,
        "ESTIMATED_LIBRARY_SIZE": totals.library_size or "",
    }


def _coverage(totals: Totals) -> dict[int, float]:
    """By how much the distinct pairs would grow, with 1 to 100 times the sequencing."""
    if not (size := totals.library_size):
        return {}
    distinct = totals.pairs - totals.pair_duplicates
    return {
        times: size * (1 - math.exp(-times * totals.pairs / size)) / distinct
        for times in range(1, 101)
    }


def _histogram_lines(sets: Counter[tuple[str, int]], coverage: Mapping[int, float]) -> list[str]:
    columns = {"CoverageMult": coverage} | {
        name: {size: count for (kind, size), count in sets.items() if kind == name}
        for name in HISTOGRAMS
    }
    columns = {name: column for name, column in columns.items() if column}
    if not columns:
        return []
    return [
        "## HISTOGRAM\tjava.lang.Double",
        _line(["BIN" if coverage else "set_size", *columns]),
        *(
            _line([f"{size}.0", *(column.get(size, 0) for column in columns.values())])
            for size in sorted(set().union(*columns.values()))
        ),
        "",
    ]


def _line(cells: Iterable[object]) -> str:
    return "\t".join(
        f"{cell:.6f}".rstrip("0").rstrip(".") if isinstance(cell, float) else str(cell)
        for cell in cells
    )

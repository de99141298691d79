"""Gives each chromosome one name wherever the regions of several samples are compared."""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from gpfdask.formats.contig_synonyms import notes_if_apart, unify
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.execution.pieces import Kept
from gpfdask.regions.execution.plan import Execution, Operator

Key = TypeVar("Key")
Counts = dict[tuple[int, str], int]  # of regions, by sample and chromosome


def common_names(run: Execution, *sides: Kept) -> dict[str, str]:
    """The new names by which one side's samples, or two sides, agree. The first's prevail."""
    samples = [_by_sample((one.chromosomes for _, one in own.pieces), own.counts) for own in sides]
    renamed, notes = unify(names for own in samples for names in own)
    if len(sides) == 2:
        notes += notes_if_apart(_total(samples[0]), _total(samples[1]), renamed)
    _tell(run, notes)
    return renamed


def names_as(
    run: Execution, wanted: list[str], node: Operator, samples: list[int]
) -> dict[str, str]:
    """The new names by which a dataset agrees with a condition. It takes a pass to find them."""
    parts = run.results(node.pieces(run, samples, []), _count)
    renamed, notes = unify([*([name] for name in wanted), *_by_sample(parts, samples)])
    _tell(run, notes)
    return renamed


def _count(blocks: Iterator[Regions]) -> Counts:
    return _total(block.counts_by_chromosome() for block in blocks)


def _by_sample(parts: Iterable[Counts], samples: Iterable[int]) -> list[Counter[str]]:
    counts = defaultdict[int, Counter[str]](Counter)
    for part in parts:
        for (sample, name), count in part.items():
            counts[sample][name] += count
    return [counts[sample] for sample in sorted(samples)]


def _total(parts: Iterable[Mapping[Key, int]]) -> Counter[Key]:
    total = Counter[Key]()
    for part in parts:
        total.update(part)
    return total


def _tell(run: Execution, notes: Sequence[str]) -> None:
    for note in notes:
        run.once(("note", note), functools.partial(logging.getLogger("gpfdask").warning, note))

"""Which sample each read belongs to. As for the caller, the read groups say, and not the inputs."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfdask.engine.by_sample import Sums
from gpfdask.engine.resource import Resource
from gpfdask.formats.header import SamHeader
from gpfdask.reads.schema import Reads


class SampleNames(NamedTuple):
    names: list[str]
    stand_ins: list[str]  # by input: its own name, for reads whose header names no sample

    @staticmethod
    def of(headers: Sequence[SamHeader], inputs: Sequence[Resource]) -> "SampleNames":
        stand_ins = [one.name for one in inputs]
        named = (
            name for header in zip(headers, stand_ins, strict=True) for name in _named(*header)
        )
        return SampleNames(list(dict.fromkeys(named)), stand_ins)

    def reads(self, inputs: Iterable[tuple[SamHeader, Reads]]) -> list[Reads]:
        """The reads of each sample."""
        parts = self._gathered(dict(by_sample(*one)) for one in inputs)
        return [Reads.concat(parts[name]) for name in self.names]

    def sums(self, inputs: Iterable[Sums]) -> dict[str, Any]:
        """Add up what was counted of each input, under the keys of `by_sample`."""
        parts = self._gathered(inputs)
        return {name: functools.reduce(operator.add, parts[name]) for name in self.names}

    def _gathered(self, inputs: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
        parts = defaultdict(list)
        for stand_in, own in zip(self.stand_ins, inputs, strict=False):
            for name, part in own.items():
                parts[name or stand_in].append(part)
        return parts


def by_sample(header: SamHeader, reads: Reads) -> Iterator[tuple[str, Reads]]:
    """Each sample of the header with its reads; "" if it names none."""
    if len(names := _named(header, "")) == 1:
        yield names[0], reads
        return
    by_group = np.array(header.samples_by_group())
    for name in names:
        yield name, reads.take((by_group == name)[reads.read_group])


def stacked(samples: Sequence[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """One table of each kind, from those of each sample."""
    tables = {}
    for name, first in samples[0].items():
        filled = [own[name] for own in samples if len(own[name])]  # empty ones have no types
        tables[name] = pd.concat(filled or [first], ignore_index=True)
    return tables


def _named(header: SamHeader, stand_in: str) -> list[str]:
    return header.samples or [stand_in]

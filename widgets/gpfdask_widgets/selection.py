"""Filters over all the variants of a genome, which look only at its search table."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from gpfdask.errors import InputError
from gpfdask.families.fields import MODES
from gpfdask.reads.ragged import Array
from gpfdask.variants import consequences
from gpfdask.variants.consequences import HIGH, MODERATE, SEVERITIES, SEVERITY_OF
from gpfdask.variants.frequencies import frequency_fields
from gpfdask.variants.schema import column
from gpfdask_widgets.calls import Calls, Region


class Filter(NamedTuple):
    """The texts of the view's controls. An empty one lets all variants pass."""

    region: str = ""
    kind: str = ""  # "SNP" or "indel"
    quality: str = ""  # the least QUAL
    filter: str = ""  # "PASS"
    gene: str = ""  # one or several
    consequence: str = ""  # a term, or a severity with all those above it
    frequency: str = ""  # the highest; a variant without one passes
    inheritance: str = ""  # a mode, or MODE:SAMPLE

    @property
    def is_by_place(self) -> bool:
        """Whether the index of the VCF can answer it."""
        return not any(self[1:])

    def region_in(self, calls: Calls) -> Region | None:
        return Region.parse(self.region, calls.contigs) if self.region else None


def selected(calls: Calls, wanted: Filter) -> Array:
    """The numbers of the records that pass."""
    table = calls.search_table
    passes = np.ones(len(table), bool)

    def values(name: str) -> Array:
        return np.asarray(column(table, name))

    if region := wanted.region_in(calls):
        passes &= values("contig") == calls.contigs.names.index(region.contig)
        passes &= (values("pos") < region.end) & (values("end") > region.start)
    if wanted.kind:
        passes &= values("is_snp") == (_one_of(wanted.kind, "SNP", "indel") == "SNP")
    if wanted.quality:
        passes &= values("qual") >= _number(wanted.quality)
    if wanted.filter and _one_of(wanted.filter, "PASS"):
        passes &= values("passes")
    if wanted.frequency:
        if not frequency_fields(calls.header):
            raise InputError("the variants have no frequency; copy one with --annotate FILE:AF")
        passes &= ~(values("frequency") > _number(wanted.frequency))
    if wanted.gene:
        genes = set(re.split(r"[\s,;]+", wanted.gene.upper())) - {""}
        passes &= _each(table, "genes", lambda own: not genes.isdisjoint(own.upper().split(",")))
    if wanted.consequence:
        passes &= _by_consequence(table, _one_of(wanted.consequence, *SEVERITIES, *SEVERITY_OF))
    if wanted.inheritance:
        mode, _, sample = wanted.inheritance.partition(":")
        label = f"{_one_of(mode, *MODES)}:{sample}"
        fits = label.__eq__ if sample else lambda entry: entry.startswith(label)
        passes &= _each(
            table, "inheritance", lambda own: any(map(fits, map(unquote, own.split(","))))
        )
    return np.flatnonzero(passes)


def most_severe(calls: Calls) -> Array:
    """The records that pass their filters and change a protein: by class, and then the rarest."""
    table = calls.search_table
    rows = selected(calls, Filter(filter="PASS", consequence=MODERATE))
    frequency = np.nan_to_num(np.asarray(column(table, "frequency"))[rows])
    terms = _each(
        table, "consequence", lambda own: consequences.rank_of_term(consequences.worst_term(own))
    )
    is_high = _each(table, "severity", HIGH.__eq__)
    return rows[np.lexsort((terms[rows], frequency, ~is_high[rows]))]


def _by_consequence(table: pa.Table, wanted: str) -> Array:
    if wanted in SEVERITIES:
        return _each(table, "severity", SEVERITIES[: SEVERITIES.index(wanted) + 1].__contains__)
    return _each(table, "consequence", lambda own: wanted in own.split("&"))


def _each(table: pa.Table, name: str, judge: Callable[[str], object]) -> Array:
    """Judge each distinct text of a column once. A missing one counts as empty."""
    words = column(table, name)
    verdicts = np.array([judge(text or "") for text in [*words.dictionary.to_pylist(), None]])
    return verdicts[np.asarray(words.indices.fill_null(-1))]


def _one_of(text: str, *choices: str) -> str:
    if found := [choice for choice in choices if choice.lower() == text.lower()]:
        return found[0]
    raise InputError(f"'{text}' is none of {', '.join(choices)}")


def _number(text: str) -> np.float32:
    """As the table holds numbers, so that one which is at the limit passes."""
    try:
        return np.float32(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except ValueError:
        raise InputError(f"'{text}' is no number, such as 0.01") from None

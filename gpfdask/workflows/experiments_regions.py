"""The result of a region query's `map` as an experiment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpfdask.arrays import SummarizedExperiment
from gpfdask.arrays.block import allocate
from gpfdask.errors import InputError
from gpfdask.regions import GDataframe, GMQLDataset


def region_map(
    mapped: GMQLDataset | GDataframe, assays: Sequence[str] | None = None, names: str | None = None
) -> SummarizedExperiment:
    """A row for each reference region, and a column for each sample, in memory.

    The assays are the count and the numeric aggregates, or else the fields that are given. `names`
    is an attribute that names the samples. Where a sample lacks a region, it has NaN.
    """
    result = mapped.materialize() if isinstance(mapped, GMQLDataset) else mapped
    regions, samples = result.regs, result.meta.map(", ".join)
    of_reference, made = _fields(regions, list(map(str, samples)), assays)
    places = regions[of_reference].reset_index(drop=True)
    columns = samples.index.get_indexer(regions.index)

    # A region that is twice in the reference keeps both its rows.
    kind = places.groupby(of_reference, sort=False, dropna=False).ngroup()
    repeat = kind.groupby([kind, columns]).cumcount()
    rows, _ = pd.factorize(kind + repeat * len(kind))
    row_data = places.iloc[np.unique(rows, return_index=True)[1]]

    matrices = {}
    for name in made:
        matrices[name] = matrix = allocate((len(row_data), len(samples)), float)
        matrix.fill(np.nan)
        matrix[rows, columns] = regions[name].to_numpy(float, na_value=np.nan)
    if names is not None:
        samples.index = pd.Index(_column(samples, names, "attribute").array)
    return SummarizedExperiment(matrices, row_data, samples)


def _fields(
    regions: pd.DataFrame, attributes: Sequence[str], assays: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    """Those of the reference, and the assays. `map` puts its count between its own and those."""
    fields = list(regions)
    counts = [place for place, name in enumerate(fields) if name.startswith("count_")]
    # An aggregate may be named alike, but only the count has the prefixes of the attributes.
    sides = {attribute.partition(".")[0] for attribute in attributes if "." in attribute}
    own = {f"count_{reference}_{experiment}" for reference in sides for experiment in sides}
    first = max(counts, key=lambda place: (fields[place] in own, place), default=len(fields))
    numeric = list(regions.select_dtypes("number"))
    if assays is None:
        assays = [name for name in fields[first:] if name in numeric]
    for name in (assays := [assays] if isinstance(assays, str) else list(assays)):
        _column(regions[numeric], name, "numeric field")
    if not assays:
        raise InputError("these regions have no count of a map; name their fields with assays=")
    return [name for name in fields[:first] if name not in assays], assays


def _column(frame: pd.DataFrame, name: str, what: str) -> pd.Series:
    if name not in frame:
        raise InputError(f"there is no {what} '{name}'; there are {', '.join(frame)}")
    return frame[name]

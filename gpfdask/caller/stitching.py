"""The caller's result for a partition, and the joining of phase sets across the results."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from distributed import Future

from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, tasks
from gpfdask.phasing.seams import Phased, corrected, corrections
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema

Result = list[Any]  # the first output's table, a packed one for each further gVCF, and the seams


def result_of(outputs: Iterable[Phased]) -> Result:
    tables, seams = [], []
    for number, (table, own) in enumerate(outputs):
        tables.append(schema.packed(table) if number else table)
        seams.append(own.copy())
        seams[-1]["output"] = number
    return [*tables, np.concatenate(seams)]


def stitched(name: str, results: Sequence[Future], run: Run) -> list[Future]:
    """The results with whole phase sets. Only those that a set runs into are made anew."""
    changes = corrections(run.gather(f"{name}: find the phase sets", items(results, -1)))
    ranks, whole = [rank for rank, own in enumerate(changes) if len(own)], list(results)
    if ranks:
        columns = ([column[rank] for rank in ranks] for column in (results, changes))
        (made,) = run.compute(f"{name}: join the phase sets", tasks("stitch", _corrected, *columns))
        for rank, result in zip(ranks, made, strict=True):
            whole[rank] = result
    return whole


def _corrected(result: Result, changes: Array) -> Result:
    result = list(result)
    for output in np.unique(changes["output"]).tolist():
        table = schema.unpacked(result[output]) if output else result[output]
        table = corrected(table, changes[changes["output"] == output])
        result[output] = schema.packed(table) if output else table
    return result

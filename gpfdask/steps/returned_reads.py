"""Checks the reads that a user's step returns, since the kernels after it trust their input."""

import pandas as pd
import pyarrow as pa

from gpfdask.engine.process import Process
from gpfdask.errors import PipelineError
from gpfdask.formats.header import SamHeader
from gpfdask.reads.checks import checked
from gpfdask.reads.schema import NUMBERS, Reads


def returned_reads(process: Process, result: object, header: SamHeader) -> Reads:
    is_ours = type(process).__module__.startswith("gpfdask.")
    if is_ours and isinstance(result, Reads):
        return result
    return checked(_conformed(process.name, result), header.contigs.lengths, f"'{process.name}'")


def _conformed(name: str, result: object) -> Reads:
    """With columns of the usual types and of one length, and without gaps."""
    wanted = f"'{name}' must return Reads, or a dataframe with their columns"
    if not isinstance(result, Reads | pd.DataFrame):
        raise PipelineError(f"{wanted}, not {type(result).__name__}")
    try:
        table = result.to_arrow() if isinstance(result, Reads) else pa.table(result)
        if gaps := [name for name in NUMBERS if table[name].null_count]:
            raise PipelineError(f"{wanted}: {gaps[0]} has missing values")
        return Reads.from_arrow(table)
    except (KeyError, pa.ArrowException) as error:
        raise PipelineError(f"{wanted}: {error.args[0]}") from None

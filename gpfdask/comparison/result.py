"""What a comparison has found."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The dataframes `summary`, `strata`, `curve`, `errors` and `remarks` of a comparison."""

    inputs: dict[str, str]  # the files, samples and settings, by their roles
    summary: pd.DataFrame
    strata: pd.DataFrame
    curve: pd.DataFrame
    remarks: pd.DataFrame
    error_table: pa.Table

    @cached_property
    def errors(self) -> pd.DataFrame:
        """A row for each false or missed variant, in the order of the reference."""
        return self.error_table.to_pandas()

    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        notes = [
            f"in the {file}, {remark}: {count:,}" for file, count, remark in self.remarks.to_numpy()
        ]
        if not (self.summary.tp + self.summary.fn).any():
            notes.append(
                "the truth has no variant in the regions; is it the right file and sample?"
            )
        if unsure := self.summary.unsure.sum():
            notes.append(
                f"errors in clusters too dense to search in full, which may be other spellings of"
                f" the truth, and are marked as unsure: {unsure:,}"
            )
        return notes

    def __repr__(self) -> str:
        return self.summary.to_string(index=False, na_rep="")

    def _repr_html_(self) -> str:
        return self.summary.to_html(index=False, na_rep="")

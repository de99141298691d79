"""What a comparison has found."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
from propcache.api import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The tables of a comparison, as dataframes.

    `summary`, `strata`, `curve` and `errors` are of SNPs and indels, `structural` and
    `structural_events` of structural variants, and `remarks` of both.
    """

    inputs: dict[str, str]  # the files, samples and settings, by their roles
    summary: pd.DataFrame
    strata: pd.DataFrame
    curve: pd.DataFrame
    remarks: pd.DataFrame
    error_table: pa.Table
    structural: pd.DataFrame
    structural_events: pd.DataFrame

    @property
    def structural_summary(self) -> pd.DataFrame:
        """The rows of `structural` that are of all sizes, and of no stratum."""
        rows = self.structural.query("stratum == '' and size == 'all'")
        return rows.drop(columns=["stratum", "size"])

    @property
    def has_small_variants(self) -> bool:
        return bool(self.summary[["tp", "fp", "fn"]].any(axis=None))

    @cached_property
    def errors(self) -> pd.DataFrame:
        """A row for each false or missed variant, in the order of the reference."""
        return self.error_table.to_pandas()

    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        notes = [
            f"in the {file}, {remark}: {count:,}" for file, count, remark in self.remarks.to_numpy()
        ]
        small, large = ((own.tp + own.fn).any() for own in (self.summary, self.structural))
        if not (small or large):
            notes.append(
                "the truth has no variant in the regions; is it the right file and sample?"
            )
        elif not large and len(self.structural):
            notes.append("the truth has no structural variant, so all such calls count as false")
        elif not small and self.has_small_variants:
            notes.append("the truth has no SNP or indel, so all such calls count as false")
        if unsure := self.summary.unsure.sum():
            notes.append(
                f"errors in clusters too dense to search in full, which may be other spellings of"
                f" the truth, and are marked as unsure: {unsure:,}"
            )
        return notes

    def __repr__(self) -> str:
        return "\n\n".join(table.to_string(index=False, na_rep="") for table in self._summaries())

    def _repr_html_(self) -> str:
        return "".join(table.to_html(index=False, na_rep="") for table in self._summaries())

    def _summaries(self) -> list[pd.DataFrame]:
        if self.structural.empty:
            return [self.summary]
        return [self.summary] * self.has_small_variants + [self.structural_summary]

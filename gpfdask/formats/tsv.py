"""Tables as tab-separated text, which is safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

# A spreadsheet runs a cell that starts so as a formula, and an apostrophe before it makes it text.
FORMULA = r"^(?=[\s\"]*[=+\-@])"
DECIMALS = 4
ROWS_AT_ONCE = 200_000


def write_tsv(table: pd.DataFrame | pa.Table, path: Path, decimals: int = DECIMALS) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for first in range(0, max(len(table), 1), ROWS_AT_ONCE):
            rows = table[first : first + ROWS_AT_ONCE]
            rows = rows.to_pandas() if isinstance(rows, pa.Table) else rows
            file.write(to_tsv(rows, header=not first, decimals=decimals))


def to_tsv(table: pd.DataFrame, header: bool = True, decimals: int | None = DECIMALS) -> str:
    """A missing value is an empty cell."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    rounded = table if decimals is None else table.round(decimals)
    safe = rounded.assign(**{name: _as_text(texts[name]) for name in texts})
    return safe.to_csv(sep="\t", index=False, header=header, lineterminator="\n")


def _as_text(cells: pd.Series) -> pd.Categorical:
    codes, words = pd.factorize(cells)
    safe = pd.Series(words, dtype=object).str.replace(FORMULA, "'", regex=True)
    return pd.Categorical(safe).take(codes, allow_fill=True)

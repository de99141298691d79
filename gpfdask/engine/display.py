"""How pipelines and results show themselves in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

FIRST_ROWS = 5


def first_rows(title: str, frame: pd.DataFrame) -> str:
    """HTML of the head of a frame, under a title."""
    return f"<p><b>{escape(title)}</b></p>{frame.head(FIRST_ROWS).to_html(max_cols=20)}"


def html_table(title: str, rows: Iterable[Iterable[object]], columns: Iterable[str] = ()) -> str:
    lines = [_row("th", columns), *(_row("td", row) for row in rows)]
    return f"<b>{escape(title)}</b><table>{''.join(lines)}</table>"


def _row(tag: str, cells: Iterable[object]) -> str:
    texts = (f"{cell:,}" if isinstance(cell, int) else escape(str(cell)) for cell in cells)
    tagged = "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts)
    return tagged and f"<tr>{tagged}</tr>"

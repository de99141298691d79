"""How pipelines and results show themselves in a notebook."""

import re
from collections import defaultdict
from collections.abc import Iterable
from html import escape

import pandas as pd

FIRST_ROWS = 5
LONGEST_PAIR = 60  # letters of two like names that are still listed


def first_rows(title: str, frame: pd.DataFrame) -> str:
    """HTML of the head of a frame, under a title."""
    return f"<p><b>{escape(title)}</b></p>{frame.head(FIRST_ROWS).to_html(max_cols=20)}"


def brief_names(resources: Iterable[str]) -> str:
    """List names. Many that start alike, as those of a cohort do, are counted: "aligned (50)"."""
    alike = defaultdict[str, list[str]](list)
    for name in resources:
        alike[re.split("[ .]", name)[0]].append(name)
    return ", ".join(_listed_or_counted(start, names) for start, names in alike.items())


def _listed_or_counted(start: str, names: list[str]) -> str:
    listed = ", ".join(names)
    most = 2 if len(listed) <= LONGEST_PAIR else 1
    return listed if len(names) <= most else f"{start} ({len(names):,})"


def html_table(title: str, rows: Iterable[Iterable[object]], columns: Iterable[str] = ()) -> str:
    lines = [_row("th", columns), *(_row("td", row) for row in rows)]
    return f"<b>{escape(title)}</b><table>{''.join(lines)}</table>"


def _row(tag: str, cells: Iterable[object]) -> str:
    texts = (f"{cell:,}" if isinstance(cell, int) else escape(str(cell)) for cell in cells)
    tagged = "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts)
    return tagged and f"<tr>{tagged}</tr>"

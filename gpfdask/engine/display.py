"""How pipelines and resources show themselves in a notebook."""

from collections.abc import Iterable
from html import escape


def html_table(title: str, rows: Iterable[Iterable[object]], columns: Iterable[str] = ()) -> str:
    lines = [_row("th", columns), *(_row("td", row) for row in rows)]
    return f"<b>{escape(title)}</b><table>{''.join(lines)}</table>"


def _row(tag: str, cells: Iterable[object]) -> str:
    texts = (f"{cell:,}" if isinstance(cell, int) else escape(str(cell)) for cell in cells)
    tagged = "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts)
    return tagged and f"<tr>{tagged}</tr>"

"""What a figure is made of: charts and HTML, as plain values that the scripts in static/ draw.

The notebook and the report share them, and building one costs a run no import of Bokeh.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpfdask_widgets.assets import render

CENTRED = {"text_align": "center", "text_baseline": "middle", "text_font_size": "10px"}

Block = dict[str, Any]


@dataclass(frozen=True)
class Axis:
    label: str
    start: float | None = None  # by default, as the data go
    end: float | None = None
    names: Mapping[float, str] = field(default_factory=dict)  # ticks, instead of numbers
    borders: Sequence[float] = ()  # grid lines, instead of those at the ticks

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"names": sorted(self.names.items()), "borders": list(self.borders)}


def marks(glyph: str, color: str, legend: str = "", **columns: Any) -> Block:
    """One of Bokeh's glyphs, with a column or a single value for each of its properties.

    The column `tip` is shown on hover, and `pick` is sent to the kernel on a click. Texts are
    shortened to their `room`, which is a share of the chart's width.
    """
    data = {name: _plain(values) for name, values in columns.items() if np.ndim(values)}
    style = {name: value for name, value in columns.items() if name not in data}
    return {"glyph": glyph, "legend": legend, "style": style | {"color": color}, "data": data}


def line(x: Any, y: Any, color: str, legend: str = "", **style: Any) -> Block:
    return marks("line", color, legend, x=x, y=y, line_width=2, **style)


def chart(
    title: str, x: Axis, y: Axis, layers: Sequence[Block], height: int = 240, wide: bool = True
) -> Block:
    """Charts that are not `wide` share a row."""
    if not layers:
        return remark(f"{title}: there is too little to draw.")
    axes = {"x": x.to_json(), "y": y.to_json()}
    return {"title": title, **axes, "layers": list(layers), "height": height, "wide": wide}


def html(template: str, **values: Any) -> Block:
    """Fill in a template. If the block is given `data`, they are the values of its controls."""
    return {"html": render(f"{template}.html", **values), "wide": True}


def remark(text: str) -> Block:
    return html("remark", text=text)


def table(title: str, rows: pd.DataFrame, picks: Sequence[int] = (), note: str = "") -> Block:
    """A click on a row sends its item of `picks` to the kernel."""
    cells = rows.astype(object).where(rows.notna(), "").to_numpy().tolist()
    return html("table", title=title, columns=list(rows), rows=cells, picks=picks, note=note)


def _plain(values: Any) -> list[Any]:
    array = np.asarray(values)
    return (np.nan_to_num(array).round(4) if array.dtype.kind == "f" else array).tolist()

"""The scripts, styles and templates. Nothing is fetched from the network."""

import functools
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
from dask.utils import format_bytes

HERE = Path(__file__).parent
BOKEH_BUNDLES = ("bokeh", "bokeh-api")


def static(*names: str) -> str:
    return "\n".join((HERE / "static" / name).read_text(encoding="utf-8") for name in names)


def bokeh_js() -> str:
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    return "\n".join((folder / f"{name}.min.js").read_text("utf-8") for name in BOKEH_BUNDLES)


def render(template: str, /, **values: Any) -> str:
    """Every value is escaped, so a user's text stays text."""
    return _templates().get_template(template).render(**values)


def spelled(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {int(seconds) % 60} s"


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"spelled": spelled, "duration": duration, "bytes": format_bytes}
    return templates

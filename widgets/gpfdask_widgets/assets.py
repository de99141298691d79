"""The scripts, styles and templates. Nothing is fetched from the network."""

import base64
import functools
import gzip
import hashlib
import json
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from gpfdask.engine.display import brief_names

HERE = Path(__file__).parent
BOKEH_BUNDLES = ("bokeh", "bokeh-api")


class NotebookAssets(NamedTuple):
    script: str
    style: str
    bokeh: str
    tag: str  # of its custom elements, which must differ from those of other versions on the page


def static(*names: str) -> str:
    return "\n".join((HERE / "static" / name).read_text(encoding="utf-8") for name in names)


@functools.cache
def notebook_assets() -> NotebookAssets:
    script, style = static("draw.js", "charts.js", "kernel.js", "notebook.js"), static("style.css")
    digest = hashlib.sha256((script + style).encode()).hexdigest()
    return NotebookAssets(script, style, bokeh_js(), f"gpf-{digest[:8]}")


@functools.cache
def bokeh_js() -> str:
    """BokehJS in gzip and base64, since each view and report carries a copy."""
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    source = b"\n".join((folder / f"{name}.min.js").read_bytes() for name in BOKEH_BUNDLES)
    return base64.b64encode(gzip.compress(source, compresslevel=6, mtime=0)).decode()


def as_json(value: Any) -> str:
    """JSON that is safe in a script element, and in an attribute within single quotes."""
    text = json.dumps(value, separators=(",", ":"), default=lambda scalar: scalar.item())
    return text.replace("<", r"\u003c").replace("&", r"\u0026").replace("'", r"\u0027")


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
    templates.filters |= {"spelled": spelled, "duration": duration, "brief_names": brief_names}
    return templates

"""The one custom widget: it shows blocks, and reports clicks."""

import functools
from collections.abc import Callable

import anywidget
import traitlets

from gpfdask_widgets.assets import bokeh_js, static
from gpfdask_widgets.blocks import Block


class Panel(anywidget.AnyWidget):
    _esm = static("draw.js", "panel.js")
    _css = static("style.css")

    # Replaced whole, never patched, so that a page that is opened late or reloaded is right.
    blocks: traitlets.List[Block] = traitlets.List().tag(sync=True)
    library = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_pick: Callable[[int], None] | None = None) -> None:
        super().__init__(library=_library().model_id)
        if on_pick:
            self.on_msg(lambda panel, pick, buffers: on_pick(pick))


class _Library(anywidget.AnyWidget):
    """Never shown. It carries BokehJS to the page once, for all panels."""

    _esm = "export default {}"
    source = traitlets.Unicode().tag(sync=True)


@functools.cache
def _library() -> _Library:
    return _Library(source=bokeh_js())

"""Blocks in a notebook, which the kernel can replace after their cell has ended.

A panel is plain HTML output, not a Jupyter widget. So it stays in a saved notebook and in its
export, and a page that is reloaded needs no answer from a busy kernel to show it.
"""

import threading
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from IPython.display import display, update_display

from gpfdask_widgets import kernel
from gpfdask_widgets.assets import as_json, notebook_assets, render
from gpfdask_widgets.blocks import Block


class Panel:
    """Shows its `blocks`. `on_control(name, value)` hears of clicks and inputs in them.

    As a cell's value it shows itself. Panels with a `title` are shown as tabs.
    """

    def __init__(self, on_control: Callable[[str, Any], None] | None = None) -> None:
        self.id, self.title, self._on_control = uuid.uuid4().hex, "", on_control
        self._blocks: list[Block] = []
        self._json, self._revision, self._is_shown = "[]", 0, False
        self._lock = threading.Lock()

    @property
    def blocks(self) -> list[Block]:
        return self._blocks

    @blocks.setter
    def blocks(self, blocks: Sequence[Block]) -> None:
        """They are replaced whole, never patched, so that a page that missed an update is right."""
        with self._lock:
            self._blocks, text = list(blocks), as_json(blocks)
            if text != self._json:
                self._json, self._revision = text, self._revision + 1
                self._update()

    def answer(self, control: str, value: Any) -> None:
        """Act on a request of the page. One that has just connected asks for the blocks."""
        if control == "connect":
            with self._lock:
                self._update()
        elif self._on_control:
            self._on_control(control, value)

    def publish(self) -> None:
        """Add the invisible output that carries its blocks."""
        with self._lock:
            display(self._output(), raw=True, display_id=self.id)
            self._is_shown = True

    def _update(self) -> None:
        if self._is_shown:
            update_display(self._output(), raw=True, display_id=self.id)

    def _output(self) -> dict[str, str]:
        values = {"id": self.id, "revision": self._revision, "blocks": self._json}
        return {"text/html": render("panel.html", tag=notebook_assets().tag, **values)}

    def _ipython_display_(self) -> None:
        show([self])


def show(panels: Sequence[Panel]) -> threading.Event:
    """Show panels in the present cell. The event is set once that cell's output is replaced."""
    replaced = kernel.listen({panel.id: panel.answer for panel in panels})
    layout = {"kernel": kernel.identity(), "panels": [[one.id, one.title] for one in panels]}
    page = render("view.html", layout=layout, **notebook_assets()._asdict())
    display({"text/html": page, "text/plain": "A view of gpfdask, for a notebook"}, raw=True)
    for panel in panels:
        panel.publish()
    return replaced

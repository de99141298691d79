"""All views of a run, under its progress."""

import itertools
from typing import Any

from gpfdask_widgets.blocks import Block
from gpfdask_widgets.figures.status import status
from gpfdask_widgets.panel import show
from gpfdask_widgets.subject import Subject, Viewable
from gpfdask_widgets.updater import keep_fresh
from gpfdask_widgets.views import (
    BlockedTimeView,
    PlanView,
    ResultsView,
    SkewView,
    StructuralView,
    View,
)

TABS = {
    "Plan": PlanView,
    "Partition skew": SkewView,
    "Blocked time": BlockedTimeView,
    "Results": ResultsView,
    "Structural variants": StructuralView,
}


class Dashboard(View):
    """`Dashboard(pipeline.start())` watches a run, and `Dashboard(folder)` opens a saved one."""

    def __init__(self, run: Viewable | Subject, *, follow: bool = True) -> None:
        super().__init__(run, follow=follow)
        titles = TABS if self.subject.is_pipeline else ["Blocked time"]
        self.tabs = {title: TABS[title](self.subject) for title in titles}
        for title, view in self.tabs.items():
            view.panel.title = title
        self._in_turn = itertools.cycle(self.tabs.values())
        self._is_fronts_turn = itertools.cycle([True, True, False])

    def draw(self) -> list[Block]:
        return status(self.subject)

    def set(self, control: str, value: Any) -> None:
        if control == "cancel" and self.subject.handle:
            self.subject.handle.cancel()
        if control == "tab" and self._follows:
            self.tabs[value].refresh()
        super().set(control, value)

    def _refresh_tabs(self) -> None:
        """While the run goes on, draw one tab: the one in front, and every third time the next."""
        tabs = list(self.tabs.values())
        if self.subject.is_live:
            front = self.tabs.get(self.controls.get("tab", ""))  # unless the page cannot tell
            tabs = [front if front and next(self._is_fronts_turn) else next(self._in_turn)]
        for tab in tabs:
            tab.refresh()

    def _ipython_display_(self) -> None:
        closed = show([self.panel, *(tab.panel for tab in self.tabs.values())])
        self.follow(closed)
        if self._follows:
            keep_fresh(self.subject, self._refresh_tabs, closed)

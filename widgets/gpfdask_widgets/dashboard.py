"""All views of a run, under its progress."""

import ipywidgets as widgets

from gpfdask.engine.handle import RunState
from gpfdask_widgets.figures.status import status
from gpfdask_widgets.panel import Panel
from gpfdask_widgets.views import BlockedTimeView, PlanView, ResultsView, SkewView, View

TABS = {
    "Plan": PlanView,
    "Partition skew": SkewView,
    "Blocked time": BlockedTimeView,
    "Results": ResultsView,
}


class Dashboard(View):
    """`Dashboard(pipeline.start())` watches a run, and `Dashboard(folder)` opens a saved one."""

    def build(self) -> list[widgets.Widget]:
        self.status = Panel()
        self.status.layout.flex = "1"
        self.cancel = widgets.Button(description="Cancel", icon="stop", layout={"width": "100px"})
        self.cancel.on_click(self._cancel)
        views = [view(self.subject, follow=False) for view in TABS.values()]
        self.tabs = widgets.Tab(views, titles=list(TABS))
        self.tabs.observe(self.refresh, "selected_index")
        return [widgets.HBox([self.status, self.cancel]), self.tabs]

    def draw(self) -> None:
        """Only the view that is in front, since the others would cost the run for nothing."""
        handle = self.subject.handle
        self.status.blocks = status(self.subject)
        self.cancel.layout.display = None if handle and handle.state is RunState.RUNNING else "none"
        self.tabs.children[self.tabs.selected_index or 0].refresh()

    def _cancel(self, button: widgets.Button) -> None:
        if self.subject.handle:
            self.subject.handle.cancel()
        self.refresh()

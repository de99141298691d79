"""The four views. Each takes a pipeline, a handle, a record, or the folder of a saved run."""

import threading
from typing import Any

import ipywidgets as widgets

from gpfdask_widgets.calls import Call
from gpfdask_widgets.figures import variants
from gpfdask_widgets.figures.blocked_time import blocked_time
from gpfdask_widgets.figures.partition import partition
from gpfdask_widgets.figures.pileup import pileup
from gpfdask_widgets.figures.plan import plan
from gpfdask_widgets.figures.results import results
from gpfdask_widgets.figures.skew import previewable_lengths, skew
from gpfdask_widgets.panel import Panel
from gpfdask_widgets.subject import Subject, Viewable
from gpfdask_widgets.updater import keep_fresh

FULL_LABEL = {"description_width": "initial"}


class View(widgets.VBox):
    """While its run goes on it updates itself, unless `follow` is off."""

    def __init__(self, run: Viewable | Subject, *, follow: bool = True) -> None:
        self.subject = Subject.of(run)
        self._lock = threading.RLock()  # the kernel and the updater both draw
        super().__init__(self.build())
        if follow:
            keep_fresh(self.subject, self.refresh, lambda: self.comm is not None)

    def refresh(self, *_: Any) -> None:
        with self._lock:
            self.draw()

    def build(self) -> list[widgets.Widget]:
        self.panel = Panel()
        return [self.panel]

    def draw(self) -> None:
        raise NotImplementedError


class PlanView(View):
    """The processes before and after fusion, coloured by their state."""

    def draw(self) -> None:
        self.panel.blocks = plan(self.subject)


class BlockedTimeView(View):
    """What each worker did over time, and what a perfect disk or network would save."""

    def draw(self) -> None:
        self.panel.blocks = blocked_time(self.subject)


class SkewView(View):
    """Reads and time for each partition. A click on one shows its depth and calls."""

    AS_RUN = ("as run", 0)

    def build(self) -> list[widgets.Widget]:
        self.panel, self.detail = Panel(on_pick=self.show_partition), Panel()
        self.length = widgets.SelectionSlider(
            options=[self.AS_RUN],
            description="Preview a partition length",
            continuous_update=False,
            style=FULL_LABEL,
            layout={"width": "480px"},
        )
        self.length.observe(self.refresh, "value")
        self._rank: int | None = None
        return [self.length, self.panel, self.detail]

    def draw(self) -> None:
        if len(self.length.options) == 1:
            lengths = previewable_lengths(self.subject.record)
            self.length.options = [self.AS_RUN, *((f"{one // 1000:,} kb", one) for one in lengths)]
            self.length.disabled = not lengths
        self.panel.blocks = skew(self.subject.record, self.length.value)
        if self._rank is not None:
            self.show_partition(self._rank)

    def show_partition(self, rank: int) -> None:
        with self._lock:
            self._rank = rank
            self.detail.blocks = partition(self.subject, rank)


class ResultsView(View):
    """The measures of the reads, and the variants. A click on one shows its reads."""

    def build(self) -> list[widgets.Widget]:
        self.panel, self.table, self.reads = Panel(), Panel(on_pick=self.show_reads), Panel()
        self.region = widgets.Text(
            description="Region", placeholder="chr1:1,000-20,000", continuous_update=False
        )
        self.kind = widgets.Dropdown(
            description="Kind", options=[("all", ""), ("SNPs", "SNP"), ("indels", "indel")]
        )
        self.least_quality = widgets.FloatText(description="Least QUAL", step=10)
        self.filters = widgets.HBox([self.region, self.kind, self.least_quality])
        for control in self.filters.children:
            control.observe(self._draw_table, "value")
        self._found: list[Call] = []
        return [self.panel, self.filters, self.table, self.reads]

    def draw(self) -> None:
        self.panel.blocks = results(self.subject.record)
        self._draw_table()

    def show_reads(self, row: int) -> None:
        if row < len(self._found):  # the table may have changed since the click
            self.reads.blocks = pileup(self.subject, self._found[row])

    def _draw_table(self, *_: Any) -> None:
        calls = self.subject.calls
        self.filters.layout.display = None if calls else "none"
        if calls:
            wanted = variants.Filter(self.region.value, self.kind.value, self.least_quality.value)
            self._found, note = variants.search(calls, wanted)
            note += "; click one for its reads"
            table = variants.calls_table("Variants", self._found, calls.samples, note, pick=True)
            self.table.blocks = [table]

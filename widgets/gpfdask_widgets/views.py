"""The views. Each takes a pipeline, a handle, a record, or the folder of a saved run."""

import threading
from pathlib import Path
from typing import Any

import pandas as pd

from gpfdask.errors import GpfdaskError, InputError, PipelineError
from gpfdask.formats.structural_alleles import TYPES
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike
from gpfdask_widgets.blocks import Block, html, remark
from gpfdask_widgets.calls import Calls, Region
from gpfdask_widgets.events import Events
from gpfdask_widgets.export import export, unused_path
from gpfdask_widgets.figures import structural, variants
from gpfdask_widgets.figures.blocked_time import blocked_time
from gpfdask_widgets.figures.partition import partition
from gpfdask_widgets.figures.pileup import pileup
from gpfdask_widgets.figures.plan import plan
from gpfdask_widgets.figures.results import results
from gpfdask_widgets.figures.skew import previewable_lengths, skew
from gpfdask_widgets.figures.verdicts import verdicts
from gpfdask_widgets.panel import Panel, show
from gpfdask_widgets.selection import Filter, selected
from gpfdask_widgets.subject import Subject, Viewable
from gpfdask_widgets.updater import keep_fresh


class View:
    """Figures of a run. Once shown, they follow it to its end, unless `follow` is off."""

    def __init__(self, run: Viewable | Subject, *, follow: bool = True) -> None:
        self.subject = Subject.of(run)
        self.panel = Panel(on_control=self.set)
        self.controls: dict[str, Any] = {}  # what the user has entered or clicked, by name
        self._follows = follow and self.subject.is_live
        self._lock = threading.RLock()  # the controls and the updater both draw
        self.refresh()

    def draw(self) -> list[Block]:
        raise NotImplementedError

    def refresh(self) -> None:
        with self._lock:
            self.panel.blocks = self.draw()

    def set(self, control: str, value: Any) -> None:
        """Do as if the user had given a control this value."""
        with self._lock:
            self.controls[control] = value
            self.refresh()

    def follow(self, closed: threading.Event) -> None:
        if self._follows:
            keep_fresh(self.subject, self.refresh, closed)

    def _ipython_display_(self) -> None:
        self.follow(show([self.panel]))


class PlanView(View):
    """The processes before and after fusion, coloured by their state."""

    def draw(self) -> list[Block]:
        return plan(self.subject)


class BlockedTimeView(View):
    """What each worker did over time, and what a perfect disk or network would save."""

    def draw(self) -> list[Block]:
        return blocked_time(self.subject)


class SkewView(View):
    """Work and time for each partition. A click on one shows its depth and calls."""

    def draw(self) -> list[Block]:
        lengths = [None, *previewable_lengths(self.subject.record)]
        notch, rank = int(self.controls.get("notch", 0)), self.controls.get("pick")
        length = lengths[notch]
        slider = html("slider", notches=len(lengths))
        slider["data"] = {
            "notch": notch,
            "length": f"{length // 1000:,} kb" if length else "as run",
        }
        details = [] if rank is None else partition(self.subject, rank)
        return [slider, *skew(self.subject.record, length), *details]


class _TableView(View):
    """A view with a table that its controls filter, and of which a row can be picked."""

    def set(self, control: str, value: Any) -> None:
        with self._lock:
            self.controls.pop("pick", None)  # a row of the table as it was
            super().set(control, value)


class StructuralView(_TableView):
    """The structural variants. A click on one shows its depth, and the reads at its ends."""

    def draw(self) -> list[Block]:
        if not (events := Events.among(self.subject.record.files)):
            return [remark("Structural variants appear once a run has written structural.vcf.gz.")]
        entered = {name: self.controls.get(name, "") for name in ("region", "kind", "filter")}
        filters, text = html("event_filters", kinds=TYPES) | {"data": entered}, entered["region"]
        try:
            region = Region.parse(text.strip(), events.header.contigs) if text.strip() else None
        except InputError as error:
            return [filters, remark(str(error))]
        found = structural.first_events(
            event
            for event in events.within(region)
            if entered["kind"] in ("", event.allele.type) and (entered["filter"] or event.passes)
        )
        row, samples = self.controls.get("pick"), events.header.samples
        table = structural.events_table(found, samples, pick=True) | {"data": {"pick": row}}
        picked = [] if row is None else found[row : row + 1]
        details = structural.close_up(self.subject, picked[0], samples) if picked else []
        return [filters, table, *details]


class ResultsView(_TableView):
    """The measures of the reads, and the variants. A click on one shows its reads.

    It also takes a VCF with an index. `set` gives a filter its value, as in `set("gene", "TP53")`.
    """

    _message = ""  # about the last export

    def set(self, control: str, value: Any) -> None:
        with self._lock:
            self._message = ""
            if not control.startswith("export."):
                super().set(control, value)
                return
            try:
                self._message = f"Wrote {self.export(unused_path(Path(control).suffix))}"
            except (GpfdaskError, OSError) as error:
                self._message = f"Nothing was exported: {error}"
            self.refresh()

    def selection(self) -> pd.DataFrame:
        """The dataframe of all the variants that pass the filters."""
        calls, rows = self._selected()
        return pd.concat(calls.frames(rows), ignore_index=True)

    def export(self, path: PathLike) -> Path:
        """Write the selection as .xlsx or .tsv."""
        calls, rows = self._selected()
        export(calls.frames(rows), len(rows), path := Path(path).expanduser().absolute())
        return path

    def draw(self) -> list[Block]:
        record = self.subject.record
        measures = [] if self.subject.file else [*verdicts(record)[:1], *results(record)]
        return [*measures, *self._variants()]

    @property
    def _wanted(self) -> Filter:
        values = (self.controls.get(name) for name in Filter._fields)
        return Filter(*("" if value is None else str(value).strip() for value in values))

    def _selected(self) -> tuple[Calls, Array]:
        if not (calls := self.subject.calls):
            raise PipelineError("the run has no variants, or not yet")
        return calls, selected(calls, self._wanted)

    def _variants(self) -> list[Block]:
        if not (calls := self.subject.calls):
            return []
        filters = variants.controls(calls, self._wanted)
        try:
            if any(field.source for field in calls.header.info):
                calls.search_table  # noqa: B018 (now, so that the first filter is as quick as any)
            found, total = variants.search(calls, self._wanted)
        except InputError as error:
            return [filters, remark(str(error))]
        row = self.controls.get("pick")
        table = variants.calls_table("Variants", found, calls.samples, total, pick=True)
        picked = [] if row is None else found[row : row + 1]  # the table may have become shorter
        reads = pileup(self.subject, picked[0], calls) if picked else []
        messages = [remark(self._message)] if self._message else []
        return [filters, table | {"data": {"pick": row}}, *messages, *reads]

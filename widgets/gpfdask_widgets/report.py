"""The figures of a run as one HTML file, which needs no network and no kernel."""

from pathlib import Path

from gpfdask.engine.pipeline import Pipeline
from gpfdask.storage.files import PathLike
from gpfdask_widgets.assets import as_json, bokeh_js, render, static
from gpfdask_widgets.blocks import Block
from gpfdask_widgets.figures import variants
from gpfdask_widgets.figures.amplicons import amplicons
from gpfdask_widgets.figures.blocked_time import blocked_time
from gpfdask_widgets.figures.consensus import consensus
from gpfdask_widgets.figures.copy_number import copy_number
from gpfdask_widgets.figures.coverage import coverage
from gpfdask_widgets.figures.identity import identity
from gpfdask_widgets.figures.plan import plan
from gpfdask_widgets.figures.raw_reads import raw_reads
from gpfdask_widgets.figures.results import results
from gpfdask_widgets.figures.skew import skew
from gpfdask_widgets.figures.status import status
from gpfdask_widgets.figures.structural import passing_events
from gpfdask_widgets.figures.tumours import tumours
from gpfdask_widgets.figures.verdicts import verdicts
from gpfdask_widgets.selection import Filter
from gpfdask_widgets.subject import Subject


def add_report(pipeline: Pipeline, path: PathLike) -> Pipeline:
    """Have each run of the pipeline write a report, which appears with its other outputs."""
    pipeline.reports[Path(path)] = report
    return pipeline


def report(pipeline: Pipeline) -> str:
    assert pipeline.record
    subject = Subject(pipeline.record, list(pipeline.processes.values()))
    sections = {
        "Verdicts": verdicts(subject.record),
        "Results": [*status(subject), *results(subject.record), *_first_variants(subject)],
        "Most severe": variants.most_severe(subject.calls),
        "Structural variants": passing_events(subject.record.staged),
        "Copy number": copy_number(subject.record),
        "Tumours": tumours(subject.record),
        "Coverage": coverage(subject.record),
        "Amplicons": amplicons(subject.record),
        "Consensus": consensus(subject.record),
        "Identity": identity(subject.record),
        "Raw reads": raw_reads(subject.record),
        "Plan": plan(subject),
        "Partition skew": skew(subject.record),
        "Blocked time": blocked_time(subject),
    }
    sections = {heading: blocks for heading, blocks in sections.items() if blocks}
    return page(f"gpfdask: {pipeline.name}", sections)


def page(title: str, sections: dict[str, list[Block]]) -> str:
    parts = {
        "script": static("draw.js", "charts.js"),
        "style": static("style.css"),
        "bokeh": bokeh_js(),
    }
    parts |= {"title": title, "blocks": as_json(list(sections.values()))}
    return render("report.html", headings=list(sections), **parts)


def _first_variants(subject: Subject) -> list[Block]:
    if not (calls := subject.calls):
        return []
    found, _ = variants.search(calls, Filter())
    return [variants.calls_table("Variants", found, calls.samples)]

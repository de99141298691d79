"""Tables of variants."""

import itertools
import re
from collections.abc import Sequence

import pandas as pd

from gpfdask.families.fields import INHERITANCE, MODES
from gpfdask.messages import some_of
from gpfdask.variants.consequences import (
    CONSEQUENCE,
    GENE,
    PROTEIN_CHANGE,
    SEVERITY,
    TERMS,
    TRANSCRIPT,
)
from gpfdask.variants.frequencies import frequency_fields
from gpfdask_widgets import selection
from gpfdask_widgets.assets import spelled
from gpfdask_widgets.blocks import Block, html, remark, table
from gpfdask_widgets.calls import Call, Calls
from gpfdask_widgets.selection import Filter

MOST_ROWS, MOST_SAMPLES, LONGEST_ANNOTATION = 100, 12, 60
MOST_CARRIERS = 4  # that a cell names
HEADINGS = {
    GENE.key: "Gene",
    CONSEQUENCE.key: "Consequence",
    PROTEIN_CHANGE.key: "Protein",
    INHERITANCE.key: "Inheritance",
}
FOR_RESEARCH = "These are predictions for research, not for diagnosis."


def controls(calls: Calls, wanted: Filter) -> Block:
    """Only those for fields that the variants have."""
    keys = {field.key for field in calls.header.info}
    choices = {
        "terms": TERMS if CONSEQUENCE.key in keys else {},
        "frequencies": [field.key for field in frequency_fields(calls.header)],
        "modes": MODES if INHERITANCE.key in keys else (),
    }
    return html("filters", **choices) | {"data": wanted._asdict()}


def search(calls: Calls, wanted: Filter) -> tuple[list[Call], int | None]:
    """The first calls that pass, and how many there are, unless that would take a search."""
    if wanted.is_by_place:
        return list(itertools.islice(calls.within(wanted.region_in(calls)), MOST_ROWS + 1)), None
    rows = selection.selected(calls, wanted)
    return calls.numbered(rows[:MOST_ROWS]), len(rows)


def most_severe(calls: Calls | None) -> list[Block]:
    """Nothing for variants without consequences."""
    if not calls or all(field.key != CONSEQUENCE.key for field in calls.header.info):
        return []
    rows = selection.most_severe(calls)
    found = calls.numbered(rows[:MOST_ROWS])
    order = "Those of high severity come first, and among them the rarest."
    title = "Variants that pass their filters and change a protein or its splicing"
    return [calls_table(title, found, calls.samples, len(rows)), remark(f"{order} {FOR_RESEARCH}")]


def calls_table(
    title: str,
    calls: Sequence[Call],
    samples: Sequence[str],
    total: int | None = None,
    pick: bool = False,
) -> Block:
    shown = [call.abridged() for call in calls[:MOST_ROWS]]
    keys = _annotation_keys(shown)
    names = ["Contig", "Position", "ID", "REF", "ALT", "QUAL", "Filter"]
    rows = [
        (
            *call[: len(names)],
            *(_cell(call.annotations[key]) for key in keys),
            *genotype_cells(call.genotypes, samples),
        )
        for call in shown
    ]
    names += [*(HEADINGS.get(key, key) for key in keys), *genotype_headings(samples)]
    note = f"{len(shown)}"
    if (total or len(calls)) > len(shown):
        note = f"the first {note}" + (f" of {total:,}" if total else "")
    return table(title, pd.DataFrame(rows, columns=names), range(len(shown) * pick), note)


def genotype_headings(samples: Sequence[str]) -> Sequence[str]:
    """A column for each sample or, if they are many, one that names the carriers."""
    return samples if len(samples) <= MOST_SAMPLES else ["Carriers"]


def genotype_cells(genotypes: Sequence[str], samples: Sequence[str]) -> Sequence[str]:
    """A row's cells under `genotype_headings`."""
    if len(samples) <= MOST_SAMPLES:
        return genotypes
    called = zip(samples, genotypes, strict=True)
    return [some_of([f"{name}: {own}" for name, own in called if has_alt(own)], MOST_CARRIERS)]


def has_alt(genotype: str) -> bool:
    return bool(re.match(r"\S*[1-9]", genotype))


def _annotation_keys(calls: Sequence[Call]) -> list[str]:
    keys = dict.fromkeys(calls[0].annotations if calls else ())
    copied = (key for key in keys if key not in (*HEADINGS, SEVERITY.key, TRANSCRIPT.key))
    return [*(key for key in HEADINGS if key in keys), *copied]


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(_cell(one) or "." for one in value)
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    text = re.sub(r"(?<=\d[A-Z]{3})[A-Z]{6,}\*?", "…", spelled(value))  # a frameshift's protein
    return text if len(text) <= LONGEST_ANNOTATION else f"{text[:LONGEST_ANNOTATION]}…"

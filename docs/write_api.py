"""Writes docs/api.md from the public names and their docstrings: python docs/write_api.py"""

import importlib
import inspect
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
GUIDES = {
    "gpfdask": "[Running](running.md), [Pipelines](pipelines.md) and [Steps](steps.md)",
    "gpfdask.regions": "[Region queries](regions.md)",
    "gpfdask.arrays": "[Matrices](arrays.md). Each `row_NAME` has a twin, `col_NAME`",
    "gpfdask.workflows.experiments": "[Matrices](arrays.md#experiments)",
    "gpfdask.workflows.simulation": "[Notebooks](notebooks.md#the-notebooks)",
    "gpfdask.workflows.regions_demo": "[Notebooks](notebooks.md#the-notebooks)",
    "gpfdask.blast": "[BLAST](blast.md)",
    "gpfdask_widgets": "[Notebooks](notebooks.md)",
}
INTRODUCTION = """# API reference

The public names. `help(name)` has the whole docstring, the types and the methods. A name that is in
no page of these docs is private, and may change.
"""


def parameters(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return ""
    listed = inspect.signature(value).parameters.values()
    plain = [one.replace(annotation=one.empty, default=_shown(one.default)) for one in listed]
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


def _shown(default):
    is_plain = isinstance(default, str | int | float | tuple | None)
    return default if is_plain or default is inspect.Parameter.empty else ...


def row(name, value):
    summary = " ".join(inspect.cleandoc(value.__doc__ or "").split("\n\n")[0].split())
    return f"| `{name}{parameters(value)}` | {summary} |"


def is_twin(name):
    return name.startswith("col_") and name != "col_grid"


def section(name):
    module = importlib.import_module(name)
    members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    rows = [
        row(name, value) for name, value in members.items() if callable(value) and not is_twin(name)
    ]
    return "\n".join(
        [f"## `{name}`\n", f"See {GUIDES[name]}.\n", "| Name | Is |", "|---|---|", *rows, ""]
    )


def page():
    return "\n".join([INTRODUCTION, *map(section, GUIDES)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

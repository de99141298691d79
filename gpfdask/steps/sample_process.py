"""Gives each of a step's inputs, one for each sample, its output, its path and its label."""

from collections.abc import Sequence
from typing import Any

from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.engine.resource import Resource, as_list
from gpfdask.errors import PipelineError
from gpfdask.storage.files import PathLike, Paths

Samples = SAMBundle | Sequence[SAMBundle]
Rows = SAMBundle | VCFBundle | Sequence[SAMBundle | VCFBundle]


def outputs_for(name: str, inputs: Sequence[Resource], given: Any) -> list[Any]:
    """One output for each input: those given, or new bundles that are named after the step."""
    if not inputs:
        raise PipelineError(f"'{name}' has no input")
    if given:
        return one_for_each(name, inputs, given, "output")
    kinds = [VCFBundle if isinstance(one, VCFBundle) else SAMBundle for one in inputs]
    if len(kinds) == 1:
        return [kinds[0](name)]
    return [kind(f"{name}.{number}") for number, kind in enumerate(kinds, 1)]


def paths_for(name: str, inputs: Sequence[Resource], given: Paths) -> list[PathLike]:
    return one_for_each(name, inputs, given, "path")


def one_for_each(name: str, inputs: Sequence[Resource], given: Any, what: str) -> list[Any]:
    if len(listed := as_list(given)) != len(inputs):
        raise PipelineError(f"'{name}' needs one {what} for each of its inputs")
    return listed


def labels_of(name: str, inputs: Sequence[Resource]) -> list[str]:
    """The name under which a step's counts for each input go into the record of the run.

    The ready pipelines name a sample's reads as in "aligned mother", which gives "align mother".
    """
    if len(inputs) == 1:
        return [name]
    tags = [one.name.partition(" ")[2] for one in inputs]
    if not all(tags) or len(set(tags)) < len(tags):
        tags = [one.name for one in inputs]
    return [f"{name} {tag}" for tag in tags]

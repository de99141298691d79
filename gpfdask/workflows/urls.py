"""Lets the files that a ready pipeline is given be URLs."""

import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec

from gpfdask.engine.pipeline import Pipeline
from gpfdask.storage.provenance import python_command
from gpfdask.storage.remote_files import Mirror

Arguments = ParamSpec("Arguments")

OUTPUTS = "output", "metrics", "table", "out", "structural"
INPUTS = (
    *("reference", "known_sites", "intervals", "ploidy_regions", "apply_table", "pedigree"),
    *("samplesheet", "first", "second", "bam", "reads", "gvcfs", "query"),
    *("germline_resource", "panel_of_normals", "primers"),
    *("truth", "calls", "regions", "strata"),
    *("variants", "genes"),
)


def accepting_urls(make: Callable[Arguments, Pipeline]) -> Callable[Arguments, Pipeline]:
    """Decorate a function that makes a pipeline, so that it gets local paths in place of URLs.

    Inputs are fetched at once, into the `Mirror` whose block this is. Outside of one, the pipeline
    gets a mirror of its own in the working folder, and uploads its outputs as its run ends.
    The call, without the secrets of its links, becomes the pipeline's `command`.
    """
    names = list(inspect.signature(make).parameters)

    @functools.wraps(make)
    def make_with_copies(*positional: Any, **named: Any) -> Pipeline:
        given = dict(zip(names, positional, strict=False)) | named
        given |= {name: list(one) for name, one in given.items() if isinstance(one, Iterator)}
        current = Mirror.current()
        mirror = current or Mirror.for_output(given.get("output") or given.get("out"), Path())
        with mirror.being_current():
            # The outputs come first, since it takes the least time to find a fault with them.
            local = given | {name: mirror.output(given[name]) for name in OUTPUTS if name in given}
            local |= {name: _fetched(given[name], mirror) for name in INPUTS if name in given}
            pipeline = make(
                *(local[name] for name in names[: len(positional)]),
                *positional[len(names) :],
                **{name: local[name] for name in named},
            )
        pipeline.command = python_command(make.__name__, given)
        pipeline.mirror = None if current else mirror
        return pipeline

    return make_with_copies


def _fetched(files: Any, mirror: Mirror) -> Any:
    is_several = isinstance(files, list | tuple | set)
    return [mirror.input(one) for one in files] if is_several else mirror.input(files)

"""The interval files that the callers' settings name, read once for all processes of a run."""

from collections.abc import Callable
from pathlib import Path

from gpfdask.caller.ploidy import read_rules
from gpfdask.caller.settings import CallSettings
from gpfdask.engine.run import Run
from gpfdask.formats.fasta import Reference
from gpfdask.formats.intervals import Interval, read_intervals
from gpfdask.storage.files import PathLike, existing

Reader = Callable[[Path, Reference, Callable[[str], None]], list[Interval]]


def load_intervals(settings: CallSettings, reference: Reference, run: Run) -> list[Interval]:
    """The intervals to call in, or none if all of the genome is called."""
    return _load(settings.intervals, read_intervals, reference, run)


def load_ploidy_regions(settings: CallSettings, reference: Reference, run: Run) -> list[Interval]:
    return _load(settings.ploidy_regions, read_rules, reference, run)


def _load(given: PathLike | None, read: Reader, reference: Reference, run: Run) -> list[Interval]:
    if not given:
        return []
    run.protect(path := existing(given))
    return run.once((read, path, reference), lambda: read(path, reference, run.note))

"""The first pass over large text files, shared among the workers and kept as a checkpoint."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple

from gpfdask.engine.checkpoints import Checkpoint
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks, tasks_of_rows, total
from gpfdask.errors import InputError
from gpfdask.formats import segments, text
from gpfdask.formats.plain_copies import PlainCopy
from gpfdask.formats.segments import AnyDivisible, Segment
from gpfdask.formats.text import TextFile
from gpfdask.storage.files import fingerprint

SHORTEST_SEGMENT = 1 << 25  # bytes of the file
FEWEST_SEGMENTS, MOST_SEGMENTS = 4, 128  # fewer do not make up for inflating four times
KEPT = "scan"


class Scanned(NamedTuple, Generic[AnyDivisible]):
    survey: AnyDivisible
    file: TextFile


class _Job(NamedTuple):
    survey: Any
    checkpoint: Checkpoint
    scratch: Path
    segments: list[Segment]  # none if one task is to read it all


def scan_files(
    step: str, surveys: Sequence[AnyDivisible], run: Run, copied: float = 0
) -> list[Scanned[AnyDivisible]]:
    """Pass each file through its blank survey.

    For each byte of a compressed file, so many bytes of its text may be `copied` to scratch.
    """
    sizes = [survey.path.stat().st_size for survey in surveys]
    length = max(sum(sizes) // sum(run.threads), SHORTEST_SEGMENT)
    jobs = [
        _job(survey, round(size / length), run) for survey, size in zip(surveys, sizes, strict=True)
    ]
    done = {number: kept for number, job in enumerate(jobs) if (kept := _recalled(job))}
    if large := [n for n, job in enumerate(jobs) if job.segments and n not in done]:
        with contextlib.suppress(InputError):
            done |= zip(large, _in_segments(step, [jobs[n] for n in large], run), strict=True)
    if rest := [number for number in range(len(jobs)) if number not in done]:
        rows = ((jobs[n], run.scratch, int(copied * sizes[n])) for n in rest)
        whole = tasks_of_rows("scan", _whole, rows)
        done |= zip(rest, run.gather(step, whole), strict=True)
    return [done[number] for number in range(len(jobs))]


def _job(survey: segments.Divisible, count: int, run: Run) -> _Job:
    run.protect(path := survey.path)
    facts = {"the file": fingerprint(path)}
    # The result goes to the client at once, so only a later run has a use for a checkpoint.
    checkpoint = run.checkpoint(f"check {path}", facts) if run.workspace else Checkpoint()
    is_cut = count >= FEWEST_SEGMENTS and segments.can_be_cut(path)
    count = min(count, MOST_SEGMENTS) if is_cut else 0
    parts = [Segment(path, number, count) for number in range(count)]
    return _Job(survey, checkpoint, checkpoint.folder or run.scratch, parts)


def _recalled(job: _Job) -> Scanned | None:
    kept: Scanned | None = job.checkpoint.find(KEPT)
    is_usable = kept and type(kept.survey) is type(job.survey) and kept.file.is_whole()
    return kept if is_usable else None


def _whole(job: _Job, scratch: Path, room: int) -> Scanned:
    survey = copy.deepcopy(job.survey)  # a task may run twice
    plain = PlainCopy.new(scratch, room) if room and text.compression_of(survey.path) else None
    file = text.scan(survey.path, survey, job.scratch, plain)
    job.checkpoint.keep(KEPT, Scanned(survey, file))  # which outlives the copy
    return Scanned(survey, dataclasses.replace(file, copy=plain))


def _in_segments(step: str, jobs: Sequence[_Job], run: Run) -> list[Scanned]:
    def gathered(phase: str, groups: Sequence[Sequence[Any]]) -> list[list[Any]]:
        results = iter(run.gather(f"{step}: {phase}", list(itertools.chain(*groups))))
        return [[next(results) for _ in group] for group in groups]

    for job in jobs:
        segments.glance(job.survey)
    traces = gathered("first pass", [tasks("trace", segments.trace, job.segments) for job in jobs])
    indexing = [
        tasks("index", segments.index, job.segments, segments.windows(traced), shared(job.scratch))
        for job, traced in zip(jobs, traces, strict=True)
    ]
    files, surveying = [], []
    for job, indexed in zip(jobs, gathered("second pass", indexing), strict=True):
        file, cuts = segments.join(job.survey.path, indexed, job.survey.lines_per_record)
        arguments = shared(job.survey), shared(file), cuts, cuts[1:]
        surveying.append(tasks("survey", segments.survey, *arguments))
        files.append(file)
    surveys = run.gather(step, list(map(total, surveying)), list(itertools.chain(*surveying)))
    return [
        job.checkpoint.keep(KEPT, Scanned(survey, file))
        for job, survey, file in zip(jobs, surveys, files, strict=True)
    ]

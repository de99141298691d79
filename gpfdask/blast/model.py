"""Predicts how long a search takes when it is split, and so chooses the split."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.blast.batches import Rounds
from gpfdask.blast.database import Database

DISPATCH_SECONDS = 0.003  # the scheduler's, for the three tasks of a part; they do not overlap
WORTHWHILE = 1.05  # more workers are used only if they are faster by this factor
MANY_WORKERS = 4096
TRUST_IN_TYPICAL = 0.03  # against one measured task
FIT_STEPS = 50

# Seconds for a letter of query against a letter of database, on one Neoverse core.
TYPICAL_PAIRS = {"megablast": 3e-14, "blastn": 1e-12, "blastp": 5e-11, "translated": 1.2e-11}


class Split(NamedTuple):
    parts: int
    groups: int

    @property
    def workers(self) -> int:
        """Threads, each of which runs one BLAST+ at a time."""
        return self.parts * self.groups


class Timing(NamedTuple):
    """A measured task, and how often it has paid each cost of a `SpeedModel`."""

    amounts: tuple[float, ...]
    seconds: float


def searching(query_letters: float, database_letters: float) -> tuple[float, ...]:
    return 1, query_letters, database_letters, query_letters * database_letters, 0, 0


def merging(query_letters: float, parts: int) -> tuple[float, ...]:
    return 0, 0, 0, 0, parts, query_letters * (parts > 1)


class SpeedModel(NamedTuple):
    """The seconds that each thing costs. A split divides only those that grow with the database."""

    start: float  # of BLAST+
    query_letter: float
    database_letter: float
    letter_pair: float
    merged_part: float
    merged_query_letter: float  # the second pass, for the most part

    @staticmethod
    def typical(program: str, task: str) -> "SpeedModel":
        kind = task if task in TYPICAL_PAIRS else program
        pair = TYPICAL_PAIRS.get(kind, TYPICAL_PAIRS["translated"])
        return SpeedModel(0.12, 1e-6, 2e-9, pair, 1e-3, 1e-7)

    def fitted(self, timings: Sequence[Timing]) -> "SpeedModel":
        """Least squares of the relative errors. Costs that the tasks do not tell apart stay near
        their present values, and none can turn negative, since their logarithms are fitted.
        """
        amounts = np.array([timing.amounts for timing in timings], float).reshape(-1, len(self))
        measured = np.log([timing.seconds for timing in timings])
        logs = before = np.log(self)
        for _ in range(FIT_STEPS):  # of Gauss and Newton
            costs = amounts * np.exp(logs)
            seconds = costs.sum(axis=1)
            slopes = np.vstack([costs / seconds[:, None], TRUST_IN_TYPICAL * np.eye(len(self))])
            errors = np.append(measured - np.log(seconds), TRUST_IN_TYPICAL * (before - logs))
            logs = logs + np.linalg.lstsq(slopes, errors)[0].clip(-1, 1) / 2
        return SpeedModel(*np.exp(logs).tolist())

    def seconds(self, amounts: Iterable[float]) -> float:
        return sum(cost * amount for cost, amount in zip(self, amounts, strict=True))


@dataclass(frozen=True)
class Forecast:
    """The model, applied to some queries and a database. A worker is one thread here."""

    model: SpeedModel
    rounds: Rounds
    database: Database

    def seconds(self, split: Split) -> float:
        """With a worker for each part in each group."""
        whole, loads = self.database, [0.0] * split.groups
        parts = min(split.parts, whole.sequences)
        even = math.ceil(whole.sequences / parts) * whole.letters / whole.sequences
        batches = self.rounds.batches(split.groups)
        for number, letters in enumerate(map(self.rounds.letters, batches)):
            tasks = searching(letters, max(even, whole.longest)), merging(letters, parts)
            loads[number % split.groups] += sum(map(self.model.seconds, tasks))
        return max(loads) + DISPATCH_SECONDS * parts * len(batches)

    def best(self, workers: int, most_groups: int = MANY_WORKERS) -> Split:
        """The smallest split that is about as fast as any. It keeps BLAST+'s rounds whole."""
        most_groups = max(min(most_groups, workers, len(self.rounds)), 1)
        seconds = {
            split: self.seconds(split)
            for groups in _some_up_to(most_groups)
            for split in (Split(parts, groups) for parts in _some_up_to(workers // groups))
        }
        enough = WORTHWHILE * min(seconds.values())
        fast = [split for split in seconds if seconds[split] <= enough]
        return min(fast, key=lambda split: (split.workers, seconds[split]))

    @property
    def limit(self) -> Split:
        """Where splitting stops paying, however many workers there are."""
        return self.best(MANY_WORKERS)

    def curve(self, workers: Iterable[int] = range(1, 65)) -> pd.DataFrame:
        """For each number of workers: the split, its seconds, and the speed-up over one worker."""
        splits = {count: self.best(count) for count in workers}
        curve = pd.DataFrame(splits.values(), index=pd.Index(splits, name="workers"))
        curve["seconds"] = list(map(self.seconds, splits.values()))
        return curve.assign(speedup=self.seconds(Split(1, 1)) / curve["seconds"])


def _some_up_to(most: int) -> set[int]:
    """Numbers from 1 to `most`, about a tenth apart."""
    return set(
        np.geomspace(1, most, 1 + math.ceil(10 * math.log(most))).round().astype(int).tolist()
    )

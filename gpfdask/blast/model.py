"""Predicts how long a search takes when it is split, and so chooses the split."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfdask.blast.batches import Rounds
from gpfdask.blast.database import Database

DISPATCH_SECONDS = 0.003  # assumed: the scheduler hands out the tasks of one part after another
WORTHWHILE = 1.1  # twice the workers are used only if they are faster by this factor
MANY_WORKERS = 4096
TRUST_IN_TYPICAL = 0.03  # against one measured task
FIT_STEPS = 50

# Seconds for a letter of query against a letter of database, as measured on one ARM core.
TYPICAL_PAIRS = {"megablast": 3e-14, "blastn": 1e-12, "blastp": 5e-11, "translated": 1.2e-11}

Amount = Any  # a number, or an array of them


class Split(NamedTuple):
    parts: int
    groups: int

    @property
    def workers(self) -> int:
        """Threads, each of which runs one BLAST+ at a time."""
        return self.parts * self.groups


class Timing(NamedTuple):
    """A measured task, and how often it has paid each cost of a `SpeedModel`."""

    amounts: tuple[Amount, ...]
    seconds: float


def searching(query_letters: Amount, database_letters: float) -> tuple[Amount, ...]:
    return 1, query_letters, database_letters, query_letters * database_letters, 0, 0


def merging(query_letters: Amount, parts: int) -> tuple[Amount, ...]:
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

    def seconds(self, amounts: Iterable[Amount]) -> Amount:
        return sum(cost * amount for cost, amount in zip(self, amounts, strict=True))


@dataclass(frozen=True)
class Forecast:
    """The model, applied to some queries and a database. A worker is one thread here."""

    model: SpeedModel
    rounds: Rounds
    database: Database

    def seconds(self, split: Split) -> float:
        """The predicted time of a split, with a worker for each part in each group."""
        whole, letters = self.database, self.rounds.letters(split.groups).astype(float)
        parts = min(split.parts, whole.sequences)
        even = math.ceil(whole.sequences / parts) * whole.letters / whole.sequences
        tasks = searching(letters, max(even, whole.longest)), merging(letters, parts)
        groups = np.arange(len(letters)) % split.groups
        loads = np.bincount(groups, sum(map(self.model.seconds, tasks)), minlength=1)
        return float(loads.max()) + DISPATCH_SECONDS * parts * len(letters)

    def best(self, workers: int, most_groups: int = MANY_WORKERS) -> Split:
        """The fastest split in which every worker is worth having. BLAST+'s rounds stay whole."""
        most_groups = max(min(most_groups, workers, len(self.rounds)), 1)
        splits = (
            Split(parts, groups)
            for groups in _some_up_to(most_groups)
            for parts in _some_up_to(workers // groups)
        )
        return min(splits, key=lambda one: self.seconds(one) * WORTHWHILE ** math.log2(one.workers))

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


def _some_up_to(most: int) -> list[int]:
    """1, numbers that are about a tenth apart, and `most`."""
    return sorted({most, *(round(1.1**power) for power in range(int(math.log(most, 1.1)) + 1))})

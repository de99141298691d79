"""The counts of the raw reads as tables by lane, and what is wrong with a lane."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpfdask.formats.header import SamHeader
from gpfdask.qc import histograms
from gpfdask.qc import raw_reads as raw
from gpfdask.qc.verdicts import Finding, Thresholds, level_above, level_below, percent
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

SHORTEST_INSERT = 15  # a read with fewer bases before its adapter is a dimer
FEWEST_TO_NAME = 10  # reads with an adapter. Chance gives each kind about one read in 500
SHARES = ["q20", "q30", "gc", "adapters", "dimers", "poly_g"]
BY_LANE = ["sample", "lane", "mate", "reads", "bases", *SHARES, "adapter"]
BY_CYCLE = ["sample", "lane", "mate", "cycle", "reads", "quality", "q30", *"ACGTN", "adapters"]


class Lanes(dict[tuple[str, int], Array]):
    """One sample's counts from `raw_reads`, by the ID of the read group and the mate (1 or 2)."""

    @staticmethod
    def of(header: SamHeader, reads: Reads) -> "Lanes":
        names = [*(group["ID"] for group in header.read_groups), ""]
        counted = raw.count_by_cycle(reads).items()
        return Lanes({(names[group], mate + 1): counts for (group, mate), counts in counted})

    @staticmethod
    def from_json(rows: list[Any]) -> "Lanes":
        return Lanes({(lane, mate): np.array(counts, np.int64) for lane, mate, counts in rows})

    def to_json(self) -> list[Any]:
        return [[*key, counts.tolist()] for key, counts in sorted(self.items())]

    def __add__(self, other: "Lanes") -> "Lanes":
        both = {key: histograms.added(self[key], own) for key, own in other.items() if key in self}
        return Lanes(self | other | both)

    def tables(self, sample: str) -> dict[str, pd.DataFrame]:
        lanes, cycles, whole = [], [], self.by_lane()
        for (lane, mate), counts in sorted(self.items()):
            kind, name = _adapter_of(whole[lane])
            labels = {"sample": sample, "lane": lane, "mate": mate}
            lanes.append(labels | _totals(counts, kind) | {"adapter": name})
            cycles.append(pd.DataFrame(labels | _by_cycle(counts, kind)))
        return {
            "lanes": pd.DataFrame(lanes, columns=BY_LANE),
            "cycles": pd.concat(cycles) if cycles else pd.DataFrame(columns=BY_CYCLE),
        }

    def by_lane(self) -> dict[str, Array]:
        """The sum of each lane's mates."""
        sums: dict[str, Array] = {}
        for (lane, _), counts in sorted(self.items()):
            sums[lane] = histograms.added(sums[lane], counts) if lane in sums else counts
        return sums

    def figures(self) -> pd.DataFrame:
        """A row for each lane."""
        rows = {lane: _totals(own, _adapter_of(own)[0]) for lane, own in self.by_lane().items()}
        return pd.DataFrame.from_dict(rows, "index", columns=["reads", "bases", *SHARES])


def overall(lanes: pd.DataFrame) -> dict[str, float]:
    """The shares of a whole sample, from `Lanes.figures`."""
    figures = {}
    for name in SHARES:
        weights = lanes["bases" if name in ("q20", "q30", "gc") else "reads"][lanes[name].notna()]
        figures[name] = (lanes[name] * weights).sum() / (weights.sum() or np.nan)
    return figures


def findings(sample: str, lanes: pd.DataFrame, limits: Thresholds) -> Iterator[Finding]:
    """One for each kind of fault, which names the worst lane."""
    checks = [
        (
            "q20",
            level_below,
            limits.warn_q20_below,
            "Only {} of the bases{} have a quality of 20 or more.",
        ),
        (
            "adapters",
            level_above,
            limits.warn_adapters_above,
            "{} of the reads{} run into the adapter.",
        ),
        ("dimers", level_above, limits.warn_dimers_above, "{} of the reads{} are adapter dimers."),
        ("poly_g", level_above, limits.warn_poly_g_above, "{} of the reads{} end in poly-G."),
    ]
    for name, level_of, limit, words in checks:
        if faulty := {lane: x for lane, x in lanes[name].items() if level_of(x, limit)}:
            worst = max(faulty, key=lambda lane: abs(faulty[lane] - limit))
            others = f" (the worst of {len(faulty):,} such lanes)" * (len(faulty) > 1)
            where = f" of lane {worst}{others}" * (len(lanes) > 1)
            yield Finding(sample, "warn", words.format(percent(faulty[worst]), where))


def _adapter_of(counts: Array) -> tuple[int, str]:
    """The commonest kind, and its name if it stands out from what chance gives the others."""
    reads = counts[raw.ADAPTER :].sum(axis=1)
    kind, runner_up = np.argsort(-reads, kind="stable")[:2].tolist()
    is_clear = reads[kind] >= FEWEST_TO_NAME + 3 * reads[runner_up]
    return kind, list(raw.ADAPTERS)[kind] * bool(is_clear)


def _totals(counts: Array, kind: int) -> dict[str, Any]:
    sums, lengths = counts.sum(axis=1), np.arange(counts.shape[1])
    reads, bases = sums[raw.LENGTH], counts[raw.LENGTH] @ lengths
    rated = (bases - counts[raw.UNRATED] @ lengths) or np.nan
    return {
        "reads": reads,
        "bases": bases,
        "q20": sums[raw.Q20] / rated,
        "q30": sums[raw.Q30] / rated,
        "gc": (sums[raw.C] + sums[raw.G]) / (bases or np.nan),
        "adapters": sums[raw.ADAPTER + kind] / reads,
        "dimers": counts[raw.ADAPTER + kind, :SHORTEST_INSERT].sum() / reads,
        "poly_g": sums[raw.POLY_G] / reads,
    }


def _by_cycle(counts: Array, kind: int) -> dict[str, Any]:
    cycles = counts[:, :-1]
    reads, unrated = (own.sum() - own.cumsum()[:-1] for own in counts[[raw.LENGTH, raw.UNRATED]])
    rated = np.where(reads > unrated, reads - unrated, np.nan)
    return {
        "cycle": np.arange(len(reads)) + 1,
        "reads": reads,
        "quality": cycles[raw.QUALITY] / rated,
        "q30": cycles[raw.Q30] / rated,
        **dict(zip("ACGT", cycles / reads, strict=False)),
        "N": (reads - cycles[: raw.QUALITY].sum(axis=0)) / reads,
        "adapters": cycles[raw.ADAPTER + kind].cumsum() / counts[raw.LENGTH].sum(),
    }

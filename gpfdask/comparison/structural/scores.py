"""Gives each structural variant its verdict, and counts the verdicts by type, size and stratum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.comparison.alleles import CALLS, FILTERED, NO_GENOTYPE, TRUTH
from gpfdask.comparison.error_table import spelled_genotype
from gpfdask.comparison.scores import Regions, with_rates
from gpfdask.comparison.structural.events import CONTIG_BITS, SHORTEST, Event, as_records
from gpfdask.comparison.structural.matching import NONE, Events, distances, match, whole_events
from gpfdask.formats.fasta import Reference
from gpfdask.formats.structural_alleles import BND, TYPES
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array

ALL = "all"
SIZES = {SHORTEST: "50-299", 300: "300-999", 10**3: "1-10 kb", 10**4: "10-100 kb", 10**5: "100 kb+"}
COUNTS = "tp", "fp", "fn", "right_genotype", "wrong_genotype"


class StructuralScores(NamedTuple):
    scores: pd.DataFrame
    events: pd.DataFrame
    outside: tuple[int, int]  # events of the truth, and of the calls


def score(
    found: Sequence[Event],
    reference: Reference,
    regions: Regions,
    names: Sequence[str],
    strata: Sequence[Regions],
) -> StructuralScores:
    """A true event and its call count once, with the place, type and size of the true one."""
    everything, genome = as_records(found), reference.genome
    truth, calls, filtered = (
        whole_events(everything[everything.side == side]) for side in (TRUTH, CALLS, FILTERED)
    )
    truth = truth[_counts(truth)]
    partners = match(truth, calls)
    missed, is_found = np.flatnonzero(partners == NONE), partners != NONE
    excuses = np.full(len(truth), NONE)
    excuses[missed] = match(truth[missed], filtered)
    is_false = _counts(calls) & ~np.isin(np.arange(len(calls)), partners)

    is_filtered, is_missed = excuses != NONE, ~is_found & (excuses == NONE)
    groups = [
        (truth[is_found], calls[partners[is_found]], "tp", None),
        (truth[is_filtered], filtered[excuses[is_filtered]], "fn", "filtered"),
        (truth[is_missed], None, "fn", "missed"),
        (None, calls[is_false], "fp", "false"),
    ]
    table = pd.concat([_rows(*group) for group in groups], ignore_index=True)
    table = table.sort_values(["start", "end"], kind="stable")
    table = table[_lie_in(regions, table, genome)].reset_index(drop=True)

    sizes = np.searchsorted(list(SIZES), table["size"], "right") - 1
    members = [("", ALL, np.ones(len(table), bool))]
    members += [("", size, sizes == number) for number, size in enumerate(SIZES.values())]
    for name, own in zip(names, strata, strict=True):
        members.append((name, ALL, _lie_in(own, table, genome)))
    in_truth, in_calls = (
        int((~_lie_in(regions, own, genome)).sum()) for own in (truth, calls[_counts(calls)])
    )
    return StructuralScores(
        _counted(table, members), _named(table, reference), (in_truth, in_calls)
    )


def _counts(events: Events) -> Array:
    return (events["size"] >= SHORTEST) | (events["size"] == 0)


def _rows(
    truth: Events | None, calls: Events | None, verdict: str, cause: str | None
) -> pd.DataFrame:
    own = calls if truth is None else truth
    assert own is not None
    table = pd.DataFrame({name: own[name] for name in ("start", "end", "type", "size")})
    table["verdict"], table["cause"] = verdict, cause
    for role, events in ("truth", truth), ("calls", calls):
        if events is not None:
            genotypes = map(spelled_genotype, events.copies, events.ploidy)
            table[f"{role}_id"], table[f"{role}_gt"] = events.id, np.array(list(genotypes), object)
    if calls is not None:
        table["qual"] = np.where(np.isinf(calls.qual), np.nan, calls.qual)
    table["right_genotype"] = table["wrong_genotype"] = False
    if truth is not None and calls is not None:
        table["distance"] = distances(truth, calls)
        is_judged = (truth.ploidy != NO_GENOTYPE) & (calls.ploidy != NO_GENOTYPE) & (not cause)
        is_same = truth.copies * calls.ploidy == calls.copies * truth.ploidy
        table["right_genotype"], table["wrong_genotype"] = is_judged & is_same, is_judged & ~is_same
        table.loc[table.wrong_genotype, "cause"] = "genotype"
    return table


def _lie_in(regions: Regions, events: Events | pd.DataFrame, genome: Genome) -> Array:
    """All of an event must lie in one region; of a translocation, each end in one."""
    start, end = (_around(np.asarray(events[name]), genome) for name in ("start", "end"))
    is_point = start[1] == end[1]
    whole = regions.hold(np.where(is_point, start[0], start[1]), np.where(is_point, end[2], end[1]))
    by_ends = regions.hold(start[0], start[2]) & regions.hold(end[0], end[2])
    return np.where(np.asarray(events["type"]) == BND, by_ends, whole)


def _around(cuts: Array, genome: Genome) -> tuple[Array, Array, Array]:
    """Offsets in the genome, within each cut's contig: a base before it, it, and a base after."""
    contig, cut = np.divmod(cuts, 1 << CONTIG_BITS)
    first, length = genome.starts[contig], genome.lengths[contig]
    return first + (cut - 1).clip(0), first + cut, first + np.minimum(cut + 1, length)


def _counted(table: pd.DataFrame, members: Sequence[tuple[str, str, Array]]) -> pd.DataFrame:
    """A row for each stratum, size and type that has an event."""
    flags = table.assign(**{verdict: table.verdict == verdict for verdict in COUNTS[:3]})
    rows = []
    for stratum, size, is_member in members:
        for kind in (*TYPES, ALL):
            if len(own := flags[is_member & ((table.type == kind) | (kind == ALL))]):
                rows.append((stratum, size, kind, *own[list(COUNTS)].sum()))
    counts = pd.DataFrame(rows, columns=["stratum", "size", "type", *COUNTS])
    counts = counts.astype(dict.fromkeys(COUNTS, np.int64))
    right, wrong = counts.pop("right_genotype"), counts.pop("wrong_genotype")
    return with_rates(counts).assign(wrong_genotype=wrong, concordance=right / (right + wrong))


def _named(table: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    names = np.array(reference.synonyms.contigs.names, object)
    (contig, pos), (other, end) = (
        np.divmod(table[cut], 1 << CONTIG_BITS) for cut in ("start", "end")
    )
    places = {"contig": names[contig], "pos": pos, "end_contig": names[other], "end": end}
    sizes = table["size"].astype("Int64").replace(0, None)
    facts = ["verdict", "cause", "truth_id", "calls_id", "truth_gt", "calls_gt", "qual"]
    named = pd.DataFrame(places | {"type": table.type, "size": sizes}).join(table[facts])
    return named.assign(distance=table.distance.astype("Int64"))

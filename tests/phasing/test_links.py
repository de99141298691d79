"""Links, sets and seams, on made-up fragments."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.caller import records
from gpfdask.phasing import seams
from gpfdask.phasing.columns import Phase
from gpfdask.phasing.links import Links, Observations, links_between
from gpfdask.reads.contigs import Contigs
from gpfdask.variants import schema


def links_of(fragments, spacing=100, lead=35):
    """Fragments are counts of texts such as "0-1": the alleles at the first and third site."""
    each = [text for text, count in fragments.items() for _ in range(count)]
    seen = [
        (site, number, lead if allele == "0" else -lead)
        for number, text in enumerate(each)
        for site, allele in enumerate(text)
        if allele != "-"
    ]
    sites = max(map(len, fragments))
    found = links_between(
        Observations(*np.array(seen).T), np.arange(sites) * spacing, np.zeros(sites)
    )
    return sorted(zip(*(column.tolist() for column in found[:3]), strict=True))


@pytest.mark.parametrize(
    ("fragments", "links"),
    [
        ({"00": 1}, [(0, 1, False)]),
        ({"10": 1}, [(0, 1, True)]),
        ({"00": 1, "01": 1}, []),
        ({"00": 3, "01": 1}, []),
        ({"00": 8, "11": 7, "01": 1}, [(0, 1, False)]),
        ({"00": 240, "11": 235, "01": 12, "10": 13}, [(0, 1, False)]),
        ({"00": 10, "10": 10, "11": 10}, []),
        ({"00-": 10, "10-": 10, "11-": 10, "-11": 2}, []),
        ({"00-": 10, "10-": 10, "11-": 10, "-11": 6, "-00": 6}, []),
        ({"00-": 10, "10-": 10, "11-": 10, "-11": 9, "-00": 9}, [(1, 2, False)]),
        ({"0-1": 2, "-11": 2}, [(0, 2, True), (1, 2, False)]),
        ({"00-": 5, "-00": 5, "0-1": 1}, [(0, 1, False), (1, 2, False)]),
    ],
    ids=[
        "one fragment",
        "crossed",
        "a tie",
        "too few to outvote one",
        "a chimera among many",
        "an amplicon with 5% of chimeras",
        "three haplotypes",
        "a weak link of a doubted site",
        "one that a paralog's fragments give once in thirty",
        "a strong link of a doubted site",
        "mates that skip a site",
        "a chimera against two better links",
    ],
)
def test_which_links_are_believed(fragments, links):
    assert links_of(fragments) == links


def test_a_link_needs_good_bases_and_has_a_greatest_length():
    assert links_of({"00": 1}, spacing=1000) and not links_of({"00": 1}, spacing=1001)
    assert links_of({"00": 2}, lead=15) and not links_of({"00": 1}, lead=15)


def test_mates_that_overlap_are_one_fragment():
    def count(*leads):
        seen = Observations(np.array([0, 0, 1, 1]), np.zeros(4, int), np.array(leads))
        return len(links_between(seen, np.array([0, 50]), np.zeros(2)).first)

    assert (count(35, 35, 35, 35), count(15, 15, 15, 15), count(35, -35, 35, 35)) == (1, 0, 0)


SITES = 10


def plainly(edges):
    """Each site's GT and PS, by trying every phase of its set."""
    found = []
    for site in range(SITES):
        own = {site}
        for _ in range(SITES):
            own |= {x for one, other in edges if own & {one, other} for x in (one, other)}
        head, *rest = sorted(own)
        trials = itertools.product([False, True], repeat=len(rest))
        flips = ({head: False, **dict(zip(rest, trial, strict=True))} for trial in trials)
        inside = {pair: crossed for pair, crossed in edges.items() if pair[0] in own}
        fit = [f for f in flips if all((f[a] != f[b]) == x for (a, b), x in inside.items())]
        is_phased = fit and rest
        found.append(
            (["1|0" if fit[0][site] else "0|1"], [head + 1]) if is_phased else (["0/1"], None)
        )
    return found


@given(
    st.dictionaries(
        st.sampled_from(list(itertools.combinations(range(SITES), 2))), st.booleans(), max_size=10
    ),
    st.sets(st.integers(1, SITES - 1)),
)
def test_sets_are_those_of_trying_every_phase_wherever_the_cuts_are(edges, cuts):
    header = records.header(Contigs(("c",), np.array([100])), ["s"], False, False)
    at = np.arange(SITES)
    columns = {"contig": at * 0, "pos": at, "FORMAT/GT": pa.array([["0/1"]] * SITES)}
    table = schema.table_of(header, columns)
    first, second = np.array(list(edges), int).reshape(-1, 2).T
    links = Links(first, second, np.array(list(edges.values()), bool), first * 0)
    parts = [
        seams.phase_partition(table, (at >= start) & (at < end), Phase.of(table), links, at)
        for start, end in itertools.pairwise([0, *sorted(cuts), SITES])
    ]
    changes = seams.corrections([part.seams for part in parts])
    whole = pa.concat_tables(map(seams.corrected, (part.table for part in parts), changes))
    found = zip(whole["FORMAT/GT"].to_pylist(), whole["FORMAT/PS"].to_pylist(), strict=True)
    assert list(found) == plainly(edges)

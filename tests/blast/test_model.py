import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask as gpf
from gpfdask.blast import Record, SpeedModel, planning
from gpfdask.blast.batches import Rounds
from gpfdask.blast.flags import PROGRAMS
from gpfdask.blast.model import Forecast, Split, Timing, merging, searching
from tests.blast.sequences import text, theirs

TYPICAL = SpeedModel.typical("blastp", "blastp")


def rounds(lengths):
    return Rounds([Record(b"", b"A" * length) for length in lengths], PROGRAMS["blastp"])


def forecast(lengths, sequences, longest=400):
    database = SimpleNamespace(sequences=sequences, letters=400 * sequences, longest=longest)
    return Forecast(TYPICAL, rounds(lengths), database)


def test_the_fit_finds_the_costs_behind_noisy_tasks():
    true, rng = SpeedModel(0.4, 2e-5, 2e-8, 1e-11, 0.02, 1e-5), np.random.default_rng(0)
    sizes = list(itertools.product([100, 3000, 50_000], [1e5, 1e7, 1e9])) * 5
    amounts = [
        *itertools.starmap(searching, sizes),
        *(merging(q, p) for q, _ in sizes for p in (2, 30)),
    ]
    timings = [Timing(one, true.seconds(one) * rng.lognormal(0, 0.05)) for one in amounts]
    assert TYPICAL.fitted(timings) == pytest.approx(true, rel=0.15, abs=0)


def test_one_task_moves_only_the_cost_that_dominates_it():
    assert TYPICAL.fitted([]) == pytest.approx(TYPICAL, abs=0, rel=1e-9)
    amounts = searching(5000, 1e9)
    fitted = TYPICAL.fitted([Timing(amounts, 3 * TYPICAL.seconds(amounts))])
    assert fitted.letter_pair == pytest.approx(3 * TYPICAL.letter_pair, rel=0.05, abs=0)
    assert fitted.start == pytest.approx(TYPICAL.start, rel=0.05)


def test_splitting_pays_for_longer_with_a_longer_query():
    limits = [forecast([length], 100_000).limit for length in (100, 1000, 5000)]
    assert limits == sorted(set(limits)) and {split.groups for split in limits} == {1}
    curve = forecast([1000], 100_000).curve()
    assert curve.speedup[1] == 1 and (curve.speedup <= curve.index).all()
    assert curve.speedup.is_monotonic_increasing
    assert curve.speedup[64] > 4 and curve.parts[64] <= 1.2 * limits[1].parts < 64


def test_what_cannot_be_split_is_not():
    assert forecast([300], 10).best(64) == Split(1, 1)
    assert forecast([5000], 100_000, longest=39_900_000).best(64) == Split(1, 1)


def test_many_queries_go_to_groups_as_far_as_memory_allows():
    many = forecast([400] * 6400, 2000)
    assert many.best(64).groups > 16
    assert many.best(64, most_groups=2).groups == 2


@given(st.lists(st.integers(0, 12_000), max_size=60), st.integers(1, 9))
def test_batches_hold_each_query_once_and_end_where_blast_would_pause(lengths, groups):
    pauses, letters = {len(lengths)}, 0
    for place, length in enumerate(lengths, 1):
        if (letters := letters + length) >= 10_000:
            pauses.add(place)
            letters = 0
    batches = rounds(lengths).batches(groups)
    assert all(batches) and list(itertools.chain(*batches)) == list(range(len(lengths)))
    assert groups > len(pauses) or {batch.stop for batch in batches} <= pauses


def test_a_long_search_starts_with_trials_and_the_next_does_not(client, small, monkeypatch):
    monkeypatch.setattr(planning, "LONG_SECONDS", 0)
    expected = theirs("blastp", *small.searches["blastp"], evalue=0.125)
    for has_trials in (True, False):
        pipeline = gpf.Pipeline()
        process = gpf.BlastProcess("hits", "blastp", *small.searches["blastp"], evalue=0.125)
        hits = pipeline.add_process(process).output
        record = pipeline.run(client)
        assert ("time some trials" in set(record.tasks.step)) == has_trials
        assert text(hits.value) == expected and hits.value.forecast.model != TYPICAL

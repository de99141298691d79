import numpy as np

from gpfdask.intervals.neighbours import BATCH, Pairing, matches
from gpfdask.intervals.places import Intervals


def test_a_sweep_goes_on_where_a_full_batch_ends():
    """Small cases are compared with plain loops in the tests of regions."""
    random, count = np.random.default_rng(1), 2 * BATCH + 5
    start = np.sort(random.integers(10**6, size=count))
    end = start + np.where(np.arange(count) % 50_000, random.integers(1, 9, count), 10**6)
    both, zeros = Intervals(start, end, np.zeros(count, np.int8)), np.zeros(count, np.int32)
    pairing = Pairing.of_runs(zeros, zeros[:2], zeros, zeros[:2])
    pairs, anchors, counts = np.hstack(
        [(one.pairs, one.anchors, one.counts) for one in matches(both, both, zeros, pairing)]
    )
    expected = start.searchsorted(end) - np.sort(end).searchsorted(start, "right")
    assert np.array_equal(pairs * count + anchors, np.arange(2 * count))
    assert np.array_equal(counts, np.tile(expected, 2))

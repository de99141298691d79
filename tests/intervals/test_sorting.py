import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.intervals.sorting import sort_order, sorted_by_start


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3) | st.integers(0, 2**63 - 1))))
def test_the_order_is_pythons(rows):
    keys = np.array(rows, np.int64).reshape(-1, 2).T
    assert sort_order(*keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(st.data(), st.integers(0, 61), st.integers(0, 36), st.sampled_from([0, 5 << 38, 1 << 61]))
def test_intervals_are_sorted_whether_or_not_each_fits_a_word(data, start_bits, length_bits, base):
    pairs = st.tuples(st.integers(0, 1 << start_bits), st.integers(0, 1 << length_bits))
    drawn = [*data.draw(st.lists(pairs)), ((1 << start_bits) - 1, (1 << length_bits) - 1), (0, 0)]
    rows = [(base + start, base + start + length) for start, length in drawn]
    starts, ends = sorted_by_start(*np.array(rows, np.int64).T.copy())
    assert list(zip(starts, ends, strict=True)) == sorted(rows, key=lambda row: row[0])

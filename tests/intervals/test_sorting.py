import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.intervals.sorting import sort_order


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3) | st.integers(0, 2**63 - 1))))
def test_the_order_is_pythons(rows):
    keys = np.array(rows, np.int64).reshape(-1, 2).T
    assert sort_order(*keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)

import numba
import numpy as np
import pytest

from gpfdask.simd import LANES, load, splat, store


@numba.njit(boundscheck=True)
def scale_and_add(result, factor, one, other, vectors):
    for at in range(vectors):
        store(result, at, splat(factor) * load(one, at) + load(other, at))


def test_lanes_compute_as_numpy_does_and_stay_in_bounds():
    result, one, other = np.arange(9 * LANES, dtype=np.float32).reshape(3, -1)
    scale_and_add(result, 0.5, one, other, 3)
    assert np.array_equal(result, 0.5 * one + other)
    with pytest.raises(IndexError):
        scale_and_add(result, 0.5, one, other, 4)

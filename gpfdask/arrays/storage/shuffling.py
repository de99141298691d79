"""The kernel that undoes HDF5's shuffle filter."""

import numpy as np

from gpfdask.jit import kernel

TILE = 2048  # numbers, which stay in the cache while their bytes are added


@kernel
def unshuffle(planes: np.ndarray, numbers: np.ndarray) -> None:
    """`planes` has a row with the first byte of each number, one with the second, and so on."""
    for start in range(0, len(numbers), TILE):
        tile = numbers[start : start + TILE]
        tile[:] = 0
        for plane in range(len(planes)):
            part, scale = planes[plane, start : start + TILE], tile.dtype.type(1 << (8 * plane))
            for at in range(len(tile)):
                tile[at] |= part[at] * scale

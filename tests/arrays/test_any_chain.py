"""Any chain of operations, on any seed and grid, equals NumPy's result."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpfdask import arrays
from tests.arrays import backends

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = np.int32, np.float64, np.float32, np.uint8, bool


def widened(ufunc):
    """The ufunc, which on plain arrays too gives integers 64 bits."""

    def apply(*given):
        result = ufunc(*given)
        is_narrow = isinstance(result, np.ndarray) and result.dtype in (np.int32, np.uint8)
        return ufunc(*given, dtype=np.int64) if is_narrow else result

    return apply


ADD, MULTIPLY = widened(np.add), widened(np.multiply)
UNARY = [
    lambda x: ADD(x, 1),
    lambda x: x * 2.5,
    lambda x: x > 1,
    lambda x: x == 0,
    lambda x: np.log2(x * 1.0 + 1),
    lambda x: np.sqrt(x.astype(float)),
    lambda x: np.clip(x, 0, 2),
    lambda x: np.divmod(x, 2)[1],
    lambda x: x.astype(np.float32),
    lambda x: MULTIPLY(x, x),
    np.isnan,
]
BINARY = ADD, MULTIPLY, np.maximum, np.true_divide, np.less, np.logical_xor


class Chain:
    """Does each random operation to a delayed array, and to a plain one."""

    def __init__(self, seed, folder, kinds):
        self.random, self.folder, self.kinds, self.spies = (
            np.random.default_rng(seed),
            folder,
            kinds,
            [],
        )

    def pick(self, options):
        return list(options)[self.random.integers(len(options))]

    def values(self, shape):
        values = self.random.integers(1, 4, shape) * (self.random.random(shape) < 0.4)
        values = np.asarray(values).astype(self.pick(DTYPES))
        if values.dtype.kind == "f" and self.random.random() < 0.3:
            values[self.random.random(shape) < 0.1] = np.nan
        return values

    def source(self, shape):
        values = self.values(shape)
        kinds = [kind for kind in self.kinds if len(shape) == 2 or kind in backends.ANY_SHAPE]
        kind = self.pick(kinds) if kinds and values.size else "numpy"
        x = backends.ALL[kind](values.copy(), self.folder)
        if kind == "own":
            self.spies.append(x.tree.seed)
        return x, values

    def operand(self, shape):
        """Something that broadcasts to the shape."""
        if self.random.random() < 0.5:
            shape = [self.pick([length, 1]) for length in shape][
                self.random.integers(len(shape) + 1) :
            ]
        if shape and self.random.random() < 0.6:
            return self.source(tuple(shape))
        return (values := self.values(shape)), values

    def key(self, length, may_drop):
        ends = [None, *range(-length - 1, length + 2)]
        keys = [
            slice(None),
            slice(self.pick(ends), None, self.pick([1, 2, -1])),
            slice(self.pick(ends), self.pick(ends), self.pick([1, 3, -2])),
            self.random.random(length) < 0.8,
            self.random.permutation(length),
        ]
        if length:
            keys.append(self.random.integers(-length, length, self.random.integers(1, 9)).tolist())
            keys += [int(self.random.integers(-length, length))] * bool(may_drop)
        return self.pick(keys)

    def keys(self, shape, keep_one):
        kept = self.random.integers(len(shape)) if keep_one else None
        keys = tuple(self.key(length, axis != kept) for axis, length in enumerate(shape))
        each = [np.arange(length)[key] for length, key in zip(shape, keys, strict=True)]
        crossed = np.ix_(*map(np.atleast_1d, each))
        return keys, crossed, tuple(len(own) for own in each if own.ndim)

    def subset(self, x, plain):
        keys, crossed, shape = self.keys(plain.shape, keep_one=True)
        return x[keys], plain[crossed].reshape(shape)

    def transpose(self, x, plain):
        order = self.random.permutation(plain.ndim).tolist()
        return x.transpose(order), plain.transpose(order)

    def new_axis(self, x, plain):
        key = self.pick([None, (..., None), (slice(None), None)]) if plain.ndim < 3 else ...
        return x[key], plain[key]

    def unary(self, x, plain):
        function = self.pick(UNARY)
        return function(x), function(plain)

    def binary(self, x, plain):
        function, (other, plain_other) = self.pick(BINARY), self.operand(plain.shape)
        order = self.pick([1, -1])
        return function(*[x, other][::order]), function(*[plain, plain_other][::order])

    def bind(self, x, plain):
        axis, shape = self.random.integers(plain.ndim), list(plain.shape)
        shape[axis] = self.random.integers(4)
        other, plain_other = self.source(tuple(shape))
        return np.concatenate([x, other, x], axis), np.concatenate(
            [plain, plain_other, plain], axis
        )

    def assign(self, x, plain):
        x, plain = x.copy(), plain.copy()
        keys, crossed, shape = self.keys(plain.shape, keep_one=False)
        other, plain_other = self.pick([(0, 0), self.operand(shape), self.operand(shape)])
        x[keys] = np.nan_to_num(other)
        plain_other = np.broadcast_to(np.nan_to_num(plain_other), shape)
        plain[crossed] = plain_other.reshape(plain[crossed].shape)
        return x, plain

    def assign_by_mask(self, x, plain):
        x, plain = x.copy(), plain.copy()
        x[x > 1] = plain[plain > 1] = self.pick([0, 1])
        return x, plain

    def grid(self, shape):
        cuts = [sorted(self.random.integers(0, n + 1, self.random.integers(3))) for n in shape]
        arbitrary = arrays.ArbitraryGrid([[*own, n] for own, n in zip(cuts, shape, strict=True)])
        spacings = [self.random.integers(n // 3 + 1, n + 2) for n in shape]
        return self.pick([None, arbitrary, arrays.RegularGrid(shape, spacings)])


STEPS = "subset subset transpose new_axis unary unary binary binary bind assign assign_by_mask"


def check_chain(chain):
    ndim = chain.pick([2, 2, 2, 2, 2, 1, 3])
    x, plain = chain.source(tuple(chain.random.integers(1, 9, ndim)))
    for _ in range(chain.random.integers(1, 7)):
        x, plain = getattr(chain, chain.pick(STEPS.split()))(x, plain)
        assert (x.shape, x.dtype) == (plain.shape, plain.dtype)
    assert not any(spy.asked for spy in chain.spies)

    same = np.testing.assert_array_equal
    with backends.small_blocks(plain.size // chain.pick([1, 3, 6]) + 1):
        same(x.compute(), plain, strict=True)
        grid = x.checked_grid(chain.grid(plain.shape), sparse=True)
        blocks = arrays.block_apply(lambda block: block, x, grid, sparse=True)
        for viewport, block in zip(grid, blocks, strict=True):
            assert sp.issparse(block) == x.is_sparse
            same(block.toarray() if x.is_sparse else block, plain[viewport.slices], strict=True)
        if plain.size:
            name = chain.pick(["sum", "prod", "mean", "var", "min", "max", "any", "all"])
            axis = chain.pick([None, *range(plain.ndim)])
            found, expected = getattr(x, name)(axis), getattr(plain, name)(axis)
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            if name != "prod" or np.isfinite(plain.astype(float) ** plain.size).all():
                np.testing.assert_allclose(
                    found, expected, rtol=1e-2 if found.itemsize < 4 else 1e-5, atol=1e-6
                )


MIXES = {kind: [kind] for kind in backends.ALL}
MIXES |= {"sparse": ["csc", "csr"], "all": list(backends.ALL)}


@pytest.mark.parametrize("mix", MIXES)
def test_it_equals_numpy_and_reads_nothing_early(mix, tmp_path):
    for seed in range({"own": 150, "sparse": 300}.get(mix, 20)):
        check_chain(Chain([seed, *mix.encode()], tmp_path, MIXES[mix]))


@pytest.mark.full
@pytest.mark.parametrize("mix", ["own", "sparse", "all"])
def test_many_more_chains(mix, tmp_path):
    for seed in range(1500):
        check_chain(Chain(seed, tmp_path, MIXES[mix]))

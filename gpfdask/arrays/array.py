"""The array that users hold: a tree of delayed operations, and the names of its axes."""

import functools
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Any

import dask.array as da
import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.sparse as sp
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpfdask.arrays import computing, display, running
from gpfdask.arrays.block import Array, Block, Shape, in_words
from gpfdask.arrays.elementwise import cast, elementwise
from gpfdask.arrays.grids import ArbitraryGrid, plan
from gpfdask.arrays.joining import assign
from gpfdask.arrays.seeds import NumpySeed, as_seed
from gpfdask.arrays.selection import (
    Axes,
    Names,
    Selection,
    checked_names,
    refuse_other_order,
    taken,
)
from gpfdask.arrays.tree import Node, Operand, Source

NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # which numpy_functions.py fills
MAY_OVERFLOW = np.add, np.subtract, np.multiply, np.power, np.square, np.negative


def _reduction(name: str) -> Callable[..., Any]:
    def method(self: "DelayedArray", axis: Any = None, **options: Any) -> Any:
        return computing.reduce(name, self.tree, axis, options)

    method.__name__, method.__doc__ = name, f"As `numpy.{name}`. It is computed at once."
    return method


class DelayedArray(NDArrayOperatorsMixin):
    """An array whose values are read, block by block, only when they are asked for.

    `data` is a NumPy, SciPy or Dask array, a data frame, or a `Seed`. It is not copied, and is
    never written to. Two index lists select their cross product, and arithmetic on integers has
    64 bits. All else follows NumPy.
    """

    __array_priority__ = __pandas_priority__ = 5000  # in `frame + x`, it is x that answers
    tree: Node

    def __init__(self, data: Any, dimnames: Sequence[Any] | None = None) -> None:
        if isinstance(data, DelayedArray):
            self.tree = data.tree
        elif isinstance(data, Node):
            self.tree = data
        else:
            data = as_seed(data)
            self.tree = Source(data)
        if not self.ndim:
            raise ValueError("a DelayedArray needs at least one dimension")
        self.dimnames = getattr(data, "dimnames", None) if dimnames is None else dimnames

    @property
    def dimnames(self) -> Names:
        """The names along each axis, or None."""
        return self._dimnames

    @dimnames.setter
    def dimnames(self, names: Sequence[Any] | None) -> None:
        self._dimnames = checked_names(names, self.shape)

    @property
    def shape(self) -> Shape:
        return self.tree.shape

    @property
    def dtype(self) -> np.dtype:
        return self.tree.dtype

    @property
    def ndim(self) -> int:
        return self.tree.ndim

    @property
    def size(self) -> int:
        return self.tree.size

    @property
    def is_sparse(self) -> bool:
        """Whether it is worked on without its zeros."""
        return self.tree.is_sparse

    def __len__(self) -> int:
        return self.shape[0]

    # Delayed operations

    def __getitem__(self, key: Any) -> Any:
        if self.ndim > 1 and self._is_mask(key):
            return computing.masked(self.tree, DelayedArray(key).tree)
        positions, axes = Selection.parse(key, self.shape, self.dimnames)
        tree = self.tree.subset(positions)
        if not axes:
            return computing.to_numpy(tree).flat[0]
        return DelayedArray(tree, list(map(taken, self.dimnames, positions)))._arranged(axes)

    def __setitem__(self, key: Any, values: Any) -> None:
        """Changes this array alone: not its seed, nor the arrays that were made from it."""
        if not isinstance(values, DelayedArray) and not sp.issparse(values):
            values = np.array(values, self.dtype)
        if self._is_mask(key) and (self.ndim > 1 or not np.ndim(values)):
            if np.ndim(values):
                raise ValueError("cells under a mask take one value; for more, use numpy.where")
            self.tree = apply("where", np.where, key, values, self).tree
            return
        node = Operand(values) if isinstance(values, np.ndarray) else DelayedArray(values).tree
        self.tree = assign(self.tree, Selection.parse(key, self.shape, self.dimnames), node)

    def transpose(self, *axes: Any) -> "DelayedArray":
        order = axes[0] if len(axes) == 1 else axes or None
        order = normalize_axis_tuple(range(self.ndim)[::-1] if order is None else order, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"a transpose needs all {self.ndim} axes")
        return self._arranged(order)

    T = property(transpose)

    def astype(self, dtype: npt.DTypeLike) -> "DelayedArray":
        return DelayedArray(cast(self.tree, np.dtype(dtype)), self.dimnames)

    def copy(self) -> "DelayedArray":
        """One that later assignments to this one do not change. No data is copied."""
        return DelayedArray(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        out = options.pop("out", None)
        if method != "__call__" or "where" in options or (out and out[0] is not self):
            return NotImplemented
        if ufunc is np.matmul:
            left, right = map(DelayedArray, inputs)
            refuse_other_order(left.dimnames[-1], right.dimnames[0])
            return computing.product(left.tree, right.tree)
        if ufunc.signature:
            return NotImplemented
        function = functools.partial(ufunc, **options)
        if ufunc in MAY_OVERFLOW and not options:
            function = functools.partial(_in_64_bits, ufunc)
        if ufunc.nout > 1:
            outputs = (functools.partial(_output, function, at) for at in range(ufunc.nout))
            return tuple(apply(ufunc.__name__, output, *inputs) for output in outputs)
        result = apply(ufunc.__name__, function, *inputs)
        return self._become(result) if out else result

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        """The functions that have no delayed form get the values."""
        if function in NUMPY_FUNCTIONS:
            return NUMPY_FUNCTIONS[function](*arguments, **options)
        options = {name: _computed(value) for name, value in options.items()}
        return function(*_computed(arguments), **options)

    # Reading

    sum, prod, mean, var, std = map(_reduction, ["sum", "prod", "mean", "var", "std"])
    min, max, any, all = map(_reduction, ["min", "max", "any", "all"])

    def compute(self) -> Array:
        return computing.to_numpy(self.tree)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a DelayedArray cannot be viewed without reading it")
        return (self if dtype is None else self.astype(dtype)).compute()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.compute()) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("the truth of several values is ambiguous; use any() or all()")
        return bool(self.compute().item())

    def to_scipy(self) -> Block:
        """A sparse matrix in memory."""
        return computing.to_sparse(as_matrix(self).tree)

    def to_pandas(self) -> pd.DataFrame | pd.Series:
        if self.ndim == 1:
            return pd.Series(self.compute(), *self.dimnames, copy=False)
        return pd.DataFrame(as_matrix(self).compute(), *self.dimnames, copy=False)

    def to_dask(self, grid: ArbitraryGrid | None = None, sparse: bool = False) -> da.Array:
        """One chunk for each block. With `sparse`, those of a sparse matrix are CSR."""
        return running.to_dask(self.tree, self.checked_grid(grid, sparse), sparse)

    def checked_grid(self, grid: ArbitraryGrid | None, sparse: bool) -> ArbitraryGrid:
        """The grid if it fits this array, or else for None one that suits it."""
        if grid and grid.array_shape != self.shape:
            raise ValueError(f"{grid} does not fit an array of {in_words(self.shape)}")
        return grid or plan(self.tree, sparse=sparse)

    # Showing

    def showtree(self) -> None:
        """Print the operations that reading will do, down to the seeds."""
        print(*display.tree_lines(self.tree), sep="\n")

    def __repr__(self) -> str:
        table = [display.corners(self.tree, self.dimnames).to_string()] if self.size else []
        return "\n".join([self._title(), *table])

    def _repr_html_(self) -> str:
        table = display.corners(self.tree, self.dimnames).to_html() if self.size else ""
        return f"<p>{escape(self._title())}</p>{table}"

    def _title(self) -> str:
        shown = f", showing [:, :{', 0' * (self.ndim - 2)}]" * (self.ndim > 2)
        return f"<DelayedArray {display.summary(self.tree)}{shown}>"

    def _arranged(self, axes: Axes) -> "DelayedArray":
        names = [None if axis is None else self.dimnames[axis] for axis in axes]
        return DelayedArray(self.tree.arranged(axes), names)

    def _become(self, result: "DelayedArray") -> "DelayedArray":
        if result.shape != self.shape:
            raise ValueError(f"a result of {in_words(result.shape)} does not fit in place")
        dtype = result.dtype if {result.dtype.kind, self.dtype.kind} <= set("iu") else self.dtype
        if not np.can_cast(result.dtype, dtype, "same_kind"):
            raise TypeError(f"a result of {result.dtype} cannot be kept in place as {self.dtype}")
        self.tree = cast(result.tree, dtype)
        return self

    def _is_mask(self, key: Any) -> bool:
        return getattr(key, "shape", None) == self.shape and DelayedArray(key).dtype == bool


def as_matrix(data: Any) -> DelayedArray:
    if (x := DelayedArray(data)).ndim != 2:
        raise ValueError(f"this needs a matrix, not an array of {in_words(x.shape)}")
    return x


def apply(name: str, function: Callable[..., Array], *arguments: Any) -> DelayedArray:
    """An element-wise function. Each axis takes its names from the first array that has some."""
    operands = [_as_operand(given) for given in arguments]
    trees = [given.tree if isinstance(given, DelayedArray) else given for given in operands]
    tree = elementwise(name, function, *trees)
    arrays = [given for given in operands if isinstance(given, DelayedArray)]
    arrays += [DelayedArray(given) for given in arguments if isinstance(given, pd.Series)]
    return DelayedArray(tree, first_names(arrays, tree.shape))


def first_names(arrays: Sequence[DelayedArray], shape: Shape) -> list[pd.Index | None]:
    """For each axis, the names of the first array that has some. Others must not reorder them."""
    names: list[pd.Index | None] = [None] * len(shape)
    for x in reversed(arrays):
        for axis, own in enumerate(x.dimnames, len(shape) - x.ndim):
            if own is not None and len(own) == shape[axis]:
                refuse_other_order(own, names[axis])
                names[axis] = own
    return names


def _in_64_bits(ufunc: np.ufunc, *values: Any) -> Array:
    """Counts are stored as narrow integers, in which `counts * 1_000_000` would overflow."""
    dtype = np.result_type(*values)
    return ufunc(*values, dtype=np.int64 if dtype.kind in "iu" and dtype.itemsize < 8 else None)


def _as_operand(given: Any) -> Any:
    """A scalar stays one. An array in memory is copied, so that later changes to it do no harm."""
    if isinstance(given, DelayedArray):
        return given
    if not np.ndim(given):
        return given[()] if isinstance(given, np.ndarray) else given
    x = DelayedArray(given)
    if isinstance(x.tree, Source) and isinstance(x.tree.seed, NumpySeed):
        return DelayedArray(Operand(x.tree.seed.values.copy()))
    return x


def _output(function: Callable[..., Sequence[Array]], number: int, *arguments: Any) -> Array:
    return function(*arguments)[number]


def _computed(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_computed, value))
    if isinstance(value, DelayedArray):
        value = value.compute()
        value.flags.writeable = False  # so that no function changes the copy in vain
    return value

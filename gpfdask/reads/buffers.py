"""Two things that kernels need for short rows, and that numba lacks."""

from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpfdask.simd import Definition, intrinsic


@intrinsic
def move(_: Any, target: Any, source: Any) -> Definition:
    """Copy a contiguous array to the start of another, as far as that goes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        to = context.make_array(target)(context, builder, args[0])
        of = context.make_array(source)(context, builder, args[1])
        count = builder.select(builder.icmp_signed("<", to.nitems, of.nitems), to.nitems, of.nitems)
        cgutils.raw_memmove(builder, to.data, of.data, count, of.itemsize)

    if not target.layout == source.layout == "C" or target.dtype != source.dtype:
        raise TypeError(f"cannot move {source} to {target}")
    return types.void(target, source), emit


@intrinsic
def borrowed(_: Any, arrays: Any) -> Definition:
    """An array, or a tuple of them, whose slices count no references.

    The counting can take longer than the work on a read. Borrow only a kernel's arguments, which
    its caller keeps alive, and return no slice of them.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return _without_owners(context, builder, arrays, args[0])

    return arrays(arrays), emit


def _without_owners(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> ir.Value:
    if isinstance(kind, types.BaseTuple):
        members = zip(cast(Any, kind), cgutils.unpack_tuple(builder, value), strict=True)
        members_now = [_without_owners(context, builder, *member) for member in members]
        return context.make_tuple(builder, kind, members_now)
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = cgutils.get_null_value(array.meminfo.type)
    return array._getvalue()

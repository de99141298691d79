"""Explicit vectors for kernels: eight float32 lanes, which LLVM lowers to NEON, AVX or SSE.

`load` and `store` count in whole vectors, from the start of a contiguous float32 array.
Lanes add and multiply with + and *.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 8
VECTOR = ir.VectorType(ir.FloatType(), LANES)

Definition = tuple[Any, Callable[..., Any]]  # a signature, and what emits its code

# Callers leave out the first argument, which a type checker cannot know.
intrinsic: Callable[[Callable[..., Definition]], Callable[..., Any]] = extending.intrinsic


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = LanesType()


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, VECTOR)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        vectors = builder.sdiv(array.nitems, array.nitems.type(LANES))
        cgutils.do_boundscheck(context, builder, args[1], vectors)
    return builder.gep(builder.bitcast(array.data, VECTOR.as_pointer()), [args[1]])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Definition:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, args), align=4)

    return lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Definition:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Definition:
    """One value in every lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        first = builder.insert_element(VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return lanes(types.float32), emit


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Definition:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            return getattr(builder, instruction)(*args, flags=["contract"])  # may fuse a * b + c

        return lanes(lanes, lanes), emit

    @overload(python_operator, strict=False)
    def for_lanes(left: Any, right: Any) -> Callable[..., Any] | None:
        return (lambda left, right: apply(left, right)) if left == lanes else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")

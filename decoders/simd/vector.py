"""Vectors of `LANES` numbers as values in kernels, so that a vector loop reads as arithmetic.

They are LLVM's portable vectors, which it maps to the registers of the processor at hand. The
operators work lane by lane, and a plain number stands for itself in every lane. Arrays are
addressed flat, whatever their shape.
"""

import operator
from collections.abc import Callable
from inspect import signature
from typing import Any, TypeAlias

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any


def _has_avx512() -> bool:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return "+avx512f" in features


# Two registers' worth: two independent chains of additions keep the processor's pipes full.
LANES = 16 if _has_avx512() else 8


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


FLOATS, INTS, MASK = (VectorType(dtype) for dtype in (types.float64, types.int64, types.boolean))
LLVM = {
    FLOATS: ir.VectorType(ir.DoubleType(), LANES),
    INTS: ir.VectorType(ir.IntType(64), LANES),
    MASK: ir.VectorType(ir.IntType(1), LANES),
}


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, LLVM[vector])


def common(*operands: Any) -> Any:
    """The vector type that holds all these numbers, vectors or arrays."""
    dtypes = [getattr(operand, "dtype", operand) for operand in operands]
    if any(isinstance(dtype, types.Float) for dtype in dtypes):
        return FLOATS
    return MASK if all(isinstance(dtype, types.Boolean) for dtype in dtypes) else INTS


class Emitter:
    """Writes LLVM instructions for one use of a primitive. Its operands are (value, type) pairs."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def scalar(self, operand: Any, dtype: Any = types.int64) -> Any:
        return self.context.cast(self.builder, *operand, dtype)

    def vector(self, operand: Any, vector: VectorType) -> Any:
        value, kind = operand
        if isinstance(kind, VectorType):
            return value if kind == vector else self.builder.sitofp(value, LLVM[vector])
        blank, lane = LLVM[vector](ir.Undefined), ir.IntType(32)
        first = self.builder.insert_element(blank, self.scalar(operand, vector.dtype), lane(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(lane, LANES)(None))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def address(self, array: Any, at: Any, count: Any) -> Any:
        """The address of `count` cells from `at` on, checked under `NUMBA_BOUNDSCHECK`."""
        cells = self.context.make_array(array[1])(self.context, self.builder, array[0])
        if self.context.enable_boundscheck:
            last = self.builder.add(at, self.builder.sub(count, count.type(1)))
            for index in (at, last):
                cgutils.do_boundscheck(self.context, self.builder, index, cells.nitems)
        return self.builder.gep(cells.data, [at], inbounds=True)


def primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `write(emitter, *operands)` into a function for kernels, typed by `result(*types)`."""

    def define(write: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
            value = write(Emitter(context, builder), *zip(values, called.args, strict=True))
            return context.get_dummy_value() if called.return_type == types.none else value

        def resolve(context: Any, *operands: Any) -> Any:
            return result(*operands)(*operands), generate

        resolve.__signature__ = signature(write)  # type: ignore[attr-defined]
        resolve.__name__ = write.__name__
        defined: Callable[..., Any] = intrinsic(resolve)
        return defined

    return define


def _define_operator(operation: Any, on_floats: str | None, on_ints: str | None) -> None:
    compares = on_ints in ("<", "<=", ">", ">=", "==", "!=")

    def resolve(left: Any, right: Any) -> Any:
        if isinstance(left, VectorType) or isinstance(right, VectorType):
            return MASK if compares else common(left, right)
        return None

    def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
        emit, vector = Emitter(context, builder), common(*called.args)
        operands = [emit.vector(pair, vector) for pair in zip(values, called.args, strict=True)]
        if compares:
            compare = builder.fcmp_ordered if vector == FLOATS else builder.icmp_signed
            return compare(on_ints, *operands)
        return getattr(builder, str(on_floats if vector == FLOATS else on_ints))(*operands)

    type_callable(operation)(lambda context: resolve)
    for pair in ((VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(operation, *pair)(generate)


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", None),
    "and": (None, "and_"),
    "or": (None, "or_"),
    "lshift": (None, "shl"),
    "rshift": (None, "ashr"),
}.items():
    for _operation in (f"__{_name}__", f"__i{_name}__"):
        _define_operator(getattr(operator, _operation), *_instructions)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), _sign, _sign)

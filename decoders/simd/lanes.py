"""What kernels do with vectors besides the operators: move them, choose lanes and reduce them."""

from typing import Any

from llvmlite import ir
from numba import types

from decoders.simd.vector import (
    FLOATS,
    INTS,
    LANES,
    LLVM,
    MASK,
    Emitter,
    common,
    primitive,
)

I32, I64 = ir.IntType(32), ir.IntType(64)


def _cells(emit: Emitter, array: Any, at: Any, count: Any) -> Any:
    """A pointer to a vector of the array's own cells."""
    address = emit.address(array, emit.scalar(at), count)
    cell = emit.context.get_data_type(array[1].dtype)
    return emit.builder.bitcast(address, ir.VectorType(cell, LANES).as_pointer())


def _first_lanes(emit: Emitter, count: Any) -> tuple[Any, Any]:
    """The number of lanes that `count` covers, and their mask."""
    number = emit.scalar(count)
    mask = emit.builder.icmp_signed("<", LLVM[INTS](list(range(LANES))), emit.vector(count, INTS))
    return emit.call("llvm.smin.i64", I64, number, I64(LANES)), mask


@primitive(common)
def splat(emit: Emitter, number: Any) -> Any:
    """`number` in every lane."""
    return emit.vector(number, common(number[1]))


@primitive(lambda: INTS)
def lane_numbers(emit: Emitter) -> Any:
    return LLVM[INTS](list(range(LANES)))


@primitive(lambda vector, number: vector.dtype)
def lane_at(emit: Emitter, vector: Any, number: Any) -> Any:
    """One lane's value. It stays in registers only where `number` is known when compiling."""
    return emit.builder.extract_element(vector[0], emit.scalar(number))


@primitive(lambda vector, first: FLOATS)
def shifted(emit: Emitter, vector: Any, first: Any) -> Any:
    """Each lane's value moved to the next lane, and `first` in lane 0."""
    order = ir.VectorType(I32, LANES)(list(range(LANES - 1, 2 * LANES - 1)))
    return emit.builder.shuffle_vector(emit.vector(first, FLOATS), vector[0], order)


@primitive(lambda array, at: array.dtype)
def item(emit: Emitter, array: Any, at: Any) -> Any:
    """One cell, without the test for a negative index that `array[at]` makes."""
    return emit.builder.load(emit.address(array, emit.scalar(at), I64(1)))


@primitive(lambda array, at: common(array))
def load(emit: Emitter, array: Any, at: Any) -> Any:
    """The `LANES` cells of a float64 or int64 array from `at` on."""
    return emit.builder.load(_cells(emit, array, at, I64(LANES)), align=8)


@primitive(lambda *operands: FLOATS)
def load_some(emit: Emitter, array: Any, at: Any, count: Any, fill: Any) -> Any:
    """Up to `count` floats from `at` on, and `fill` in the other lanes."""
    number, mask = _first_lanes(emit, count)
    operands = _cells(emit, array, at, number), I32(8), mask, emit.vector(fill, FLOATS)
    return emit.call(f"llvm.masked.load.v{LANES}f64.p0", LLVM[FLOATS], *operands)


@primitive(lambda array, at: types.none)
def prefetch(emit: Emitter, array: Any, at: Any) -> None:
    """Ask for a cell's cache line ahead of its use. Nothing is read, so it may lie outside."""
    cells = emit.context.make_array(array[1])(emit.context, emit.builder, array[0])
    address = emit.builder.gep(cells.data, [emit.scalar(at)])
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@primitive(lambda array, at: common(array))
def gather(emit: Emitter, array: Any, at: Any) -> Any:
    """The cell at each lane's own index."""
    builder, cells = emit.builder, LLVM[common(array[1])](ir.Undefined)
    for number in map(I32, range(LANES)):
        address = emit.address(array, builder.extract_element(at[0], number), I64(1))
        cells = builder.insert_element(cells, builder.load(address), number)
    return cells


@primitive(lambda array, *operands: common(array))
def take(emit: Emitter, array: Any, base: Any, indices: Any, at: Any) -> Any:
    """`gather(array, load(indices, at) + base)`, but the indices never pass through a vector."""
    builder, cells = emit.builder, LLVM[common(array[1])](ir.Undefined)
    first = emit.address(indices, emit.scalar(at), I64(LANES))
    for number in range(LANES):
        index = builder.add(emit.scalar(base), builder.load(builder.gep(first, [I64(number)])))
        cell = builder.load(emit.address(array, index, I64(1)))
        cells = builder.insert_element(cells, cell, I32(number))
    return cells


@primitive(lambda *operands: types.none)
def store(emit: Emitter, array: Any, at: Any, vector: Any) -> None:
    """Write all lanes from `at` on. An array of integers takes whole numbers that it can hold."""
    pointer, values = (
        _cells(emit, array, at, I64(LANES)),
        emit.vector(vector, common(array[1], vector[1])),
    )
    cells = pointer.type.pointee
    if values.type == LLVM[FLOATS] != cells:
        values = emit.builder.fptosi(values, cells)
    elif values.type != cells:
        values = emit.builder.trunc(values, cells)
    emit.builder.store(values, pointer, align=1)


@primitive(lambda *operands: types.none)
def store_some(emit: Emitter, array: Any, at: Any, count: Any, vector: Any) -> None:
    """Write up to `count` floats from `at` on."""
    number, mask = _first_lanes(emit, count)
    operands = emit.vector(vector, FLOATS), _cells(emit, array, at, number), I32(8), mask
    emit.call(f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), *operands)


@primitive(lambda mask, *options: common(*options) if mask == MASK else types.float64)
def where(emit: Emitter, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes of the mask, else `other`. A plain flag chooses between two floats."""
    if mask[1] != MASK:
        options = (emit.scalar(option, types.float64) for option in (chosen, other))
        return emit.builder.select(mask[0], *options)
    vector = common(chosen[1], other[1])
    return emit.builder.select(mask[0], emit.vector(chosen, vector), emit.vector(other, vector))


def _pick(emit: Emitter, sign: str, left: Any, right: Any) -> Any:
    return emit.builder.select(emit.builder.fcmp_ordered(sign, left, right), left, right)


@primitive(lambda left, right: FLOATS)
def maximum(emit: Emitter, left: Any, right: Any) -> Any:
    """The greater in each lane; `right` where they are equal or either is NaN."""
    return _pick(emit, ">", emit.vector(left, FLOATS), emit.vector(right, FLOATS))


@primitive(lambda left, right: FLOATS)
def minimum(emit: Emitter, left: Any, right: Any) -> Any:
    return _pick(emit, "<", emit.vector(left, FLOATS), emit.vector(right, FLOATS))


@primitive(lambda *operands: FLOATS)
def multiply_add(emit: Emitter, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend, in one instruction where the processor has it."""
    operands = (emit.vector(operand, FLOATS) for operand in (left, right, addend))
    return emit.call(f"llvm.fmuladd.v{LANES}f64", LLVM[FLOATS], *operands)


@primitive(lambda vector: INTS if vector == FLOATS else FLOATS)
def reinterpret(emit: Emitter, vector: Any) -> Any:
    """The bits of floats as integers, or the reverse."""
    return emit.builder.bitcast(vector[0], LLVM[INTS if vector[1] == FLOATS else FLOATS])


def _reduce(emit: Emitter, values: Any, combine: Any) -> Any:
    """Combine the two halves until one lane is left."""
    while (count := values.type.count) > 1:
        half = ir.VectorType(I32, count // 2)
        lanes = list(range(count // 2)), list(range(count // 2, count))
        values = combine(*(emit.builder.shuffle_vector(values, values, half(i)) for i in lanes))
    return emit.builder.extract_element(values, I32(0))


@primitive(lambda vector: types.float64)
def largest(emit: Emitter, vector: Any) -> Any:
    return _reduce(emit, vector[0], lambda left, right: _pick(emit, ">", left, right))


@primitive(lambda vector: types.float64)
def smallest(emit: Emitter, vector: Any) -> Any:
    return _reduce(emit, vector[0], lambda left, right: _pick(emit, "<", left, right))


@primitive(lambda vector: types.float64)
def total(emit: Emitter, vector: Any) -> Any:
    return _reduce(emit, vector[0], emit.builder.fadd)


@primitive(lambda mask: types.boolean)
def any_lane(emit: Emitter, mask: Any) -> Any:
    return emit.call(f"llvm.vector.reduce.or.v{LANES}i1", LLVM[MASK].element, mask[0])


@primitive(lambda mask: types.int64)
def lane_bits(emit: Emitter, mask: Any) -> Any:
    """The mask as an integer, with lane k in bit k."""
    return emit.builder.zext(emit.builder.bitcast(mask[0], ir.IntType(LANES)), I64)


@primitive(lambda bits: MASK)
def lanes_of(emit: Emitter, bits: Any) -> Any:
    """The mask that has lane k if the integer has bit k."""
    return emit.builder.bitcast(emit.builder.trunc(bits[0], ir.IntType(LANES)), LLVM[MASK])


@primitive(lambda bits: types.int64)
def lowest_bit(emit: Emitter, bits: Any) -> Any:
    return emit.builder.cttz(bits[0], ir.IntType(1)(1))


@primitive(lambda array, at: types.int64)
def word(emit: Emitter, array: Any, at: Any) -> Any:
    """Four cells of an int16 array from `at` on, the first in the lowest bits."""
    address = emit.address(array, emit.scalar(at), I64(4))
    return emit.builder.load(emit.builder.bitcast(address, I64.as_pointer()), align=2)

"""Moves `SIDE` columns of `LANES` rows between a table, and vectors that have a lane for each row.

The cells may be floats or integers. Reading and writing stop at the table's last cell.
"""

from typing import Any

from llvmlite import ir
from numba import types

from decoders.simd.lanes import I32, I64
from decoders.simd.vector import LANES, Emitter, primitive

SIDE = LANES // 2  # the cells in one register
REGISTER = ir.VectorType(ir.DoubleType(), SIDE)


@primitive(lambda *operands: types.none)
def columns_to_lanes(
    emit: Emitter,
    table: Any,
    rows: Any,
    firsts: Any,
    t: Any,
    column: Any,
    vectors: Any,
    at: Any,
    count: Any,
) -> None:
    """Lane k of vector c, from `vectors[at]` on, becomes table[rows[firsts[k] + t]][column + c].

    `rows` may be None, for the table's own order.
    """
    for half in (0, SIDE):
        places = (_place(emit, table, rows, firsts, half + k, t, column) for k in range(SIDE))
        name = f"llvm.masked.load.v{SIDE}f64.p0"
        block = [emit.call(name, REGISTER, *place, REGISTER(None)) for place in places]
        for c, register in enumerate(_transposed(emit, block)):
            with emit.builder.if_then(emit.builder.icmp_signed("<", I64(c), emit.scalar(count))):
                goal = _register(emit, vectors, at, c * LANES + half)
                emit.builder.store(register, goal, align=8)


@primitive(lambda *operands: types.none)
def lanes_to_columns(
    emit: Emitter, vectors: Any, at: Any, table: Any, firsts: Any, column: Any
) -> None:
    """table[firsts[k]][column + c] becomes lane k of vector c. Columns run on into later rows."""
    none, zero = (None, types.none), (I64(0), types.int64)
    for half in (0, SIDE):
        pointers = (_register(emit, vectors, at, c * LANES + half) for c in range(SIDE))
        block = [emit.builder.load(pointer, align=8) for pointer in pointers]
        for k, register in enumerate(_transposed(emit, block)):
            place = _place(emit, table, none, firsts, half + k, zero, column)
            emit.call(f"llvm.masked.store.v{SIDE}f64.p0", ir.VoidType(), register, *place)


def _transposed(emit: Emitter, block: list[Any]) -> list[Any]:
    """A square of registers, by rounds that zip its upper half with its lower half."""
    zipped = [lane + side for lane in range(SIDE) for side in (0, SIDE)]
    halves = [ir.VectorType(I32, SIDE)(lanes) for lanes in (zipped[:SIDE], zipped[SIDE:])]
    for _ in range(SIDE.bit_length() - 1):
        pairs = zip(block[: SIDE // 2], block[SIDE // 2 :], strict=True)
        block = [emit.builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
    return block


def _register(emit: Emitter, array: Any, at: Any, further: int) -> Any:
    address = emit.address(array, emit.builder.add(emit.scalar(at), I64(further)), I64(SIDE))
    return emit.builder.bitcast(address, REGISTER.as_pointer())


def _place(
    emit: Emitter, table: Any, rows: Any, firsts: Any, lane: int, t: Any, column: Any
) -> tuple[Any, Any, Any]:
    """The pointer, alignment and mask with which to move a register of one lane's row."""
    builder = emit.builder
    cells = emit.context.make_array(table[1])(emit.context, builder, table[0])
    width = builder.extract_value(cells.shape, 1) if table[1].ndim > 1 else I64(1)
    row = builder.add(builder.load(emit.address(firsts, I64(lane), I64(1))), emit.scalar(t))
    if rows[1] != types.none:
        count = emit.context.make_array(rows[1])(emit.context, builder, rows[0]).nitems
        row = emit.call("llvm.smin.i64", I64, row, builder.sub(count, I64(1)))
        row = builder.load(emit.address(rows, row, I64(1)))
    at = builder.add(builder.mul(row, width), emit.scalar(column))
    # With `rows`, the same mask serves all lanes.
    left = (
        builder.sub(cells.nitems, at)
        if rows[1] == types.none
        else builder.sub(width, emit.scalar(column))
    )
    numbers = ir.VectorType(I64, SIDE)
    spread = builder.shuffle_vector(
        builder.insert_element(numbers(None), left, I32(0)),
        numbers(None),
        ir.VectorType(I32, SIDE)(None),
    )
    mask = builder.icmp_signed("<", numbers(list(range(SIDE))), spread)
    return builder.bitcast(builder.gep(cells.data, [at]), REGISTER.as_pointer()), I32(8), mask

"""From the caller's lists, packed arrays and array-likes to NumPy, strictly; and back to packed."""

import math
import struct
from contextlib import suppress
from itertools import chain
from operator import countOf
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pybase64
from numpy.typing import NDArray

from decoders.common.schema import PACKED_TYPES
from decoders.errors import REQUEST, Place, hint, quoted

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

# Products and sums of numbers up to this size cannot overflow to +inf, and so never give NaN.
LARGEST = 1e100
MAX_AXES = 4


class Domain(NamedTuple):
    """The numbers that a field takes, from `low` to `high`."""

    wording: str
    low: float
    high: float = LARGEST
    absent: float | None = None  # what a keyed form leaves out; None where it must be complete

    @property
    def null(self) -> float:
        """What `null` is read as. NaN lies in no domain."""
        return -math.inf if self.low == -math.inf else math.nan

    def holds(self, array: Floats) -> bool:
        return not array.size or bool(array.min() >= self.low and array.max() <= self.high)

    def check(self, array: Floats, place: Place) -> Floats:
        """Refuse the first number outside the domain."""
        if self.holds(array):
            return array
        index = np.argwhere(~((array >= self.low) & (array <= self.high)))[0].tolist()
        value = float(array[tuple(index)])
        nan = "null or NaN" if math.isnan(self.null) else "NaN"
        raise self.refusal(nan if math.isnan(value) else str(value), place.at(*index))

    def refusal(self, given: str, place: Place) -> Exception:
        return place.refuse(f"Give {self.wording} here, not {given}.")


WEIGHT = Domain("a weight up to 1e100, or null to forbid", -math.inf, absent=-math.inf)
PROBABILITY = Domain("a probability from 0 to 1", 0.0, 1.0, absent=0.0)
MASS = Domain("a number from 0 to 1e100", 0.0, absent=0.0)
FINITE = Domain("a number from -1e100 to 1e100", -LARGEST)
POSITIVE = Domain("a positive number from 1e-100 to 1e100", 1 / LARGEST)
RATE = Domain("a number from 0 to 1e100", 0.0)


def log(array: Floats) -> Floats:
    """The logarithm, in which 0 gives the real minus infinity without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(array)


def is_packed(value: object) -> bool:
    # No keyed form holds a string, so a state that is named "base64" is not mistaken for one.
    return isinstance(value, dict) and (
        isinstance(value.get("base64"), str) or isinstance(value.get("dtype"), str)
    )


def pack(array: Array) -> dict[str, Any]:
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("<")
    data = np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8).data
    text = pybase64.b64encode_as_string(data)
    return {"dtype": dtype.name, "shape": list(array.shape), "base64": text}


def unpack(packed: dict[str, Any], place: Place = REQUEST) -> Array:
    if packed.keys() != {"dtype", "shape", "base64"}:
        raise place.refuse("A packed array has exactly the fields dtype, shape and base64.")
    name, shape = packed["dtype"], packed["shape"]
    if name not in PACKED_TYPES:
        raise place.at("dtype").refuse(f"{quoted(name)} is no dtype; {hint(name, PACKED_TYPES)}")
    if not (
        isinstance(shape, list | tuple)
        and 1 <= len(shape) <= MAX_AXES
        and all(type(length) is int and length >= 0 for length in shape)
        and math.prod(filter(None, shape)) < 2**48
    ):
        raise place.at("shape").refuse(f"Give a list of 1 to {MAX_AXES} lengths as the shape.")
    if shape[0] and not math.prod(shape):
        raise place.at("shape").refuse("Only the first length of a shape may be 0.")
    try:
        data = pybase64.b64decode(packed["base64"], validate=True)
    except (ValueError, TypeError):
        raise place.at("base64").refuse("Give standard base64, without line breaks.") from None
    dtype = np.dtype(name).newbyteorder("<")
    if len(data) != (size := math.prod(shape) * dtype.itemsize):
        raise place.refuse(f"This shape and dtype need {size} bytes, but base64 holds {len(data)}.")
    return np.frombuffer(data, dtype).reshape(shape)


def unwrap(value: Any, place: Place) -> Any:
    """A packed array or an array-like (a tensor, a series) as an array; anything else as it is.

    Masked arrays and arrays of objects become lists, in which a masked cell is None.
    """
    if is_packed(value):
        return unpack(value, place)
    if not hasattr(value, "__array__"):
        return value
    array = np.asanyarray(_readable(value))
    if array.dtype == object or not array.ndim or hasattr(array, "recordmask"):
        return array.tolist()
    return np.asarray(array)


def unwrap_column(column: Any, place: Place) -> Any:
    """As `unwrap`, with pandas' gaps as NaN among numbers and None among other values."""
    if hasattr(column, "isna") and np.asarray(column[:0]).dtype.kind not in "fiu":
        column = np.where(column.isna(), None, column.astype(object))
    return unwrap(column, place)


def _readable(array: Any) -> Any:
    """NumPy has no bfloat16, and takes no tensor that has a gradient or is on another device."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        return array.float() if array.is_floating_point() and array.itemsize < 4 else array
    dtype = getattr(array, "dtype", None)
    foreign = isinstance(dtype, np.dtype) and dtype.kind == "V" and "float" in dtype.name
    return array.astype(np.float32) if foreign else array


def numbers(value: Any, null: float = math.nan, *, booleans: bool = False) -> Floats | None:
    """`value` as a float64 array if it is a regular nest of numbers and nulls, and None if not.

    NumPy alone would read true as 1 and "2" as 2. The result may share memory with `value`.
    """
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in ("fiub" if booleans or not value.size else "fiu"):
            return None
        return np.asarray(value, np.float64, order="C")
    shape: list[int] = []
    cells, kinds = [value], {type(value)}
    while kinds and kinds <= {list, tuple, np.ndarray} and len(shape) < MAX_AXES:
        try:
            (length,) = set(map(len, cells))
        except (ValueError, TypeError):
            return None
        shape.append(length)
        cells = cells[0] if len(cells) == 1 else list(chain.from_iterable(cells))
        kinds = set(map(type, cells))
    if not all(_is_number(kind, booleans) for kind in kinds):
        return None
    try:
        array = np.fromiter(cells, np.float64, len(cells))
    except OverflowError:
        return None
    if type(None) in kinds and not math.isnan(null):
        array[np.fromiter(cells, object, len(cells)) == None] = null  # noqa: E711
    return array.reshape(shape)


def integers(cells: list[Any] | tuple[Any, ...]) -> Ints | None:
    """`cells` as an array, if all are Python's own integers and fit. Far quicker than NumPy."""
    if cells and type(cells[0]) is int and countOf(map(type, cells), int) == len(cells):
        with suppress(struct.error):
            return np.frombuffer(struct.Struct(f"{len(cells)}q").pack(*cells), np.int64)
    return None


def _is_number(kind: type, booleans: bool) -> bool:
    if kind is bool or kind is np.bool_:
        return booleans
    return issubclass(kind, int | float | np.integer | np.floating | None)

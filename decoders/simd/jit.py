"""Kernels: functions that are compiled on first use, for the signature that they declare."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from decoders.simd.compiler import OPTIONS, cache_file, machine_code, piece

F = TypeVar("F", bound=Callable[..., Any])


def _array(dtype: Any, axes: int = 1, *, written: bool = False) -> Any:
    return types.Array(dtype, axes, "C", readonly=not written)


# A kernel's annotations are its signature: these, int, float, bool, or a NamedTuple of them.
# All arrays are C-contiguous, and only those named Out… may be written to.
Floats1 = Annotated[NDArray[np.float64], _array(types.float64)]
Floats2 = Annotated[NDArray[np.float64], _array(types.float64, 2)]
Floats3 = Annotated[NDArray[np.float64], _array(types.float64, 3)]
Ints1 = Annotated[NDArray[np.int64], _array(types.int64)]
Ints2 = Annotated[NDArray[np.int64], _array(types.int64, 2)]
OutFloats1 = Annotated[NDArray[np.float64], _array(types.float64, written=True)]
OutFloats2 = Annotated[NDArray[np.float64], _array(types.float64, 2, written=True)]
OutFloats3 = Annotated[NDArray[np.float64], _array(types.float64, 3, written=True)]
OutInts1 = Annotated[NDArray[np.int64], _array(types.int64, written=True)]
OutInts2 = Annotated[NDArray[np.int64], _array(types.int64, 2, written=True)]
OutShorts1 = Annotated[NDArray[np.int16], _array(types.int16, written=True)]

KERNELS: list["Kernel"] = []


def inline(function: F) -> F:
    """A piece of a kernel, which is compiled into its callers and cannot be called from Python."""
    return cast(F, piece(function))


def shared(function: F) -> F:
    """A formula that kernels and ordinary Python both call."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))


class Kernel:
    """A compiled function that Python calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        KERNELS.append(self)

    def __call__(self, *arguments: Any) -> Any:
        run = self.run
        # Later calls reach the machine code without a Python frame.
        self.__class__ = type("Kernel", (Kernel,), {"__call__": staticmethod(run)})
        return run(*arguments)

    @property
    def signature(self) -> tuple[Any, ...]:
        return tuple(_numba_types(self.function))

    @property
    def is_cached(self) -> bool:
        return cache_file(self.function).exists()

    @property
    def run(self) -> Callable[..., Any]:
        """The machine code. Numba's check of the arguments is left to `NUMBA_BOUNDSCHECK=1`.

        That check costs more than decoding a short sequence, and cannot see inside a NamedTuple
        whether a writable array may stand for a read-only one.
        """
        entry_point = machine_code(self.function, self.signature)
        return _checked(entry_point, self.signature) if numba.config.BOUNDSCHECK else entry_point


def kernel(function: F) -> F:
    return cast(F, Kernel(function))


def _numba_types(annotated: Any) -> list[Any]:
    hints = get_type_hints(annotated, include_extras=True)
    return [_numba_type(hint) for name, hint in hints.items() if name != "return"]


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if issubclass(hint, tuple):
        return types.BaseTuple.from_types(_numba_types(hint), hint)
    return {int: types.int64, float: types.float64, bool: types.boolean}[hint]


def _checked(entry_point: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    def check(value: Any, declared: Any) -> None:
        if isinstance(declared, types.BaseTuple | tuple):
            for pair in zip(value, declared, strict=True):
                check(*pair)
        elif isinstance(declared, types.Array) and not (
            (value.dtype, value.ndim) == (np.dtype(declared.dtype.name), declared.ndim)
            and value.flags.c_contiguous
            and (value.flags.writeable or not declared.mutable)
        ):
            raise TypeError(f"A kernel was given {numba.typeof(value)} for {declared}.")

    def run(*arguments: Any) -> Any:
        check(arguments, signature)
        return entry_point(*arguments)

    return run

"""How kernels are compiled: for one declared signature, on first use, and then cached on disk."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
import platformdirs
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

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
OutInts1 = Annotated[NDArray[np.int64], _array(types.int64, written=True)]
OutInts2 = Annotated[NDArray[np.int64], _array(types.int64, 2, written=True)]
OutShorts1 = Annotated[NDArray[np.int16], _array(types.int16, written=True)]

# Without Numba's runtime nothing is allocated, and no array's references are counted in a loop.
OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

KERNELS: list["Kernel"] = []
_compiling = threading.Lock()


def inline(function: F) -> F:
    """A piece of a kernel, which is compiled into its callers and cannot be called from Python."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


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

    @cached_property
    def signature(self) -> tuple[Any, ...]:
        return tuple(_numba_types(self.function))

    @cached_property
    def run(self) -> Callable[..., Any]:
        """The machine code. Numba's check of the arguments is left to `NUMBA_BOUNDSCHECK=1`.

        That check costs more than decoding a short sequence, and cannot see inside a NamedTuple
        whether a writable array may stand for a read-only one.
        """
        with _compiling:
            dispatcher = numba.njit(**OPTIONS)(self.function)
            _enable_cache(dispatcher, self.function.__module__.split(".")[1])
            entry_point: Callable[..., Any] = dispatcher.compile(self.signature)
        self.dispatcher = dispatcher  # it owns the machine code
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


def _enable_cache(dispatcher: Any, layer: str) -> None:
    """Cache in a folder named after all that the machine code depends on.

    Numba alone would keep stale code when a piece in another file, or a setting, changes.
    """
    settings = [getattr(numba.config, name) for name in ("BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES")]
    key = hashlib.sha256(_sources(layer) + repr(settings).encode()).hexdigest()[:16]
    root = os.environ.get("STATEPATH_CACHE_DIR") or platformdirs.user_cache_dir("statepath")
    shared, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(Path(root, "kernels", key))
    try:
        with suppress(RuntimeError):  # no folder is writable, so each process compiles
            dispatcher.enable_caching()
            # On a hit, spare the import of all Numba's implementations, which only compiling needs.
            cached = dispatcher._cache
            cached.load_overload = getattr(cached, "_load_overload", cached.load_overload)
    finally:
        numba.config.CACHE_DIR = shared


@cache
def _sources(layer: str) -> bytes:
    """A digest of the source of a kernel's own layer, and of those below that it may use."""
    folders = (Path(__file__).parents[1] / name for name in (layer, "factors", "simd"))
    texts = (file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(texts)).digest()

"""From a Python function to machine code, through a cache on disk.

All use of Numba's private parts is in this file, so check it before allowing a newer Numba. Its own
cache will not do: it keeps stale code when an inlined piece in another file changes, and it runs
damaged code.
"""

import gc
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import platformdirs
from llvmlite import binding
from numba.core import compiler, serialize
from numba.core.compiler_lock import global_compiler_lock as lock
from numba.core.registry import cpu_target

from decoders.common.saving import write_whole

# Without Numba's runtime nothing is allocated, and no array's references are counted in a loop.
OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
PACKAGE = Path(__file__).parents[1]
DIGEST_BYTES = hashlib.sha256().digest_size

_loaded: dict[Path, Any] = {}  # these own the machine code

# A child that was forked while another thread held the lock would wait for it for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def piece(function: Callable[..., Any]) -> Any:
    """A function to be inlined. Numba alone would compile it anew for each constant argument."""
    dispatcher = numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(
        [*map(numba.types.unliteral, args)], kws
    )
    return dispatcher


def machine_code(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    """The compiled function. It takes the types of its arguments on trust."""
    with lock:
        file = cache_file(function)
        if file not in _loaded:
            _loaded[file] = _read(file) or _write(file, _compile(function, signature, file.name))
        entry_point: Callable[..., Any] = _loaded[file].entry_point
        return entry_point


def _compile(function: Callable[..., Any], signature: tuple[Any, ...], name: str) -> Any:
    """Symbols are named after the function, so variants of one kernel each need their own name."""
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    named.__qualname__ = name
    dispatcher = numba.njit(**OPTIONS)(named)
    collecting = gc.isenabled()
    gc.disable()  # searching the compiler's many objects for cycles takes a tenth of its time
    try:
        dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()
    (compiled,) = dispatcher.overloads.values()
    return compiled


def _read(file: Path) -> Any:
    """None if the file is absent or damaged."""
    with suppress(OSError):
        data = file.read_bytes()
        digest, code = data[:DIGEST_BYTES], data[DIGEST_BYTES:]
        if digest == hashlib.sha256(file.name.encode() + code).digest():
            return compiler.CompileResult._rebuild(cpu_target.target_context, *pickle.loads(code))
    return None


def _write(file: Path, compiled: Any) -> Any:
    """Where the disk is full or read-only, the next process compiles again."""
    assert not compiled.library.has_dynamic_globals, "it holds addresses of this process"
    code = serialize.dumps(_to_run(compiled))
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with write_whole(file) as draft:
            draft.write_bytes(hashlib.sha256(file.name.encode() + code).digest() + code)
    return compiled


def _to_run(compiled: Any) -> tuple[Any, ...]:
    """What Numba would store, less the bitcode for linking, which takes longest to load.

    Of that, only the name of the entry point is needed.
    """
    (name, kind, (code, _)), described, *rest, _environments = compiled._reduce()
    entry = binding.parse_assembly(f'@"{described.llvm_cpython_wrapper_name}" = global i8 0')
    return (name, kind, (code, entry.as_bitcode())), described, *rest, ()


def cache_file(function: Callable[..., Any]) -> Path:
    """It is named after all that the machine code depends on."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    tools = sys.version, numba.__version__, numba.config.BOUNDSCHECK, numba.config.OPT
    source = _source_digest(Path(function.__code__.co_filename))
    key = hashlib.sha256(repr((processor, tools, source, _identity(function))).encode())
    root = os.environ.get("STATEPATH_CACHE_DIR") or platformdirs.user_cache_dir("statepath")
    return Path(root, "kernels", f"{function.__name__}_{key.hexdigest()[:24]}")


def _identity(value: Any) -> Any:
    """A function's name with the values that it closes over, such as a number of states."""
    function = getattr(value, "py_func", value)
    if not hasattr(function, "__closure__"):
        return repr(value)
    cells = [_identity(cell.cell_contents) for cell in function.__closure__ or ()]
    return function.__module__, function.__qualname__, cells


def _source_digest(source: Path) -> str:
    """Of a kernel's file, its layer (or that layer's `kernels`), and the layers below."""
    layer = [f for f in source.parents if f.parent == PACKAGE or f.name == "kernels"][:1]
    folders = map(_folder_digest, [*layer, PACKAGE / "factors", PACKAGE / "simd"])
    return hashlib.sha256(b"".join([source.read_bytes(), *folders])).hexdigest()


@cache
def _folder_digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.rglob("*.py"))))).digest()

import platform
import re

import numba
import pytest

from decoders.inference.viterbi.recursion import recursion
from decoders.simd import jit


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 assembly")
def test_viterbi_runs_on_vector_instructions_without_the_gil():
    # Cached code cannot be inspected, so this compiles it anew.
    compiled = numba.njit(recursion.signature, **jit.OPTIONS)(recursion.function)
    assembly = compiled.inspect_asm(recursion.signature)
    features = compiled.targetctx.codegen().magic_tuple()[2]
    register = "zmm" if "+avx512f" in features else "ymm" if "+avx" in features else "xmm"
    for instruction in ("addpd", "maxpd"):
        assert re.search(rf"{instruction}\s.*%{register}", assembly)
    assert "PyEval_SaveThread" in assembly

"""The cache of machine code, in processes of their own."""

import os
import subprocess
import sys

import pytest

from tests.support.server import ROOT

KERNEL = """
from decoders.simd import compiler
from decoders.simd.jit import kernel

def times(factor):
    def multiply(number: int) -> int:
        return number * factor
    return kernel(multiply)
"""
PRINT = "print(times(2)(21), times(3)(21))"


def run(cache, script):
    environment = os.environ | {"STATEPATH_CACHE_DIR": str(cache)}
    (cache / "example.py").write_text(KERNEL)
    environment["PYTHONPATH"] = str(cache)
    command = sys.executable, "-Bc", f"from example import *\n{script}"
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=120)


def test_damaged_code_is_compiled_anew_and_sound_code_is_not(tmp_path):
    assert [run(tmp_path, f"print(times({n})(21))") for n in (2, 3)] == ["42\n", "63\n"]
    assert run(tmp_path, f"compiler._compile = None\n{PRINT}") == "42 63\n"
    cut, flipped = sorted((tmp_path / "kernels").iterdir())
    cut.write_bytes(cut.read_bytes()[:1000])
    data = bytearray(flipped.read_bytes())
    data[len(data) // 4 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 4)
    flipped.write_bytes(data)
    assert run(tmp_path, PRINT) == "42 63\n"
    assert run(tmp_path, f"compiler._compile = None\n{PRINT}") == "42 63\n"


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files, and forks")
def test_neither_a_full_disk_nor_a_fork_while_compiling_stops_a_kernel(tmp_path):
    script = """
import os, resource, signal, threading, time
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
compiling, compile = threading.Event(), compiler._compile

def slowly(*arguments):
    compiling.set()
    time.sleep(0.1)
    return compile(*arguments)

compiler._compile = slowly
threading.Thread(target=times(2), args=[1]).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(100)
    os._exit(times(3)(21))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(tmp_path, script) == "63\n"
    assert not list((tmp_path / "kernels").iterdir())

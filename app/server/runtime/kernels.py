"""Gets every kernel ready. Where they must be compiled, a second process does half of the work."""

import subprocess
import sys
from contextlib import ExitStack

import decoders
from decoders.common.threads import available
from decoders.simd.jit import KERNELS

# Each process finds in the cache what the other has compiled, so they meet in the middle.
FROM_THE_LAST = "from decoders.simd.jit import KERNELS; [one.run for one in KERNELS[::-1]]"


def warm_up() -> None:
    with ExitStack() as stack:
        if available() > 1 and not all(kernel.is_cached for kernel in KERNELS):
            command = sys.executable, "-Pc", FROM_THE_LAST
            stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        decoders.warm_up()

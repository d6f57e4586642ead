"""Gets every kernel ready, so that no later call waits for the compiler."""

from decoders.simd.jit import KERNELS


def warm_up() -> None:
    """Load all kernels from the cache, and compile those that it lacks."""
    for kernel in KERNELS:
        kernel.run  # noqa: B018

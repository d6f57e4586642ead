"""Gets every kernel ready, so that no later call waits for the compiler."""

import importlib
import pkgutil

from decoders import kernels
from decoders.kernels.jit import KERNELS


def warm_up() -> None:
    """Load all kernels from the cache, and compile those that it lacks."""
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        importlib.import_module(module.name)
    for kernel in KERNELS:
        kernel.run  # noqa: B018

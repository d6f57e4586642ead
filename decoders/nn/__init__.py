"""CRF layers for PyTorch, on this package's kernels. They need the extra `torch`."""

from decoders.nn.layers import CRF, SemiCRF

__all__ = ["CRF", "SemiCRF"]

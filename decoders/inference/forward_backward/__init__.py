"""Sums over all paths: the forward and backward passes, and the probabilities that they give."""

from decoders.inference.forward_backward.counts import Expectations, expectations

__all__ = ["Expectations", "expectations"]

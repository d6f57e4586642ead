"""Sums over all paths: the forward and backward passes, and the probabilities that they give."""

from decoders.sums.counts import Expectations, expectations

__all__ = ["Expectations", "expectations"]

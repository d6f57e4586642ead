"""Sums over all paths: the forward and backward passes, and the probabilities that they give."""

from decoders.inference.forward_backward.counts import Counts
from decoders.inference.forward_backward.posteriors import Output, Posteriors, forward_backward

__all__ = ["Counts", "Output", "Posteriors", "forward_backward"]

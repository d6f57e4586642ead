"""Sums over all paths: the forward and backward passes, and the probabilities that they give."""

from decoders.sums.counts import Expectations, expectations, log_likelihoods

__all__ = ["Expectations", "expectations", "log_likelihoods"]

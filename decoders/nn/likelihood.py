"""log P(tags | emissions) for autograd: log Z of the paths that fit the tags, less log Z of all.

The derivative of log Z by a log factor is that factor's expected count, which forward-backward
gives along with log Z. Each sequence counts with its incoming gradient as its weight.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from decoders.common.arrays import Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import forward_backward
from decoders.inference.paths import step_scores
from decoders.nn.batch import UNKNOWN_TAG, Batch, as_floats


class Expectation(NamedTuple):
    """log Z of some paths, with its derivatives."""

    log_z: Floats  # one for each sequence
    marginals: Floats  # T×Q
    counts: list[Floats]  # of starts, transitions, ends and any durations, weighted by sequence


class LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, factors: Factors, batch: Batch, labels: Ints, *inputs: Tensor
    ) -> Tensor:
        """One value for each sequence.

        `inputs` are the tensors that `batch` and `factors` were made of: the emissions, the
        weights on starts, transitions and ends, and if semi-Markov those on durations.
        """
        context.batch, context.kinds = batch, [(one.device, one.dtype) for one in inputs]
        context.loss = partial(_loss, factors, batch, labels)
        context.unweighted = context.loss(np.ones(len(batch.offsets) - 1))
        return torch.from_numpy(-context.unweighted.log_z)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, loss = -as_floats(gradient), context.unweighted
        if len(set(weights.tolist())) == 1:  # a sum or a mean, which needs no second pass
            counts = [weights[0] * table for table in loss.counts]
        else:
            counts = context.loss(weights).counts
        by_step = loss.marginals * weights.repeat(np.diff(context.batch.offsets))[:, None]
        slopes = context.batch.padded(by_step), *map(torch.from_numpy, counts)
        in_kind = (slope.to(*kind) for slope, kind in zip(slopes, context.kinds, strict=True))
        return None, None, None, *in_kind


def _loss(factors: Factors, batch: Batch, labels: Ints, weights: Floats) -> Expectation:
    """That over all paths, less that over the paths that fit the labels."""
    log_z, marginals, counts = _over_paths(factors, batch.scores, batch.offsets, weights)
    if factors.durations is None and UNKNOWN_TAG not in labels:  # only one path fits
        fitting, observed = _along_path(factors, batch, labels, weights)
        marginals[np.arange(len(labels)), labels] -= 1
    else:
        fits = (labels[:, None] == np.arange(factors.n_states)) | (labels[:, None] == UNKNOWN_TAG)
        held = np.where(fits, batch.scores, -np.inf)
        fitting, shares, observed = _over_paths(factors, held, batch.offsets, weights)
        marginals -= shares
    with np.errstate(invalid="ignore"):  # where the emissions forbid every path
        return Expectation(log_z - fitting, marginals, list(map(np.subtract, counts, observed)))


def _over_paths(factors: Factors, scores: Floats, offsets: Ints, weights: Floats) -> Expectation:
    emissions = EmissionScores.of_table(scores)
    found = forward_backward(factors, emissions, offsets, ("marginals", "counts"), weights)
    counts = [found.counts.starts, found.counts.transitions, found.counts.ends]
    if found.counts.durations is not None:
        counts.append(found.counts.durations.sum(axis=0))
    return Expectation(found.log_likelihoods, found.marginals, counts)


def _along_path(
    factors: Factors, batch: Batch, path: Ints, weights: Floats
) -> tuple[Floats, list[Floats]]:
    """Each sequence's score, and the weighted counts of starts, transitions and ends."""
    lengths, q = np.diff(batch.offsets), factors.n_states
    firsts, lasts = batch.offsets[:-1][lengths > 0], batch.offsets[1:][lengths > 0] - 1
    totals = step_scores(factors, EmissionScores.of_table(batch.scores), path, None, batch.offsets)
    scores, by_step = np.zeros(len(lengths)), weights.repeat(lengths)
    scores[lengths > 0] = totals[lasts]
    starts, ends = (np.bincount(path[at], by_step[at], q) for at in (firsts, lasts))
    by_step[firsts] = 0  # no transition leads there
    transitions = np.bincount(path[:-1] * q + path[1:], by_step[1:], q * q).reshape(q, q)
    return scores, [table.astype(np.float64) for table in (starts, transitions, ends)]

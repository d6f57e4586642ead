"""log P(tags | emissions) for autograd: log Z of the paths that fit the tags, less log Z of all.

The derivative of log Z by a log factor is that factor's expected count, so the backward pass is
forward-backward, with each sequence's incoming gradient as its weight.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from decoders.common.arrays import Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import forward_backward
from decoders.nn.batch import UNKNOWN_TAG, Batch, as_floats


class LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, factors: Factors, batch: Batch, labels: Ints, *inputs: Tensor
    ) -> Tensor:
        """One value for each sequence.

        `inputs` are the tensors that `batch` and `factors` were made of: the emissions, the
        weights on starts, transitions and ends, and if semi-Markov those on durations.
        """
        fits = (labels[:, None] == np.arange(factors.n_states)) | (labels[:, None] == UNKNOWN_TAG)
        twice = np.concatenate([np.where(fits, batch.scores, -np.inf), batch.scores])
        offsets = np.append(batch.offsets, batch.offsets[1:] + len(labels))
        context.infer = partial(forward_backward, factors, EmissionScores.of_table(twice), offsets)
        context.batch, context.kinds = batch, [(one.device, one.dtype) for one in inputs]
        fitting, whole = np.split(context.infer().log_likelihoods, 2)
        return torch.from_numpy(fitting) - torch.from_numpy(whole)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        batch, weights = context.batch, as_floats(gradient)
        posteriors = context.infer({"marginals", "counts"}, np.append(weights, -weights))
        fitting, whole = np.split(posteriors.marginals, 2)
        by_step = (fitting - whole) * weights.repeat(np.diff(batch.offsets))[:, None]
        counts = posteriors.counts
        tables = [counts.starts, counts.transitions, counts.ends]
        if counts.durations is not None:
            tables.append(counts.durations.sum(axis=0))
        slopes = batch.padded(by_step), *map(torch.from_numpy, tables)
        in_kind = (slope.to(*kind) for slope, kind in zip(slopes, context.kinds, strict=True))
        return None, None, None, *in_kind

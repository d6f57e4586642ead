"""The E-step: the log-likelihood of each start, and the counts that are expected under it."""

from collections.abc import Collection

import numpy as np

from decoders.common.arrays import Floats, log
from decoders.common.stopping import may_stop
from decoders.errors import NoPath
from decoders.factors.durations import Durations
from decoders.factors.emission_scores import EmissionScores, block_steps
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import Output, Posteriors, forward_backward
from decoders.learning.chains import Chain, Expected
from decoders.learning.durations import DurationLaw
from decoders.learning.generative import GenerativeFit, Parameters
from decoders.learning.kernels.small_fits import (
    SAFE,
    SmallChains,
    SmallSums,
    one_start,
    side_by_side,
    work_cells,
)
from decoders.model.emissions.estimation import Responsibilities
from decoders.model.tagging import tagged
from decoders.simd.vector import LANES


def expectation(
    fit: GenerativeFit, model: Parameters, threads: int | None
) -> tuple[Floats, Expected]:
    if fit.small and not model.duration:
        return _side_by_side(fit, model.chain, fit.scores(model))
    return _alone(fit, model.chain, model.duration, fit.scores(model), threads)


def log_likelihood(fit: GenerativeFit, model: Parameters) -> float:
    """That of a single start."""
    if fit.small:
        return float(expectation(fit, model, 1)[0][0])
    factors = _factors(fit, model.chain, model.duration)
    found = _posteriors(fit, factors, fit.scores(model), (), fit.budget.threads)
    return float(found.log_likelihoods.sum())


def _alone(
    fit: GenerativeFit,
    chain: Chain,
    law: DurationLaw | None,
    scores: EmissionScores,
    threads: int | None,
) -> tuple[Floats, Expected]:
    factors, covariates = _factors(fit, chain, law), fit.chain.covariates
    wanted: list[Output] = ["marginals", "counts", "xi"]
    found = _posteriors(fit, factors, scores, wanted if len(covariates) else wanted[:2], threads)
    counts, arcs = found.counts, factors.transitions
    moves, moments = np.zeros(chain.transitions.shape), np.zeros(chain.slopes.shape)
    moves[0, arcs.sources, arcs.targets] = counts.transitions
    span = block_steps(moves.size)
    for first in range(0, covariates.shape[1], span):
        x = covariates[:, first : first + span]
        moments[0] += np.tensordot(found.xi(first, first + x.shape[1]), x, (0, 1))
    gamma = Responsibilities.of_marginals(found.marginals)
    expected = Expected(gamma, counts.starts[None], moves, moments, counts.durations)
    return found.log_likelihoods.sum(keepdims=True), expected


def _side_by_side(
    fit: GenerativeFit, chain: Chain, scores: EmissionScores
) -> tuple[Floats, Expected]:
    """A start whose scaled sums might have lost a path is done again, alone."""
    may_stop()
    (starts, q), offsets = chain.initial.shape, fit.corpus.offsets
    matrices = fit.chain.matrices(chain).swapaxes(1, 2).copy()
    table, rows = scores.whole()
    gamma, xi = np.empty((scores.steps, q * starts)), np.zeros(matrices.shape)
    outcomes, work = np.empty((2, starts)), np.empty(work_cells(fit.corpus.longest, q))
    chains = SmallChains(chain.initial.T.copy(), matrices, fit.final, table, rows)
    run = one_start if starts == len(matrices) == 1 and q <= LANES else side_by_side
    run(chains, offsets, work, SmallSums(gamma, xi.reshape(-1), outcomes))
    moves, moments = xi[0], chain.slopes
    if len(covariates := fit.chain.covariates):
        moves, moments = xi.sum(axis=0), np.tensordot(covariates, xi, 1).T.reshape(moments.shape)
    expected = Expected(
        Responsibilities.of_marginals(gamma, starts),
        gamma.take(offsets[:-1], axis=0).sum(axis=0).reshape(q, starts).T,
        moves.T.reshape(starts, q, q),
        moments,
    )
    for start, least in enumerate(outcomes[1].tolist()):
        if not least > SAFE:
            own = EmissionScores.of_table(table[rows, start::starts])
            outcomes[0, start : start + 1], exact = _alone(fit, chain.of_start(start), None, own, 1)
            gamma[:, start::starts] = exact.gamma.weights
            for whole, part in zip(expected[1:4], exact[1:4], strict=True):
                whole[start] = part[0]
    return outcomes[0], expected


def _factors(fit: GenerativeFit, chain: Chain, law: DurationLaw | None) -> Factors:
    lengths = Durations.of(law.table, fit.request.censoring) if law else None
    moves = fit.chain.factors(chain)
    factors = Factors(log(chain.initial[0]), moves, log(fit.final), lengths, fit.n_states)
    return tagged(factors, fit.tags) if fit.tags and law else factors  # a chain has its zeros


def _posteriors(
    fit: GenerativeFit,
    factors: Factors,
    scores: EmissionScores,
    wanted: Collection[Output],
    threads: int | None,
) -> Posteriors:
    found = forward_backward(factors, scores, fit.corpus.offsets, wanted, threads=threads)
    if found.log_likelihoods.min() == -np.inf:
        index = np.flatnonzero(fit.corpus.each(len))[found.log_likelihoods.argmin()]
        detail = "No path explains this sequence. Check it, and the zeros of any starting model."
        raise NoPath(detail, path=("sequences", index, "observations"))
    return found

"""The E-step: the log-likelihood of each start, and the counts that are expected under it."""

from collections.abc import Collection

import numpy as np

from decoders.common.arrays import log
from decoders.common.stopping import may_stop
from decoders.errors import NoPath
from decoders.factors.durations import Durations
from decoders.factors.emission_scores import EmissionScores, block_steps
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import Output, Posteriors, forward_backward
from decoders.learning.chains import Expected
from decoders.learning.generative import GenerativeFit, Parameters
from decoders.learning.kernels.small_fits import (
    LEAST,
    LOG_LIKELIHOOD,
    SAFE,
    STARTS,
    SmallChains,
    SmallSums,
    one_start,
    side_by_side,
    work_cells,
)
from decoders.model.emissions.estimation import Responsibilities
from decoders.model.tagging import tagged
from decoders.simd.vector import LANES


def expectation(fit: GenerativeFit, model: Parameters, threads: int | None) -> Expected:
    if fit.small and not model.duration:
        return _side_by_side(fit, model)
    return _alone(fit, model, fit.scores(model), threads)


def log_likelihood(fit: GenerativeFit, model: Parameters) -> float:
    """That of an `hmm`'s single start."""
    if fit.small:
        return float(_side_by_side(fit, model).log_likelihoods[0])
    found = _posteriors(fit, model, fit.scores(model), (), fit.budget.threads)
    return float(found.log_likelihoods.sum())


def _alone(
    fit: GenerativeFit, model: Parameters, scores: EmissionScores, threads: int | None
) -> Expected:
    chain, covariates = model.chain, fit.chain.covariates
    wanted: list[Output] = ["marginals", "counts", "xi"]
    found = _posteriors(fit, model, scores, wanted if len(covariates) else wanted[:2], threads)
    counts, arcs = found.counts, found.task.factors.transitions
    moves, moments = np.zeros(chain.transitions.shape), np.zeros(chain.slopes.shape)
    moves[0, arcs.sources, arcs.targets] = counts.transitions
    span = block_steps(moves.size)
    for first in range(0, covariates.shape[1], span):
        x = covariates[:, first : first + span]
        moments[0] += np.tensordot(found.xi(first, first + x.shape[1]), x, (0, 1))
    gamma = Responsibilities.of_marginals(found.marginals)
    total = found.log_likelihoods.sum(keepdims=True)
    return Expected(gamma, counts.starts[None], moves, moments, counts.durations, total)


def _side_by_side(fit: GenerativeFit, model: Parameters) -> Expected:
    """A start whose scaled sums might have lost a path is done again, alone."""
    may_stop()
    chain = model.chain
    starts, q = chain.initial.shape
    matrices = fit.chain.matrices(chain)
    table, rows = fit.scores(model).whole()
    chains = SmallChains(chain.initial.T.copy(), matrices, fit.final, table, rows)
    gamma = np.empty((len(rows), q * starts))
    xi = np.zeros(matrices.shape)
    totals = np.zeros((STARTS + q, starts))
    work = np.empty(work_cells(fit.corpus.longest, q))
    run = one_start if starts == len(matrices) == 1 and q <= LANES else side_by_side
    run(chains, fit.corpus.offsets, work, SmallSums(gamma, xi, totals))
    moments = chain.slopes
    if len(covariates := fit.chain.covariates):
        moments = (covariates @ xi.reshape(len(xi), -1)).reshape(-1, q * q, starts).T
        moments, xi = moments.reshape(chain.slopes.shape), xi.sum(axis=0)
    expected = Expected(
        Responsibilities.of_marginals(gamma, starts),
        totals[STARTS:].T,
        xi.T.reshape(starts, q, q),
        moments,
        log_likelihoods=totals[LOG_LIKELIHOOD],
    )
    for s, least in enumerate(totals[LEAST].tolist()):
        if not least > SAFE:
            own = EmissionScores.of_table(table[rows, s::starts])
            exact = _alone(fit, model._replace(chain=chain.of_start(s)), own, 1)
            gamma[:, s::starts] = exact.gamma.weights
            for name in ("starts", "moves", "moments", "log_likelihoods"):
                getattr(expected, name)[s] = getattr(exact, name)[0]
    return expected


def _posteriors(
    fit: GenerativeFit,
    model: Parameters,
    scores: EmissionScores,
    wanted: Collection[Output],
    threads: int | None,
) -> Posteriors:
    chain, _, law = model
    lengths = Durations.of(law.table, fit.request.censoring) if law else None
    moves = fit.chain.factors(chain)
    factors = Factors(log(chain.initial[0]), moves, log(fit.final), lengths, fit.n_states)
    if fit.tags and law:  # a chain has its zeros
        factors = tagged(factors, fit.tags)
    may_stop()
    found = forward_backward(factors, scores, fit.corpus.offsets, wanted, threads=threads)
    if found.log_likelihoods.min() == -np.inf:
        index = np.flatnonzero(fit.corpus.lengths)[found.log_likelihoods.argmin()]
        detail = "No path explains this sequence. Check it, and the zeros of any starting model."
        raise NoPath(detail, path=("sequences", index, "observations"))
    return found

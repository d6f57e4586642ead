"""Fits an `hmm` or `hsmm` to labelled sequences, by counting."""

from functools import partial

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.cost import Cost
from decoders.factors.durations import Durations, table_number
from decoders.factors.emission_scores import EmissionScores, block_steps
from decoders.learning.budget import Budget, Progress
from decoders.learning.chains import Expected
from decoders.learning.corpus import Corpus
from decoders.learning.durations import DurationLaw, DurationLikelihood, weighed
from decoders.learning.generative import LONGEST, GenerativeFit, Parameters
from decoders.learning.labels import refusal
from decoders.learning.report import Learned
from decoders.learning.request import FitRequest
from decoders.learning.standard_errors import check_size, standard_errors
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.estimation import Responsibilities, distributions

TOLERANCE = 1e-7
ROUNDS = 100  # for the durations
BLURRED_SEGMENTS = 20.0  # that smooth a table, unless a pseudocount is given
SHARPNESS = 16.0  # the shape of the gamma law that blurs a length, by about a quarter of it


def learn(request: FitRequest, corpus: Corpus, budget: Budget) -> Learned:
    assert corpus.labels is not None
    budget.admit(Cost(bytes=96 * corpus.steps))
    fit, q = GenerativeFit(request, corpus, budget), corpus.states.size
    states, lasts = corpus.labels, corpus.lasts
    law = prior = None
    durations = 0.0
    if request.semi_markov:
        states, lasts, counts, cut = _segments(fit)
        law, prior = _durations(fit, counts, cut)
        durations = weighed(counts, Durations.of(law.table, request.censoring).tables).sum()
    seen = _counted(fit, states, lasts)

    # Mixtures, missing values and regressions have no closed form, so those take iterations.
    tolerance = TOLERANCE if request.tolerance is None else request.tolerance
    exact = fit.estimator.exact and fit.chain.exact
    chain, scorer = fit.chain.guess(np.ones((1, q, q))), None
    objectives: list[list[float]] = []
    while True:
        chain = fit.chain.estimate(seen, chain)
        scorer = fit.estimator.estimate(seen.gamma, scorer)
        model = Parameters(chain, scorer, law)
        if not objectives:
            check_size(fit, model, {})
        total = durations + fit.chain.log_likelihood(seen, chain) + _along_labels(fit, scorer)
        objectives.append((total + fit.log_prior(model, prior)).tolist())
        budget.progress(Progress(len(objectives), objectives[-1][0]))
        converged = exact or fit.settled(objectives, tolerance)
        if converged or len(objectives) >= request.max_iterations or budget.spent():
            break
    # Labels leave nothing free to collapse, unless the states have hidden components.
    collapsed = [] if exact else np.flatnonzero(fit.collapsed(seen.gamma, model.emission)).tolist()
    return Learned(
        fit.fields(model),
        total[0],
        fit.count(model, {}),
        [row[0] for row in objectives],
        converged,
        collapsed=collapsed,
        scored_steps=fit.estimator.scored_steps(),
        standard_errors=partial(standard_errors, fit, model, {}),
    )


def _counted(fit: GenerativeFit, states: Ints, lasts: Bools) -> Expected:
    """The counts of a chain that passes through these states, of steps or of segments."""
    assert fit.corpus.labels is not None
    q, within = fit.n_states, ~lasts[:-1]
    starts = np.bincount(states[np.roll(lasts, 1)], minlength=q).astype(float)
    pairs = (states[:-1] * q + states[1:])[within]
    moves = np.bincount(pairs, minlength=q * q).reshape(1, q, q).astype(float)
    moments = np.empty((q * q, len(fit.chain.covariates)))
    for c, x in enumerate(fit.chain.covariates):
        moments[:, c] = np.bincount(pairs, x[1:][within], q * q)
    gamma = Responsibilities.of_labels(fit.corpus.labels, q)
    return Expected(gamma, starts[None], moves, moments.reshape(1, q, q, -1))


def _along_labels(fit: GenerativeFit, scorer: Scorer) -> float:
    """The log-likelihood of the observations, given their labels."""
    corpus, q = fit.corpus, fit.n_states
    assert corpus.labels is not None
    fit.budget.admit(Cost(corpus.steps * (1 if scorer.tabulated else q) * scorer.operations))
    emissions = EmissionScores(fit.estimator.data, scorer.score, q, block_steps(q))
    scores = emissions.at(np.arange(corpus.steps), corpus.labels)
    if scores[step := int(scores.argmin())] == -np.inf:
        state = corpus.states.label(corpus.labels[step])
        detail = f"The observation forbids this step's label, the {state}."
        raise refusal(corpus.lengths, step, detail)
    return float(scores.sum())


def _segments(fit: GenerativeFit) -> tuple[Ints, Bools, Floats, Ints]:
    """Each segment's state and whether it ends a sequence, and the 4×Q×D counts of lengths.

    A run that is longer than D is cut into the fewest segments, as even as can be. The last result
    is each state's number of those.
    """
    runs = fit.corpus.runs()
    spans = runs.end - runs.start
    usual = spans[spans <= LONGEST]
    longest = fit.longest(1.5 * usual.max() + 1 if len(usual) else LONGEST)
    pieces = -(-spans // longest)
    run = np.arange(len(spans)).repeat(pieces)
    rank = np.arange(len(run)) - (pieces.cumsum() - pieces)[run]
    lengths = (spans[run] + rank) // pieces[run]
    states, lasts = runs.state[run], fit.corpus.lasts[lengths.cumsum() - 1]
    counts = np.zeros((4, fit.n_states, longest))
    np.add.at(counts, (table_number(~np.roll(lasts, 1), lasts), states, lengths - 1), 1.0)
    cut = np.bincount(states[pieces[run] > 1], minlength=fit.n_states)
    return states, lasts, counts, cut


def _durations(fit: GenerativeFit, counts: Floats, cut: Ints) -> tuple[DurationLaw, Floats]:
    """The law, and the prior counts that smoothed it."""
    cells = int(counts.any(axis=(0, 1)).sum()) * counts.shape[2]  # of the blurring kernels
    fit.budget.admit(Cost(cells * (500 + 2 * fit.n_states), 40 * cells))
    blurred = _blurred(counts.sum(axis=0), cut)
    if fit.law_type != "table":
        prior = blurred * fit.pseudocount
    elif fit.request.pseudocount is None:
        prior = blurred * BLURRED_SEGMENTS
    else:
        prior = np.full(blurred.shape, fit.pseudocount)
    guess = blurred if fit.law_type == "table" else distributions(counts.sum(axis=0), 0.0, blurred)
    likelihood = DurationLikelihood(counts, prior, fit.request.censoring)
    law = likelihood.maximized(DurationLaw.like(fit.law_type, guess), ROUNDS, fit.budget.spent)
    return law, prior


def _blurred(histograms: Floats, cut: Ints) -> Floats:
    """Each state's lengths as a smooth distribution with no zero; an unseen state's from all."""
    lengths = np.arange(1.0, histograms.shape[1] + 1)
    seen = np.flatnonzero(histograms.any(axis=0))
    ratios = lengths / lengths[seen, None]
    kernels = np.exp(SHARPNESS * (np.log(ratios) - ratios + 1)) + 1e-100
    smooth = histograms[:, seen] @ (kernels / kernels.sum(axis=1, keepdims=True))
    smooth += cut[:, None] / len(lengths)  # where a long run is cut is arbitrary
    return distributions(smooth, 0.0, smooth.sum(axis=0) / smooth.sum())

"""Fits an `hmm` or `hsmm` to unlabelled sequences, by expectation-maximisation.

Each start runs until its gains are small, and only the best goes on to the full tolerance.
"""

import numpy as np

from decoders.common.arrays import Floats, log
from decoders.common.cost import Cost, Size
from decoders.common.threads import available, spread
from decoders.errors import NoPath
from decoders.factors.durations import Durations
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import transitions_of
from decoders.inference.forward_backward import forward_backward
from decoders.learning import starts
from decoders.learning.budget import Budget, Progress
from decoders.learning.corpus import Corpus
from decoders.learning.durations import DurationLikelihood
from decoders.learning.generative import GenerativeFit, Parameters, has_settled
from decoders.learning.report import Learned
from decoders.learning.request import FitRequest
from decoders.model.emissions.estimation import Responsibilities
from decoders.model.tagging import tagged

RESTARTS = 10
TOLERANCE = 1e-9
TRIAL_TOLERANCE = 1e-6
TRIAL_ITERATIONS = 50
DURATION_ROUNDS = 4
BYTES_PER_CELL = 40
# With fewer, starts would wait for each other's Python; with more, they would take too much memory.
THREADED_CELLS = range(2**15, 2**24)


def learn(request: FitRequest, corpus: Corpus, budget: Budget) -> Learned:
    size = Size(corpus.steps, corpus.states.size, corpus.states.size**2, 0, 0)
    budget.admit(Cost(8 * size.pass_operations, BYTES_PER_CELL * (size.cells + size.steps)))
    fit, start = GenerativeFit(request, corpus, budget), request.start
    tolerance = TOLERANCE if request.tolerance is None else request.tolerance
    if start:
        best = EMRun(fit, starts.given(fit, start))
    else:
        best = _best_trial(fit, max(tolerance, TRIAL_TOLERANCE))
        if request.semi_markov:
            best = EMRun(fit, starts.with_durations(fit, best.model), best.start, best.starts)
    converged = best.run(tolerance, request.max_iterations)
    gamma = Responsibilities.of_marginals(best._expected()[3])
    levels = None if start or fit.tags else fit.estimator.levels(gamma)
    parts = fit.parts(best.model, slice(None) if levels is None else levels.argsort(kind="stable"))
    if start and best.end.any():
        parts["final"] = np.exp(best.end)
    return Learned(parts, best.log_likelihood, fit.count(best.model), best.objective, converged)


def _best_trial(fit: GenerativeFit, tolerance: float) -> "EMRun":
    request, budget, cells = fit.request, fit.budget, fit.corpus.steps * fit.n_states
    count = request.restarts or RESTARTS
    threads = min(budget.threads or available(), count) if cells in THREADED_CELLS else 1
    budget.admit(Cost(bytes=(threads - 1) * BYTES_PER_CELL * cells))

    def trial(index: int) -> EMRun | None:
        if index and budget.spent():
            return None
        run = EMRun(fit, starts.guessed(fit, index), index + 1, count)
        run.run(tolerance, min(TRIAL_ITERATIONS, request.max_iterations))
        return run

    trials = filter(None, spread(trial, range(count), threads))
    return max(trials, key=lambda run: run.objective[-1])


class EMRun:
    """EM from one start. The last value of `objective` is that of `model`."""

    def __init__(
        self, fit: GenerativeFit, model: Parameters, start: int = 1, starts: int = 1
    ) -> None:
        self.fit, self.model, self.start, self.starts = fit, model, start, starts
        self.objective: list[float] = []
        self.log_likelihood = -np.inf
        self.random = np.random.default_rng(fit.request.seed)
        given, q, longest = fit.request.start, fit.n_states, 0
        self.end = given.factors.end - max(given.factors.end.max(), 0) if given else np.zeros(q)
        self.prior: Floats | None = None
        if law := model.duration:
            # A parametric law gets one pseudocount in all, since many would pull it towards D.
            shares = np.exp(law.table)
            self.prior = fit.pseudocount * (np.sign(shares) if law.type == "table" else shares)
            longest = shares.shape[1]
        size = Size(fit.corpus.steps, q, q * q, longest, 0)
        fit.budget.admit(
            Cost(8 * size.pass_operations + 4 * size.cells * model.emission.operations)
        )

    def run(self, tolerance: float, iterations: int) -> bool:
        """Whether `objective` settled before it had so many values, and before time ran out."""
        fit, steps, counts = self.fit, self.fit.corpus.steps, None
        while not (self.objective and has_settled(self.objective, tolerance, steps)):
            if len(self.objective) >= iterations or (self.objective and fit.budget.spent()):
                return False
            self.model = self._maximized(*(counts or self._expected()))
            counts = None  # frees the marginals before the next are made
            counts = self._expected()
            self.objective.append(self.log_likelihood + fit.log_prior(self.model, self.prior))
            fit.budget.progress(
                Progress(len(self.objective), self.objective[-1], self.start, self.starts)
            )
        return True

    def _expected(self) -> tuple[Floats, Floats, Floats | None, Floats]:
        """The expected starts, moves and lengths under `model`, and the marginals."""
        fit, (initial, transitions, scorer, law), q = self.fit, self.model, self.fit.n_states
        lengths = Durations.of(law.table, fit.request.censoring) if law else None
        factors = Factors(log(initial), transitions_of(log(transitions)), self.end, lengths, q)
        factors = tagged(factors, fit.tags) if fit.tags else factors
        emissions = EmissionScores(fit.estimator.data, scorer.score, q, fit.corpus.steps)
        expected = forward_backward(factors, emissions, fit.corpus.offsets, {"marginals", "counts"})
        self.log_likelihood = float(expected.log_likelihoods.sum())
        if self.log_likelihood == -np.inf:
            index = np.flatnonzero(fit.corpus.each(len))[expected.log_likelihoods.argmin()]
            detail = (
                "No path explains this sequence. Check it, and the zeros of any starting model."
            )
            raise NoPath(detail, path=("sequences", index, "observations"))
        counts, moves = expected.counts, np.zeros((q, q))
        moves[factors.transitions.sources, factors.transitions.targets] = counts.transitions
        return counts.starts, moves, counts.durations, expected.marginals

    def _maximized(
        self, starts: Floats, moves: Floats, lengths: Floats | None, marginals: Floats
    ) -> Parameters:
        fit, (initial, transitions, scorer, law) = self.fit, self.model
        if law and lengths is not None and self.prior is not None:
            likelihood = DurationLikelihood(lengths, self.prior, fit.request.censoring)
            law = likelihood.maximized(law, DURATION_ROUNDS)
        scorer = fit.estimator.estimate(
            Responsibilities.of_marginals(marginals), scorer, self.random
        )
        return Parameters(*fit.chain(starts, moves, (initial, transitions)), scorer, law)

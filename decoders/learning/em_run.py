"""Expectation-maximisation (EM) from given starts: the iteration, and its acceleration."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.common.cost import Cost, Size
from decoders.learning.budget import Progress
from decoders.learning.chains import Expected
from decoders.learning.durations import DurationLikelihood
from decoders.learning.expectation import expectation
from decoders.learning.fixed import Fixed
from decoders.learning.generative import GenerativeFit, Parameters

DURATION_ROUNDS = 4
PLAIN_ITERATIONS = 10  # before any leap, while EM's own steps are still long
LEAP_GROWTH = 4.0  # of the longest leap allowed, after one that gained or lost


class EMRun:
    """EM from the S starts of `model`. The last row of `objectives` is that of `model`."""

    def __init__(
        self,
        fit: GenerativeFit,
        model: Parameters,
        numbers: Sequence[int] = (1,),
        fixed: Fixed | None = None,
    ) -> None:
        self.fit, self.model, self.numbers, self.fixed = fit, model, numbers, fixed
        self.objectives: list[list[float]] = []
        self.collapsed: Bools = np.zeros((fit.n_states, model.n_starts), bool)
        self._expected: Expected | None = None
        self._longest_leap = LEAP_GROWTH
        self._threads: int | None = 1
        self.length_prior: Floats | None = None
        q, longest = fit.n_states, 0
        if law := model.duration:
            # A parametric law gets one pseudocount in all, since many would pull it towards D.
            shares = np.exp(law.table)
            allowed = np.sign(shares)
            self.length_prior = fit.pseudocount * (allowed if law.type == "table" else shares)
            longest = shares.shape[1]
        size = Size(fit.corpus.steps, q, q * q, longest, 0)
        operations = 8 * size.pass_operations + 4 * size.cells * model.emission.operations
        fit.budget.admit(Cost(model.n_starts * operations))

    @property
    def expected(self) -> Expected:
        """The E-step: the counts that are expected under `model`."""
        if self._expected is None:
            self._expected = expectation(self.fit, self.model, self._threads)
        return self._expected

    def release(self) -> None:
        """Free the marginals, which are made again if the run goes on."""
        self._expected = None

    def standing(self, start: int) -> tuple[bool, float]:
        """Whether none of a start's states has collapsed, which ranks first, and its objective."""
        return not self.collapsed[:, start].any(), self.objectives[-1][start]

    def of_start(self, start: int) -> "EMRun":
        """The run that goes on with one start alone."""
        if self.model.n_starts == 1:
            return self
        run = EMRun(self.fit, self.fit.selected(self.model, start), [self.numbers[start]])
        run.objectives = [[row[start]] for row in self.objectives]
        return run

    def settled(self, tolerance: float) -> bool:
        """Whether each start's last gain was negligible."""
        return self.fit.settled(self.objectives, tolerance)

    def finish(self, tolerance: float) -> bool:
        """`run` a single start to its end, with leaps and on all the fit's threads."""
        return self.run(tolerance, self.fit.request.max_iterations, self.fit.budget.threads, True)

    def run(
        self, tolerance: float, iterations: int, threads: int | None, leaps: bool = False
    ) -> bool:
        """Whether all starts settled within so many iterations in all, and before time ran out."""
        self._threads = threads
        trail: list[Expected] = []
        while not (settled := self.settled(tolerance)):
            if len(self.objectives) >= iterations or (self.objectives and self.fit.budget.spent()):
                break
            if len(trail) == 3 and len(self.objectives) + 1 < iterations:
                self._leap(*trail)
                trail = []
            if leaps and len(self.objectives) >= PLAIN_ITERATIONS and not trail:
                trail.append(self.expected)
            self.model = self._maximized(self.expected)
            self.release()
            self._record(self._objectives(self.model, self.expected))
            trail = [*trail[-2:], self.expected] if trail else []
        self.collapsed = self.fit.collapsed(self.expected.gamma, self.model.emission)
        return settled

    def _objectives(self, model: Parameters, expected: Expected) -> list[float]:
        totals = expected.log_likelihoods + self.fit.log_prior(model, self.length_prior)
        objectives: list[float] = totals.tolist()
        return objectives

    def _record(self, objectives: list[float]) -> None:
        self.objectives.append(objectives)
        best = max(objectives)
        number, count = self.numbers[objectives.index(best)], self.fit.request.n_restarts
        self.fit.budget.progress(Progress(len(self.objectives), best, number, count))

    def _maximized(self, expected: Expected) -> Parameters:
        """The M-step."""
        fit, (chain, scorer, law) = self.fit, self.model
        lengths = None
        if law and expected.lengths is not None and self.length_prior is not None:
            lengths = DurationLikelihood(expected.lengths, self.length_prior, fit.request.censoring)
            law = lengths.maximized(law, DURATION_ROUNDS, fit.budget.spent)
        scorer = fit.estimator.estimate(expected.gamma, scorer)
        model = Parameters(fit.chain.estimate(expected, chain), scorer, law)
        return self.fixed.restored(model, self.model, expected, lengths) if self.fixed else model

    def _leap(self, first: Expected, second: Expected, third: Expected) -> None:
        """Extrapolate a single start's last three iterates, and keep the result if it is better.

        This is SQUAREM (Varadhan and Roland, 2008), applied to the expected counts in place of the
        parameters: the M-step then gives a valid model, whatever the family.
        """
        step = second.gamma.weights - first.gamma.weights
        bend = third.gamma.weights - second.gamma.weights - step
        squares = np.einsum("tq,tq->", step, step), np.einsum("tq,tq->", bend, bend)
        length = min(float(np.sqrt(squares[0] / (squares[1] + 1e-300))), self._longest_leap)
        del step, bend
        if length < 1.5:
            return

        def ahead(a: Any, b: Any, c: Any, signed: bool = False) -> Any:
            far = (1 - length) ** 2 * a + 2 * length * (1 - length) * b + length**2 * c
            return far if signed else np.maximum(far, 0.01 * c) * (c > 0)

        weights = ahead(first.gamma.weights, second.gamma.weights, third.gamma.weights)
        expected = Expected(
            third.gamma._replace(weights=weights),
            ahead(first.starts, second.starts, third.starts),
            ahead(first.moves, second.moves, third.moves),
            ahead(first.moments, second.moments, third.moments, signed=True),
            None if third.lengths is None else ahead(first.lengths, second.lengths, third.lengths),
        )
        model = self._maximized(expected)
        expected = expectation(self.fit, model, self._threads)
        if (objectives := self._objectives(model, expected)) > self.objectives[-1]:
            self.model, self._expected = model, expected
            self._record(objectives)
            self._longest_leap = max(self._longest_leap, LEAP_GROWTH * length)
        else:
            self._longest_leap = max(length / LEAP_GROWTH, 2.0)

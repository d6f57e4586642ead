"""Fits an `hmm` or `hsmm` to sequences whose states are hidden, by expectation-maximisation.

The starts race until their gains are small, and only the winner goes on to the full tolerance.
Split-and-merge moves of the winner then race against it, for as long as one of them wins.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from decoders.common.cost import Cost, Size
from decoders.common.threads import available, spread
from decoders.learning import starts
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.em_run import EMRun
from decoders.learning.fixed import Fixed
from decoders.learning.generative import GenerativeFit, Held
from decoders.learning.report import Learned, Occupancy
from decoders.learning.request import FitRequest
from decoders.learning.split_merge import refuse_idle_states, split_and_merged
from decoders.learning.standard_errors import check_size, standard_errors
from decoders.simd.memory import keep_pages

TOLERANCE = 1e-9
RACE_TOLERANCE = 1e-6
RACE_ITERATIONS = 50
LAP = 5  # iterations, after which the starts that cannot catch up are dropped
WORTHWHILE = 0.01  # the least gain, in nats, for which a move replaces the winner
GENEROSITY = 16.0  # by which a start's further gains are overrated
MOST_SIDE_BY_SIDE = 16
BYTES_PER_CELL = 40  # of T×Q, for a run in the race
FINAL_BYTES_PER_CELL = 56  # and besides for the leaps and the moves
# With fewer, starts would wait for each other's Python; with more, they would take too much memory.
THREADED_CELLS = range(2**15, 2**24)
KEPT_CELLS = 2**22  # up to this size in all, runs keep their marginals between laps


def learn(request: FitRequest, corpus: Corpus, budget: Budget) -> Learned:
    size = Size(corpus.steps, corpus.states.size, corpus.states.size**2, 0, 0)
    memory = (BYTES_PER_CELL + FINAL_BYTES_PER_CELL) * (size.cells + size.steps)
    budget.admit(Cost(8 * size.pass_operations, memory))
    keep_pages(memory // 8)
    fit, start = GenerativeFit(request, corpus, budget), request.start
    tolerance = TOLERANCE if request.tolerance is None else request.tolerance
    held: Held = {}
    if start:
        given = starts.given(fit, start)
        fixed = Fixed(fit, given, request.fixed) if request.fixed else None
        held = fixed.held if fixed else {}
        check_size(fit, given, held)
        best = EMRun(fit, given, fixed=fixed)
    elif request.semi_markov:
        best = Search(fit, max(tolerance, RACE_TOLERANCE)).best()
        best = EMRun(fit, starts.with_durations(fit, best.model), best.numbers)
    else:
        best = Search(fit, tolerance).best()
    converged = best.finish(tolerance)
    model, expected = best.model, best.expected
    if start and converged and not request.fixed:
        refuse_idle_states(best)

    order = np.arange(fit.n_states)
    named = start or fit.tags or corpus.labels is not None
    if not named and (levels := fit.estimator.levels(expected.gamma)) is not None:
        model = fit.selected(model, 0, order := levels.argsort(kind="stable"))
    parts = fit.fields(model)
    if start and (fit.final < 1).any():
        parts["final"] = fit.final
    moves = expected.moves[0]
    runs = expected.starts[0] + moves.sum(axis=0) - moves.diagonal()
    return Learned(
        parts,
        expected.log_likelihoods[0],
        fit.count(given if start else model, held),
        [row[0] for row in best.objectives],
        converged,
        occupancy=Occupancy(expected.gamma.totals()[order], runs[order]),
        collapsed=best.collapsed[order].nonzero()[0].tolist(),
        scored_steps=fit.estimator.scored_steps(),
        standard_errors=partial(standard_errors, fit, model, held),
    )


class Search:
    """The search for the highest maximum in which no state has collapsed."""

    def __init__(self, fit: GenerativeFit, tolerance: float) -> None:
        self.fit, self.tolerance = fit, tolerance
        count, cells = max(fit.request.n_restarts, starts.MOVES), fit.corpus.steps * fit.n_states
        self.width = min(count, MOST_SIDE_BY_SIDE) if fit.side_by_side else 1
        self.keeps = count * cells <= KEPT_CELLS
        threaded = cells in THREADED_CELLS
        self.threads = min(fit.budget.threads or available(), count) if threaded else 1
        # Each start holds its parameters, and those in flight their tables.
        memory = count * fit.parameter_bytes + 8 * count * cells * self.keeps
        memory += (self.threads * self.width - 1) * (fit.cost.bytes + 3 * BYTES_PER_CELL * cells)
        fit.budget.admit(Cost(bytes=memory))

    def best(self) -> EMRun:
        fit, count = self.fit, self.fit.request.n_restarts
        best = self._winner(self._runs(starts.guesses(fit), range(1, count + 1)), None)
        movable = fit.estimator.learns and not fit.tags and fit.corpus.labels is None
        random = np.random.default_rng(fit.request.seed)
        for _ in range(2 * (fit.n_states - 1) * movable):
            if not best.settled(self.tolerance) or fit.budget.spent():
                break
            moves = split_and_merged(best, random)
            rival = self._winner(self._runs(moves, [count] * starts.MOVES), best)
            if rival is best:
                break
            best = rival
        return best

    def _runs(self, guesses: Iterator[starts.Guess], numbers: Sequence[int]) -> list[EMRun]:
        runs: list[EMRun] = []
        while group := list(islice(guesses, self.width)):
            model = starts.estimated(self.fit, group)
            check_size(self.fit, model, {})
            runs.append(EMRun(self.fit, model, numbers[len(runs) * self.width :][: len(group)]))
        return runs

    def _winner(self, runs: list[EMRun], holder: EMRun | None) -> EMRun:
        """The best start, run to the full tolerance; or the `holder`, if none beats that."""
        held = (False, -np.inf)
        if holder:
            sound, objective = holder.standing(0)
            held = sound, objective + WORTHWHILE + RACE_TOLERANCE * abs(objective)
        self._race(runs, held[1] if held[0] else -np.inf)
        entries = [(run, s) for run in runs if run.objectives for s in range(run.model.n_starts)]
        entries.sort(key=lambda entry: EMRun.standing(*entry), reverse=True)
        best = holder
        for run, start in entries:
            if run.standing(start) <= held:
                break
            # A state may still collapse on the way, and then the next start gets its turn.
            finalist = run.of_start(start)
            finalist.finish(self.tolerance)
            if finalist.standing(0) > held:
                best, held = finalist, finalist.standing(0)
            if held[0] and best is finalist:
                break
            finalist.release()
        assert best
        return best

    def _race(self, runs: list[EMRun], lead: float) -> None:
        """Run each start until it settles or collapses, or at its pace could not catch up."""
        tolerance, live = max(self.tolerance, RACE_TOLERANCE), runs
        most = min(RACE_ITERATIONS, self.fit.request.max_iterations)

        def lap(run: EMRun, iterations: int) -> None:
            if run is runs[0] or not self.fit.budget.spent():
                run.run(tolerance, iterations, 1 if self.threads > 1 else self.fit.budget.threads)
            if not self.keeps:
                run.release()

        for done in range(LAP, most + LAP, LAP):
            spread(partial(lap, iterations=min(done, most)), live, self.threads)
            if done >= most or self.fit.budget.ran_out or not live:
                return
            lead = max([lead, *(trail[-1] for run in live for trail in _sound_trails(run))])
            live = [run for run in live if not run.settled(tolerance)]
            live = [run for run in live if _reach(run, most - done) > lead + WORTHWHILE]


def _sound_trails(run: EMRun) -> list[tuple[float, float, float]]:
    """The last three objectives of each start in which no state has collapsed."""
    trails = enumerate(zip(*run.objectives[-3:], strict=True))
    return [trail for start, trail in trails if run.standing(start)[0]]


def _reach(run: EMRun, iterations: int) -> float:
    """How far its sound starts may get in so many more iterations, by a generous estimate.

    Gains that shrink by the ratio ρ add up to ρ/(1 − ρ) times the last one.
    """
    reach = -np.inf
    for first, before, now in _sound_trails(run):
        gain = max(now - before, 0.0)
        shrinking = max(before - first - gain, 1e-300)
        reach = max(reach, now + gain * min(GENEROSITY * gain / shrinking, iterations))
    return reach

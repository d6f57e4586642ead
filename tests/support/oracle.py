"""The right answers to a small request, by listing every path and every division into segments."""

from functools import cache, cached_property
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
import pytest

from tests.support.formulas import FORBIDDEN, Formulas

ROUNDING = 1e-9


class Candidate(NamedTuple):
    path: tuple[int, ...]
    segments: tuple[tuple[int, int, int], ...]  # (state, start, end); single steps in a chain
    step_scores: tuple[float, ...]

    @property
    def score(self):
        return self.step_scores[-1] if self.step_scores else 0.0

    @property
    def rank(self):
        """Best first. From the end back, a tie goes to the lowest state and shortest length."""
        return -self.score, [(state, end - start) for state, start, end in self.segments[::-1]]


def close(expected):
    """Equal to `expected` but for rounding. Minus infinity equals only itself."""
    return pytest.approx(expected, rel=ROUNDING, abs=ROUNDING)


def runs(path):
    """(state, start, end) for each run of equal states."""
    bounds = [t for t in range(len(path) + 1) if t in (0, len(path)) or path[t] != path[t - 1]]
    return tuple((path[start], start, end) for start, end in pairwise(bounds))


def triples(spans):
    """A result's segments or entities, in the oracle's form."""
    return tuple(row[:3] for row in spans)


class Oracle:
    """`request` is the JSON of a /decode request with an inline model."""

    def __init__(self, request):
        formulas = self.formulas = Formulas(request)
        self.steps, self.n_states = formulas.obs.shape
        self.semi_markov = formulas.semi_markov
        censoring = request["model"].get("censoring")
        self._cut_start, self._cut_end = (
            censoring in ("start", "both"),
            censoring in ("end", "both"),
        )
        self._length, self._may_follow = cache(formulas.length), cache(formulas.may_follow)

    def scored(self, segments, *, running=False, ended=True):
        """The candidate with these segments. `running` cuts the last, and `ended` adds `final`."""
        formulas = self.formulas
        path = tuple(state for state, start, end in segments for _ in range(start, end))
        gains = [formulas.obs.item(t, state) for t, state in enumerate(path)]
        for state, start, end in segments:
            gains[start] += formulas.move(start, path) if start else formulas.start[state]
            if self.semi_markov:
                cut_end = end == len(path) and (running or (self._cut_end and end == self.steps))
                gains[end - 1] += self._length(
                    state, end - start, self._cut_start and not start, cut_end
                )
        for t, pair in enumerate(pairwise((None, *path))):
            gains[t] += 0 if self._may_follow(*pair) else FORBIDDEN
        if ended and path:
            gains[-1] += formulas.end[path[-1]] if self._may_follow(path[-1], None) else FORBIDDEN
        return Candidate(path, tuple(segments), tuple(accumulate(gains)))

    def possible(self, steps, **how):
        """Every possible candidate for the first `steps` steps, best first."""
        found = []
        for cuts in product(
            [True, False] if self.semi_markov else [True], repeat=max(steps - 1, 0)
        ):
            bounds = [0, *(t + 1 for t, cut in enumerate(cuts) if cut), steps] if steps else [0]
            for states in product(range(self.n_states), repeat=len(bounds) - 1):
                found.append(
                    self.scored(list(zip(states, bounds, bounds[1:], strict=False)), **how)
                )
        return sorted((one for one in found if one.score > FORBIDDEN), key=lambda one: one.rank)

    @cached_property
    def ranked(self):
        """Every possible candidate, best first; empty where there is no path."""
        return self.possible(self.steps)

    @property
    def best(self):
        return self.ranked[0]

    @cached_property
    def exact(self):
        """Whether all scores are whole numbers, so that the tie rule decides and not rounding."""
        tables = [table for table in vars(self.formulas).values() if isinstance(table, np.ndarray)]
        return not (self._cut_start or self._cut_end) and all(
            (t == t.round()).all() for t in tables
        )

    @property
    def unique(self):
        """Whether no rival of the best lies within rounding of it."""
        return len(self.ranked) == 1 or self.best.score - self.ranked[1].score > ROUNDING

    def candidate(self, path, segments=None):
        """The candidate for a path: with these segments, or else with its best division."""
        path = tuple(map(int, path))
        if not self.semi_markov:
            return self.scored([(state, t, t + 1) for t, state in enumerate(path)])
        if segments is not None:
            return self.scored(segments)
        return next((one for one in self.ranked if one.path == path), self.scored(runs(path)))

    @cached_property
    def prefixes(self):
        """For each step, the possible candidates up to it, whose last segment may still run."""
        return [self.possible(t + 1, running=True, ended=False) for t in range(self.steps)]

    @property
    def no_path_step(self):
        """The first step that no path reaches, or else the last."""
        return next((t for t, found in enumerate(self.prefixes) if not found), self.steps - 1)

    @cached_property
    def cells(self):
        """The trellis: from (t, state), or (t, previous, state) at second order, to the candidates
        that end there, best first and without `final`. Unreachable cells are absent."""
        order, cells = 1 if self.formulas.second_order is None else 2, {}
        for t in range(self.steps):
            for one in self.possible(t + 1, ended=False):
                cells.setdefault((t, *one.path[-order:]), []).append(one)
        return cells

    @cached_property
    def log_likelihood(self):
        return np.logaddexp.reduce([one.score for one in self.ranked])

    def probability(self, event):
        """The probability of the candidates for which `event(candidate)` holds."""
        return sum(np.exp(one.score - self.log_likelihood) for one in self.ranked if event(one))

    @cached_property
    def marginals(self):
        table = np.zeros((self.steps, self.n_states))
        for one in self.ranked:
            table[range(self.steps), one.path] += np.exp(one.score - self.log_likelihood)
        return table

    @cached_property
    def filtered(self):
        table = np.zeros((self.steps, self.n_states))
        for t, found in enumerate(self.prefixes):
            for one in found:
                table[t, one.path[-1]] += np.exp(one.score - found[0].score)
        return table / table.sum(axis=1, keepdims=True)

    def segments(self, candidate):
        """What a response calls segments: the division, or for a chain the runs."""
        return candidate.segments if self.semi_markov else runs(candidate.path)

    def path_probability(self, candidate):
        return np.exp(candidate.score - self.log_likelihood)

    def segment_probability(self, state, start, end):
        return self.probability(lambda one: (state, start, end) in self.segments(one))

    def entities(self, path):
        return tuple(self.formulas.entities(path))

    def entity_probability(self, label, start, end):
        return self.probability(lambda one: (label, start, end) in self.entities(one.path))

"""`fixed`: parameters of the starting model that EM keeps as they are.

The M-step estimates everything, and the fixed values are then put back. That is already the
constrained maximum where the rest does not depend on them. Where it may, as a variance depends on
its mean, a step of Newton's method along each remaining parameter raises it further.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.errors import REQUEST, hint, quoted
from decoders.learning.chains import Expected
from decoders.learning.coordinates import Coordinates
from decoders.learning.durations import DurationLikelihood, weighed
from decoders.learning.generative import GenerativeFit, Parameters
from decoders.model.emissions.estimation import Free, Path, ratio

HALVINGS = 8  # of a step that overshoots


class Fixed:
    def __init__(self, fit: GenerativeFit, start: Parameters, pointers: Sequence[str]) -> None:
        self.fit = fit
        self.start = Coordinates(fit, start)
        self.held: dict[Path, Bools] = {}
        frees = fit.free(start, {})
        for index, pointer in enumerate(pointers):
            self._hold(pointer, frees, index)
        self.touched = [free for free in frees if free.path in self.held]
        groups = {self._group(free) for free in self.touched}
        self.coupled = [
            free
            for free in fit.free(start, self.held)
            if self._group(free) in groups
            and free.without_zeros().size()
            and not (free.simplex and self._stands_alone(free, frees))
        ]

    def _hold(self, pointer: str, frees: list[Free], index: int) -> None:
        """Mark the entries at or below a JSON pointer."""
        keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]
        matched = pointer == "/final"  # which is always kept
        for free in frees if pointer.startswith("/") else ():
            path = list(map(str, free.path))
            if keys[: len(path)] == path[: len(keys)]:
                held, matched = self.held.get(free.path, np.zeros(free.numbers.shape, bool)), True
                held[self._cells(keys[len(path) :], free, index)] = True
                tied = np.isin(free.numbers, free.numbers[held & (free.numbers >= 0)])
                self.held[free.path] = held | tied
        if not matched:
            known = ["/" + "/".join(map(str, free.path)) for free in frees]
            detail = f"{quoted(pointer)} points at nothing that is estimated"
            raise REQUEST.at("fixed", index).refuse(f"{detail}; {hint(pointer, known)}")

    def _cells(self, keys: list[str], free: Free, index: int) -> tuple[int, ...]:
        """Indices for the keys that lead into a table: numbers, or names as a keyed table has."""
        part, states = self.start.field(free.path[:-1]), self.fit.corpus.states.names
        inner = states if len(free.path) == 1 else part.get("symbols") or part.get("features")
        cells = []
        for axis, (key, size) in enumerate(zip(keys, (*free.numbers.shape, 0), strict=False)):
            names = list((inner if axis else states) or ())
            cell = names.index(key) if key in names else int(key[:18]) if key.isdecimal() else size
            if cell >= size:
                shape = "×".join(map(str, free.numbers.shape))
                detail = f"{quoted(free.path[-1])} is a table of {shape}"
                raise REQUEST.at("fixed", index).refuse(f"{detail}, with no entry {quoted(key)}.")
            cells.append(cell)
        return tuple(cells)

    def _group(self, free: Free) -> Path:
        """Fields are estimated together if they share this: a part, the durations or the moves."""
        return free.path if free.path == ("initial",) else free.path[:-1]

    def _stands_alone(self, free: Free, frees: list[Free]) -> bool:
        """Whether a table of distributions is nothing but its counts, rescaled."""
        if free.path == ("transitions",):
            return self.fit.chain.exact
        return sum(self._group(other) == self._group(free) for other in frees) == 1

    def restored(
        self,
        model: Parameters,
        previous: Parameters,
        expected: Expected,
        lengths: DurationLikelihood | None,
    ) -> Parameters:
        """The M-step's `model` with the fixed values, and no lower an objective than `previous`."""
        around = Coordinates(self.fit, model)
        changed = {free.path: self._kept(free, around.field(free.path)) for free in self.touched}
        value = partial(self._objective, expected, lengths)
        if not self.coupled:
            return around.replaced(changed)
        earlier = Coordinates(self.fit, previous)
        unmoved = changed | {free.path: earlier.field(free.path) for free in self.coupled}
        model = max(around.moved_to(changed), around.replaced(unmoved), key=value) or previous
        for direction in Coordinates(self.fit, model).directions(self.coupled):
            if self.fit.budget.spent():
                break
            around, before = Coordinates(self.fit, model), value(model)
            if probe := around.probe(value, before, direction):
                lengths_tried = probe.slope / abs(probe.curvature) / 2.0 ** np.arange(HALVINGS)
                trials = (around.moved((direction, length)) for length in lengths_tried)
                model = next((trial for trial in trials if trial and value(trial) > before), model)
        return model

    def _kept(self, free: Free, estimated: Floats) -> Floats:
        """A field with its fixed entries put back. The rest of a row shares what they leave."""
        held, start = self.held[free.path], free.values
        if free.simplex:
            left, taken = (np.where(held, 0, t).sum(-1, keepdims=True) for t in (start, estimated))
            estimated = np.where(taken > 1e-200, estimated * ratio(left, taken, 0.0), start)
        return np.where(held, start, estimated)

    def _objective(
        self, expected: Expected, lengths: DurationLikelihood | None, model: Parameters | None
    ) -> float:
        """What the M-step raises: the expected complete log-likelihood, with the prior."""
        if model is None:
            return -np.inf
        fit = self.fit
        total = fit.chain.log_likelihood(expected, model.chain) + fit.log_prior(model, None)
        total += weighed(expected.gamma.weights, fit.scores(model).table()).sum()
        if lengths and model.duration:
            total += lengths(model.duration).sum()
        return float(total[0])

"""A model's free parameters as directions in its document, for numerical derivatives.

Fixed parameters and standard errors both work on these, and so need nothing of a family but its
document and which entries of that are free.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.errors import StatepathError
from decoders.learning.durations import DurationLaw
from decoders.learning.generative import Fields, GenerativeFit, Parameters
from decoders.model.emissions.estimation import Free, Path

# A probe lowers the log-likelihood by about this, and so reaches a twentieth of a standard error.
DROP = 2e-3
PROBES = 24


class Direction(NamedTuple):
    """One parameter. In a row that sums to 1, the largest entry makes up for it."""

    path: Path
    cells: Ints  # of the flattened field
    signs: Floats


class Probe(NamedTuple):
    """A function along one direction, from central differences."""

    step: float
    slope: float
    curvature: float  # minus the second derivative


class Coordinates:
    """The models around one model."""

    def __init__(self, fit: GenerativeFit, model: Parameters) -> None:
        self.fit, self.model, self.fields = fit, model, fit.fields(model)

    def field(self, path: Path) -> Any:
        return reduce(getitem, path, self.fields)  # type: ignore[arg-type]

    def directions(self, frees: Iterable[Free]) -> list[Direction]:
        found = []
        for free in frees:
            values = self.field(free.path)
            movable = free._replace(values=values).without_zeros().numbers >= 0
            if free.simplex:
                for row in np.arange(values.size).reshape(-1, values.shape[-1]):
                    row = row[movable.flat[row]]
                    *others, largest = row[values.flat[row].argsort()] if len(row) else [0]
                    pairs = (np.array([other, largest]) for other in others)
                    found += [Direction(free.path, pair, np.array([1.0, -1.0])) for pair in pairs]
                continue
            for number in np.unique(free.numbers[movable]):
                cells = np.flatnonzero(free.numbers == number)
                found.append(Direction(free.path, cells, np.ones(len(cells))))
        return found

    def moved(self, *moves: tuple[Direction, float]) -> Parameters | None:
        """The model that lies so far along these directions; None if there is no such model."""
        changed: dict[Path, Floats] = {}
        for (path, cells, signs), length in moves:
            changed.setdefault(path, self.field(path).copy()).flat[cells] += length * signs
            if signs[-1] < 0 and changed[path].min() < 0:
                return None
        return self.moved_to(changed)

    def moved_to(self, changed: Mapping[Path, Floats]) -> Parameters | None:
        """As `replaced`, but None where the fields describe no model."""
        try:
            return self.replaced(changed)
        except StatepathError:
            return None

    def replaced(self, changed: Mapping[Path, Floats]) -> Parameters:
        """The model with these fields in place of its own."""
        fields, (chain, emission, law) = self.fields, self.model
        for path, values in changed.items():
            fields = _with(fields, path, values)
        parts = {path[0] for path in changed}
        if parts - {"emission", "duration"}:
            chain = self.fit.chain.read(fields)
        if "emission" in parts:
            emission = self.fit.scorer_of(fields["emission"])
        if law and "duration" in parts:
            own = {name: fields["duration"][name] for name in law.fields}
            law = DurationLaw.of(law.type, own, law.table.shape[1])
        return Parameters(chain, emission, law)

    def probe(
        self, value: Callable[[Parameters | None], float], centre: float, direction: Direction
    ) -> Probe | None:
        """Derivatives of `value`, whatever the parameter's units. None if it is flat or on a bound.

        `value` is minus infinity where there is no model, and `centre` at this one.
        """
        size = abs(self.field(direction.path).flat[direction.cells[0]])
        step, too_far = 1e-3 * size or 1e-3, np.inf
        for _ in range(PROBES):
            ahead, behind = (value(self.moved((direction, way))) for way in (step, -step))
            drop = abs(2 * centre - ahead - behind)
            if DROP / 20 < drop < 4 * DROP:
                curvature = (2 * centre - ahead - behind) / step**2
                return Probe(step, (ahead - behind) / (2 * step), curvature)
            if not drop < DROP:
                too_far = step
            elif 2 * step >= too_far:
                return None
            wanted = step * np.clip(np.sqrt(DROP / (drop + 1e-300)), 0.1, 1e3)
            step = min(float(wanted), too_far / 2)
        return None


def _with(fields: Any, path: Path, value: Any) -> Any:
    """A copy of the nested `fields`, with `value` at `path`."""
    if not path:
        return value
    copy: Fields = fields.copy()
    copy[path[0]] = _with(fields[path[0]], path[1:], value)  # type: ignore[index]
    return copy

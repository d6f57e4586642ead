"""`sample`: a path and its observations, drawn from a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from decoders.api import posteriors
from decoders.common.arrays import Ints, log
from decoders.common.cost import Cost
from decoders.errors import REQUEST, NoPath, Unsupported, quoted
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import StepTransitions
from decoders.inference.arcs import arcs_of
from decoders.inference.forward_backward import forward_backward
from decoders.inference.sampling import draw_freely, draw_steered, draw_stepwise
from decoders.model.drawing import Drawing
from decoders.model.model import Model, check_loaded
from decoders.model.transition_slopes import TransitionSlopes


class Sample(NamedTuple):
    path: Ints
    observations: Any  # `decode` takes them as they are


def sample(model: Model, length: int, *, seed: int | None = None, columns: Any = None) -> Sample:
    """Run the model for `length` steps; a segment that is still running is cut there.

    Where that may give a path that the model forbids (by `final`, a tag scheme or a dead end), and
    for CRF kinds, the path is drawn in proportion to its factors among all paths of that length.
    `columns` gives by name what cannot be drawn: covariates, and a multinomial's `total`.
    """
    check_loaded(model)
    for name, number in {"length": length, "seed": 0 if seed is None else seed}.items():
        if isinstance(number, bool) or not isinstance(number, Integral) or number < 0:
            raise REQUEST.at(name).refuse(f"Give a whole number from 0 up, not {quoted(number)}.")
    random, factors, path = np.random.default_rng(seed), model.factors, np.empty(length, np.int64)
    drawing = Drawing(model.emission, length, columns)
    if model.transition_slopes and length:
        walk = _walk(model, model.transition_slopes, drawing, path, random)
        return Sample(path, drawing.observations(path, random, walk))
    drawn = not length or (_runs_freely(model) and draw_freely(factors, path, random))
    if not (drawn or draw_steered(factors, path, random)):
        raise _no_path(length)
    path = factors.labels(path)
    return Sample(path, drawing.observations(path, random))


def _walk(
    model: Model,
    slopes: TransitionSlopes,
    drawing: Drawing,
    path: Ints,
    random: np.random.Generator,
) -> Callable[[slice], None]:
    """What draws the next steps of `path`, where covariates give each step its own transitions."""
    moves, start = slopes.along(drawing.data, len(path)), model.factors.start
    if not _runs_freely(model) or _may_get_stuck(model.factors):
        if slopes.fed_back:
            raise Unsupported(
                "This model's path is drawn as a whole, before the features on which its "
                "transitions depend. Use an 'hmm' without 'final', a tag scheme or a dead end."
            )
        unseen = EmissionScores.of_table(np.zeros((len(path), len(start))))
        factors, offsets = replace(model.factors, transitions=moves), np.array([0, len(path)])
        found = forward_backward(factors, unseen, offsets, ["marginals", "xi"])
        if not found.possible[0]:
            raise _no_path(len(path))
        start = log(found.marginals[0])
        moves = StepTransitions(len(start), len(path), lambda *steps: log(found.xi(*steps)))
    return partial(draw_stepwise, start, moves, path, random)


def _no_path(length: int) -> NoPath:
    detail = f"The model has no path of {length:,} steps; ask for another length."
    return NoPath(detail, path=("length",))


def cost(model: Model, length: int) -> Cost:
    """An upper estimate for the path, without the observations."""
    factors = model.factors
    size = factors.size(length)
    if model.transition_slopes:
        each = 200 + 20 * len(model.transition_slopes.covariates.terms)
        walk = Cost(length * (2000 + each * size.states**2), 64 * (2**16 + 2 * size.states**2))
        return posteriors.cost(size, 6, 12, blocks=20) + walk + Cost(bytes=32 * length)
    if _runs_freely(model) and not _may_get_stuck(factors):
        return Cost(300 * length + 50 * (size.arcs + size.states * size.longest), 24 * length)
    return posteriors.cost(size, 6, 6, blocks=20) + Cost(bytes=32 * length)


def _runs_freely(model: Model) -> bool:
    return model.exits is not None and model.tags is None and not model.factors.end.any()


def _may_get_stuck(factors: Factors) -> bool:
    """Whether some state has no way on, or some segment may not be cut where it stands."""
    if factors.durations is not None and not factors.durations.cut_at_end:
        tables = factors.durations.closed, factors.durations.running
        if not np.array_equal(*np.isfinite(tables)):
            return True
    arcs = arcs_of(factors.transitions)
    allowed = np.append(0, (arcs.weights > -np.inf).cumsum())
    return not np.diff(allowed[arcs.offsets]).all()

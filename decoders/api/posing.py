"""From a model, its observations and their constraints to a `Problem`."""

from dataclasses import replace
from typing import Any

import numpy as np

from decoders.api.options import Options
from decoders.api.problem import Problem
from decoders.common.arrays import Floats, Ints
from decoders.errors import Unsupported
from decoders.factors.transitions import StepTransitions
from decoders.model.constraints import restricted
from decoders.model.model import Model
from decoders.model.transitions import read_step_transitions


def pose(
    model: Model,
    data: Any,
    options: Options,
    allowed_states: Any = None,
    step_transitions: Any = None,
    first: int = 0,
    offsets: Ints | None = None,
    threads: int | None = 1,
) -> Problem:
    """The problem for `data`, which the model's emission has read. A stream's begins at `first`."""
    factors = model.factors
    emissions = model.scores(data)
    if allowed_states is not None:
        emissions = restricted(emissions, allowed_states, model.state_axis, first)
    if step_transitions is not None:
        matrices = step_matrices(model, step_transitions, max(emissions.steps - (first == 0), 0))
        if len(matrices):
            factors = replace(factors, transitions=_given(matrices, emissions.steps))
    elif model.transition_slopes and emissions.steps:
        factors = replace(factors, transitions=model.transition_slopes.along(data, emissions.steps))
    if factors.n_states > factors.n_labels:
        emissions = emissions.over(factors.state_labels)
    offsets = np.array((0, emissions.steps)) if offsets is None else offsets
    query, source = options.query(model), (model, data)
    return Problem(factors, emissions, query, model.tags, offsets, source, threads)


def _given(matrices: Floats, steps: int) -> StepTransitions:
    """The transitions of a request. Unless a stream goes on, no matrix leads into step 0."""

    def into(first: int, stop: int) -> Floats:
        return matrices.take(np.arange(first, stop) - (steps - len(matrices)), axis=0, mode="clip")

    return StepTransitions(matrices.shape[1], steps, into)


def step_matrices(model: Model, step_transitions: Any, count: int) -> Floats:
    """`count` matrices of log factors, in which the tag scheme holds."""
    if model.semi_markov or model.factors.second_order:
        raise Unsupported(
            "Remove 'step_transitions': they apply to first-order chains only.",
            path=("step_transitions",),
        )
    if model.transition_slopes:
        detail = "Remove 'step_transitions': this model makes its own, from its covariates."
        raise Unsupported(detail, path=("step_transitions",))
    matrices = read_step_transitions(step_transitions, count, model.state_axis, model.exits)
    if model.tags is None:
        return matrices
    states = np.arange(model.n_states)
    return np.where(model.tags.may_follow(states[:, None], states), matrices, -np.inf)

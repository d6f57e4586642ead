"""One sequence to decode, reduced to log factors: what every algorithm and answer is given."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from decoders.arrays import Floats
from decoders.document.transitions import read_step_transitions
from decoders.errors import Unsupported
from decoders.factors.constraints import restricted
from decoders.factors.evidence import Evidence
from decoders.factors.moves import DenseMoves
from decoders.factors.structure import Factors
from decoders.factors.tagging import Tags
from decoders.model import Model

if TYPE_CHECKING:
    from decoders.options import Options


class Problem:
    """`shared` holds what one algorithm or answer computes and another can use again."""

    __slots__ = ("evidence", "factors", "include", "options", "shared", "tags")

    def __init__(
        self, factors: Factors, evidence: Evidence, options: "Options", tags: Tags | None = None
    ) -> None:
        self.factors, self.evidence, self.options, self.tags = factors, evidence, options, tags
        self.include = options.chain_parts if factors.lengths is None else options.segment_parts
        self.shared: dict[Any, Any] = {}


def pose(
    model: Model,
    data: Any,
    options: "Options",
    allowed_states: Any = None,
    step_transitions: Any = None,
    first: int = 0,
) -> Problem:
    """The problem for `data`, which the model's emission has read. It begins at step `first`."""
    factors = model.factors
    evidence = Evidence(data, model.emission.score, factors.n_labels, model.span)
    if allowed_states is not None:
        evidence = restricted(evidence, allowed_states, model.state_axis, first)
    if step_transitions is not None:
        matrices = step_matrices(model, step_transitions, max(evidence.steps - (first == 0), 0))
        factors = replace(factors, moves=DenseMoves(matrices)) if len(matrices) else factors
    if factors.n_states > factors.n_labels:
        evidence = evidence.over(factors.n_states)
    return Problem(factors, evidence, options, model.tags)


def step_matrices(model: Model, step_transitions: Any, count: int) -> Floats:
    """`count` matrices of log factors, in which the tag scheme holds."""
    if model.semi_markov or model.factors.second_order:
        raise Unsupported(
            "Remove 'step_transitions': they apply to first-order chains only.",
            pointer="/step_transitions",
        )
    matrices = read_step_transitions(step_transitions, count, model.state_axis, model.exits)
    if model.tags is None:
        return matrices
    states = np.arange(model.n_states)
    return np.where(model.tags.may_follow(states[:, None], states), matrices, -np.inf)

"""`decode`: observations → log factors → algorithm → the parts that were asked for."""

from collections.abc import Collection
from typing import Any

from decoders.api.algorithms import ALGORITHMS
from decoders.api.algorithms.viterbi import bare_path
from decoders.api.answers import ANSWERS
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.model.model import Model, check_loaded


def decode(
    model: Model,
    observations: Any,
    *,
    algorithm: str = "viterbi",
    include: Collection[str] | None = None,
    n_best: int | None = None,
    allowed_states: Any = None,
    step_transitions: Any = None,
    unknown_symbols: str = "error",
    arc_weights: str = "paper",
) -> Result:
    """The state path of one sequence. `include=[]` gives the bare path and score."""
    check_loaded(model)
    options = options_of(algorithm, include, n_best, unknown_symbols, arc_weights)
    data = model.emission.read_in_slices(observations, unknown_symbols == "missing")
    # A short call has only some microseconds to spend, so its commonest form goes straight there.
    if (
        options.bare
        and allowed_states is step_transitions is None
        and model.factors.plain_chain
        and len(data) <= model.span
        and (result := bare_path(model.factors, *model.emission.score(data)))
    ):
        return result
    return solve(pose(model, data, options, allowed_states, step_transitions))


def solve(problem: Problem) -> Result:
    name = problem.query.algorithm
    if problem.emissions.steps:
        return complete(problem, ALGORITHMS[name].run(problem))
    # The empty path is the only one, so every algorithm finds what Viterbi does.
    result = ALGORITHMS["viterbi"].run(problem)
    if name != "viterbi":
        result.backpointers = result.durations = result.trellis = None
    return complete(problem, result)


def complete(problem: Problem, result: Result) -> Result:
    """Add the parts that were asked for to an algorithm's path."""
    result.algorithm, result.include = problem.query.algorithm, problem.include
    for part in problem.include:
        if fill := ANSWERS[part].fill:
            fill(problem, result)
    labels = problem.factors.labels
    if result.alternatives and problem.factors.second_order:
        result.alternatives = [one._replace(path=labels(one.path)) for one in result.alternatives]
    result.path = labels(result.path)
    return result

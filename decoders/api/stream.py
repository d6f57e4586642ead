"""`decode_stream`: cursor → frontier → the next steps of Viterbi → what is settled → cursor."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decoders.api.cursor import read_cursor, write_cursor
from decoders.api.decode import options_of
from decoders.api.problem import Problem, pose
from decoders.common.arrays import Ints
from decoders.errors import REQUEST, InvalidObservation, quoted
from decoders.inference.streaming.frontier import Frontier
from decoders.inference.viterbi.sweep import NEVER, lost_at
from decoders.model.model import Model, check_loaded


class StreamResult(NamedTuple):
    offset: int  # the step at which `settled` begins
    settled: Ints  # states that will not be revised
    tentative: Ints  # the best guess for the steps after those
    cursor: str | None  # for the next call; None after the last


def decode_stream(
    model: Model,
    observations: Any,
    *,
    cursor: str | None = None,
    final: bool = False,
    max_lag: int | None = None,
    unknown_symbols: str = "error",
    allowed_states: Any = None,
    step_transitions: Any = None,
) -> StreamResult:
    """Viterbi on the next piece of a stream, whose steps count from its start.

    Pass the previous result's `cursor`, and `final=True` with the last piece. A step is settled
    once all rival paths agree on it, so the settled pieces add up to the path of `decode`. With
    `max_lag`, a step that falls further behind is settled as the best path so far has it.
    """
    check_loaded(model)
    _check(final, max_lag)
    options = options_of(unknown_symbols=unknown_symbols)
    before = Frontier.at_start(model.factors) if cursor is None else read_cursor(cursor, model)
    try:
        data = model.emission.read_in_slices(observations, unknown_symbols == "missing")
    except InvalidObservation as error:
        error.step = None if error.step is None else before.steps + error.step
        raise
    problem = pose(model, data, options, allowed_states, step_transitions, before.steps)
    # Matrix t leads into step t + 1 of a first piece, but into step t of a later one.
    shift = min(before.steps, 1)
    if shift and problem.factors.transitions.per_step:
        transitions = problem.factors.transitions.block(0, len(data))
        problem.factors = replace(problem.factors, transitions=transitions)
    after = before.advanced(problem.factors, problem.emissions, range(len(data)), shift)

    path, count = after.traced(problem.factors, final, NEVER if max_lag is None else int(max_lag))
    if count < 0 < after.steps:
        raise lost_at(_first_unreachable(before, problem, shift), after.steps, before.steps)
    count = max(count, 0)
    rest = Frontier(after.steps, after.scores, after.choices[:, count:])
    cursor = None if final else write_cursor(rest, model)
    return StreamResult(before.steps - before.unsettled, path[:count], path[count:], cursor)


def _check(final: Any, max_lag: Any) -> None:
    if not isinstance(final, bool | np.bool_):
        raise REQUEST.at("final").refuse(f"Give true or false, not {quoted(final)}.")
    whole = isinstance(max_lag, int | np.integer) and not isinstance(max_lag, bool)
    if max_lag is not None and not (whole and max_lag >= 0):
        raise REQUEST.at("max_lag").refuse(f"Give 0 or more whole steps, not {quoted(max_lag)}.")


def _first_unreachable(reached: Frontier, problem: Problem, shift: int) -> int:
    """Bisect for the longest prefix that has a path. Probes resume, so all cost one sweep."""
    done, lost = 0, problem.emissions.steps + 1
    while lost - done > 1:
        middle = (done + lost) // 2
        probe = reached.advanced(problem.factors, problem.emissions, range(done, middle), shift)
        if (probe.running > -np.inf).any():
            done, reached = middle, probe._replace(choices=probe.choices[:, :0])
        else:
            lost = middle
    return reached.steps

"""`decode_stream`: cursor → frontier → the next steps of Viterbi → what is settled → cursor."""

from typing import Any, NamedTuple

import numpy as np

from decoders.api.algorithms.viterbi import lost_at
from decoders.api.cursor import read_cursor, write_cursor
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.common.arrays import Ints
from decoders.errors import REQUEST, InvalidObservation, Unsupported, quoted
from decoders.inference.viterbi.frontier import NEVER, first_unreachable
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
    transcript: Any = None,
    blank: str | int | None = None,
) -> StreamResult:
    """Viterbi on the next piece of a stream, whose steps count from its start.

    Pass the previous result's `cursor`, and `final=True` with the last piece. A step is settled
    once all rival paths agree on it, so the settled pieces add up to the path of `decode`. With
    `max_lag`, a step that falls further behind is settled as the best path so far has it.
    """
    check_loaded(model)
    _check(final, max_lag)
    if transcript is not None or blank is not None:
        name = "blank" if transcript is None else "transcript"
        raise Unsupported(f"Remove {name!r}: a stream cannot be aligned.", path=(name,))
    options = options_of(unknown_symbols=unknown_symbols)
    before, history = read_cursor(cursor, model)
    seen = before.frontier.steps
    try:
        data = model.emission.read_in_slices(observations, unknown_symbols == "missing")
    except InvalidObservation as error:
        error.step = None if error.step is None else seen + error.step
        raise
    history = model.emission.resume(data, history)
    levelled = model.levelled_copy or model  # a stream cannot be decoded a second time
    problem = pose(levelled, data, options, allowed_states, step_transitions, seen)
    factors, emissions = problem.factors, problem.emissions
    lag = NEVER if max_lag is None else int(max_lag)
    after, path = before.advanced(factors, emissions, final, lag)
    if path is None:
        step = first_unreachable(factors, emissions, before.frontier)
        raise lost_at(step, seen + len(data), seen)
    labels, count = factors.labels(path), len(path) - after.unsettled
    cursor = None if final else write_cursor(after, model, history)
    return StreamResult(seen - before.unsettled, labels[:count], labels[count:], cursor)


def _check(final: Any, max_lag: Any) -> None:
    if not isinstance(final, bool | np.bool_):
        raise REQUEST.at("final").refuse(f"Give true or false, not {quoted(final)}.")
    whole = isinstance(max_lag, int | np.integer) and not isinstance(max_lag, bool)
    if max_lag is not None and not (whole and max_lag >= 0):
        raise REQUEST.at("max_lag").refuse(f"Give 0 or more whole steps, not {quoted(max_lag)}.")

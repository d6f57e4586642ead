"""`decode`: observations → log factors → algorithm → the parts that were asked for."""

from collections.abc import Collection
from typing import Any

from decoders.api import candidates, transcripts
from decoders.api.algorithms.viterbi import bare_path, bare_steps
from decoders.api.levels import restore_levels
from decoders.api.options import Options, options_of
from decoders.api.posing import pose
from decoders.api.result import Result
from decoders.api.solving import solve
from decoders.model.emissions.levels import SWALLOWING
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
    transcript: Any = None,
    blank: str | int | None = None,
    unknown_symbols: str = "error",
    arc_weights: str = "paper",
    threads: int | None = None,
) -> Result:
    """The state path of one sequence. `include=[]` gives the bare path and score.

    With a `transcript`, the path is those states in order, and a `blank` may fill steps between.
    A long sequence is spread over `threads`, by default one for each core.
    """
    check_loaded(model)
    options = options_of(algorithm, include, n_best, unknown_symbols, arc_weights, blank)
    return decode_sequence(
        model, options, observations, allowed_states, step_transitions, transcript, threads
    )


def decode_sequence(
    model: Model,
    options: Options,
    observations: Any,
    allowed_states: Any = None,
    step_transitions: Any = None,
    transcript: Any = None,
    threads: int | None = 1,
) -> Result:
    given = observations, allowed_states, step_transitions, transcript, threads
    result = _decode(model, options, *given)
    if result.score < SWALLOWING and (levelled := model.levelled):
        data = model.emission.read_in_slices(observations, options.unknown_symbols == "missing")
        if (levels := levelled.levels(data)).any():
            return restore_levels(_decode(levelled, options, *given), levels)
    return result


def _decode(
    model: Model,
    options: Options,
    observations: Any,
    allowed_states: Any,
    step_transitions: Any,
    transcript: Any,
    threads: int | None,
) -> Result:
    aligns = transcript is not None or options.blank is not None
    given = observations, allowed_states, step_transitions
    if not aligns and (listing := candidates.listing_of(model, options, *given)):
        return candidates.decode(model, options, listing, observations, allowed_states)
    lenient = options.unknown_symbols == "missing"
    if aligns:
        data = model.emission.read_lazily(observations, lenient)
        problem = pose(model, data, options, allowed_states, step_transitions)
        return transcripts.align(model, problem, transcript, options)
    data = model.emission.read_in_slices(observations, lenient)
    # A short call has only some microseconds to spend, so its commonest form goes straight there.
    if (
        options.bare
        and allowed_states is step_transitions is None
        and model.factors.plain_chain
        and model.transition_slopes is None
        and not model.is_levelled
        and len(data) <= model.span
        and len(data) < bare_steps(model.factors)
        and (result := bare_path(model.factors, *model.emission.score(data)))
    ):
        return result
    problem = pose(model, data, options, allowed_states, step_transitions)
    problem.threads = threads
    return solve(problem)

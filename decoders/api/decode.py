"""`decode`: observations → log factors → algorithm → the parts that were asked for."""

from collections.abc import Collection
from operator import length_hint
from typing import Any

from decoders.api import candidates
from decoders.api.levels import restore_levels
from decoders.api.options import Options, options_of
from decoders.api.posing import pose
from decoders.api.result import Result
from decoders.api.solving import solve
from decoders.api.transcripts import align
from decoders.inference.viterbi.best_paths import short_path, short_steps
from decoders.model.emissions.levels import LOWEST_PRECISE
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
    # A short call has only some microseconds to spend, so its commonest form goes straight there.
    if (
        type(include) is list
        and not include
        and (algorithm, unknown_symbols, arc_weights) == ("viterbi", "error", "paper")
        and n_best is allowed_states is step_transitions is transcript is blank is None
        and model.transition_slopes is None
        and not isinstance(observations, dict)
        and 0 < length_hint(observations) < short_steps(model.factors)
    ):
        table, rows = model.emission.score(model.emission.read(observations, False))
        path, score, _ = short_path(model.factors, table, rows)
        if score >= LOWEST_PRECISE:
            return Result(path, score)
    options = options_of(algorithm, include, n_best, unknown_symbols, arc_weights, blank)
    return decode_sequence(
        model, options, observations, allowed_states, step_transitions, transcript, threads
    )


def decode_sequence(
    model: Model,
    options: Options,
    observations: Any,
    allowed_states: Any,
    step_transitions: Any,
    transcript: Any,
    threads: int | None = 1,
) -> Result:
    """Over a lattice of candidates, over a transcript's positions, or else over all states."""
    given = observations, allowed_states, step_transitions
    lenient = options.unknown_symbols == "missing"
    aligns = transcript is not None or options.blank is not None
    if not aligns and (listing := candidates.listing_of(model, options, *given)):
        result = candidates.decode(model, options, listing, observations, allowed_states)
    else:
        read = model.emission.read_lazily if aligns else model.emission.read_in_slices
        data = read(observations, lenient)
        problem = pose(model, data, options, allowed_states, step_transitions, threads=threads)
        result = align(model, problem, transcript, options) if aligns else solve(problem)
    # A huge score in one column may have erased the digits of the others: see `emissions/levels`.
    if result.score < LOWEST_PRECISE and model.levelled_copy and not model.is_levelled:
        levels = model.levelled_copy.levels(model.emission.read_in_slices(observations, lenient))
        if levels.any():
            del result  # so that its tables are not held beside the new ones
            result = decode_sequence(model.levelled_copy, options, *given, transcript, threads)
            return restore_levels(result, levels)
    return result

"""Reads a request's hard limits on the path: `allowed_states`, and `transcript` with `blank`."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from decoders.common.arrays import Floats, Ints, integers, unwrap
from decoders.errors import REQUEST, Place, quoted
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.transcript import Transcript
from decoders.model.kernels.reading import all_below
from decoders.model.observations.steps import UNKNOWN, look_up
from decoders.model.tables.axes import Axis

TRANSCRIPT, BLANK = REQUEST.at("transcript"), REQUEST.at("blank")
STEP = re.compile(r"-?[0-9]{1,18}")


def restricted(
    emissions: EmissionScores, allowed_states: Any, states: Axis, first: int = 0
) -> EmissionScores:
    """Forbid all but the allowed states at their steps, which count from `first`."""
    steps, cell_steps, cell_states = read_allowed(allowed_states, states, emissions.steps, first)

    def forbid(block: range, table: Floats) -> Floats:
        inside = slice(*cell_steps.searchsorted([block.start, block.stop]))
        kept = cell_steps[inside] - block.start, cell_states[inside]
        scores = table[kept]
        table[steps[slice(*steps.searchsorted([block.start, block.stop]))] - block.start] = -np.inf
        table[kept] = scores
        return table

    return emissions.changed(forbid, emissions.n_states)


def read_allowed(
    allowed_states: Any, states: Axis, count: int, first: int = 0
) -> tuple[Ints, Ints, Ints]:
    """Which of `count` steps are limited; and the step and state of each cell that they allow."""
    place = REQUEST.at("allowed_states")
    if not isinstance(allowed_states, dict):
        raise place.refuse('Give an object from steps to lists of states, as in {"0": ["A"]}.')
    allowed: dict[int, set[int]] = {}
    for key, names in allowed_states.items():
        step = _step(key, first, count, place)
        indices = _states(names, states, place.at(str(key)))
        allowed[step] = allowed.get(step, indices) & indices  # -1 and T - 1 are one step
    steps = np.array(sorted(allowed), np.int64)
    cells = np.array([(t, j) for t in steps.tolist() for j in allowed[t]], np.int64).reshape(-1, 2)
    cell_steps, cell_states = np.ascontiguousarray(cells.T)
    return steps, cell_steps, cell_states


def _step(key: Any, first: int, steps: int, place: Place) -> int:
    if STEP.fullmatch(str(key)):
        step = int(key) + steps if int(key) < 0 else int(key) - first
        if 0 <= step < steps:
            return step
    held = f"use {first} to {first + steps - 1}, or -1 for the last" if steps else "there are none"
    raise place.at(str(key)).refuse(f"{quoted(key)} is no step of these observations; {held}.")


def _states(names: Any, states: Axis, place: Place) -> set[int]:
    names = unwrap(names, place)
    if not isinstance(names, list | tuple | set | np.ndarray):
        raise place.refuse(f"Give a list of states, not {quoted(names)}.")
    with suppress(KeyError, TypeError):  # all are names
        return set(map(states.positions.__getitem__, names))
    return {_state(name, states, place.at(index)) for index, name in enumerate(names)}


def _state(name: Any, states: Axis, place: Place) -> int:
    """A name, or an index. Where any state is named by a numeral, integers are names."""
    if isinstance(name, bool) or not isinstance(name, (str, int, np.integer)):
        raise place.refuse(f"Give a state's name or index, not {quoted(name)}.")
    if not isinstance(name, str) and not states.has_numerals and 0 <= name < states.size:
        return int(name)
    return states.index(name, place)


def read_transcript(entries: Any, blank: str | int | None, states: Axis) -> Transcript:
    entries = unwrap(entries, TRANSCRIPT)
    if not isinstance(entries, (str, list, tuple, np.ndarray)):
        raise TRANSCRIPT.refuse(f"Give a list of states, or one string, not {quoted(entries)}.")
    indices = _all_plain(entries, states)
    if indices is None:
        entries = entries.tolist() if isinstance(entries, np.ndarray) else entries
        found = (_entry(entry, states, TRANSCRIPT.at(at)) for at, entry in enumerate(entries))
        indices = np.fromiter(found, np.int64)
    index = None if blank is None else _entry(blank, states, BLANK)
    if index is not None and index in (listed := indices.tolist()):
        raise TRANSCRIPT.at(listed.index(index)).refuse(
            f"Remove this entry: {states.label(index)} is the blank, which fills steps by itself."
        )
    return Transcript(indices, index)


def _all_plain(entries: Any, states: Axis) -> Ints | None:
    """The states of a transcript of nothing but names, or nothing but indices: found quickly."""
    given = entries if isinstance(entries, np.ndarray) else integers(entries)
    if given is None:
        try:
            given = look_up(entries, states.positions, UNKNOWN)
        except TypeError:  # an entry cannot be hashed
            return None
    elif given.dtype.kind not in "iu" or given.ndim != 1 or states.has_numerals:
        return None
    indices = given.astype(np.int64)
    return indices if all_below(indices, states.size) else None


def _entry(name: Any, states: Axis, place: Place) -> int:
    """Tokenizers give indices, and some of their tokens are digits, so a number may mean either."""
    number = isinstance(name, (int, np.integer)) and not isinstance(name, bool)
    if number and states.names and states.has_numerals and not states.all_numerals:
        indexed = f": that index is {quoted(states.names[name])}" if 0 <= name < states.size else ""
        raise place.refuse(
            f"Some states are named by numbers, so {quoted(int(name))} could be a name or an "
            f"index. Give states by their names, as text{indexed}."
        )
    return _state(name, states, place)

"""`allowed_states`: hard limits on single steps, written into obs as minus infinity."""

import re
from typing import Any

import numpy as np

from decoders.common.arrays import Floats, unwrap
from decoders.errors import REQUEST, Place, quoted
from decoders.factors.emission_scores import EmissionScores
from decoders.model.tables.axes import Axis

STEP = re.compile(r"-?[0-9]{1,18}")


def restricted(
    emissions: EmissionScores, allowed_states: Any, states: Axis, first: int = 0
) -> EmissionScores:
    """Forbid all but the allowed states at their steps, which count from `first`."""
    place = REQUEST.at("allowed_states")
    if not isinstance(allowed_states, dict):
        raise place.refuse('Give an object from steps to lists of states, as in {"0": ["A"]}.')
    allowed: dict[int, set[int]] = {}
    for key, names in allowed_states.items():
        step = _step(key, first, emissions.steps, place)
        indices = _states(names, states, place.at(str(key)))
        allowed[step] = allowed.get(step, indices) & indices  # -1 and T - 1 are one step
    steps = np.array(sorted(allowed), np.int64)
    cells = np.array([(t, j) for t in steps.tolist() for j in allowed[t]], np.int64).reshape(-1, 2)
    cell_steps, cell_states = np.ascontiguousarray(cells.T)

    def forbid(block: range, table: Floats) -> Floats:
        inside = slice(*cell_steps.searchsorted([block.start, block.stop]))
        kept = cell_steps[inside] - block.start, cell_states[inside]
        scores = table[kept]
        table[steps[slice(*steps.searchsorted([block.start, block.stop]))] - block.start] = -np.inf
        table[kept] = scores
        return table

    return emissions.changed(forbid, emissions.n_states)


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
    return {_state(name, states, place, index) for index, name in enumerate(names)}


def _state(name: Any, states: Axis, place: Place, index: int) -> int:
    """A name, or an index. Where any state is named by a numeral, integers are names."""
    if isinstance(name, str) and name in states.positions:
        return states.positions[name]
    if isinstance(name, bool) or not isinstance(name, str | int | np.integer):
        raise place.at(index).refuse(f"Give a state's name or index, not {quoted(name)}.")
    if not isinstance(name, str) and not states.has_numerals and 0 <= name < states.size:
        return int(name)
    return states.index(name, place.at(index))

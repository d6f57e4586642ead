"""Reads what a request lists for single steps, without making a table over all states."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Array, Bools, Floats, Ints
from decoders.common.memo import derived
from decoders.model.families.log_scores import SCORE
from decoders.model.observations.rows import Entries, Rows
from decoders.model.tables.axes import Axis


class Listed(NamedTuple):
    """Some steps list their candidates. At the others, every state is one."""

    steps: Bools  # T
    keys: Ints  # step·Q + state, rising


class KeyedScores(NamedTuple):
    listed: Listed  # a missing step lists nothing
    values: Floats  # for each key

    def at(self, keys: Ints, n_states: int) -> Floats:
        """The emission scores of keys that are listed or lie in a missing step."""
        given, scores = self.listed.steps[keys // n_states], np.zeros(len(keys))
        scores[given] = self.values[self.listed.keys.searchsorted(keys[given])]
        return scores


class KeyedRows(Rows):
    """Reads a list of `log_scores` steps as `KeyedScores`."""

    def _uniform(self, steps: Any, lenient: bool) -> None:
        return None

    def _assemble(self, steps: int, parts: list[Entries | tuple[Ints, Array]]) -> KeyedScores:
        q, given, keys, values = self.axis.size, np.zeros(steps, bool), [NO_KEYS], [np.empty(0)]
        for part in parts:
            given[part[0]] = True
            if isinstance(part, Entries):
                keys.append(part.steps.repeat(part.counts) * q + part.features)
            else:
                keys.append(_all_states(part[0], q))
            values.append(part[-1].reshape(-1))
        rising, first = np.unique(np.concatenate(keys), return_index=True)
        return KeyedScores(Listed(given, rising), np.concatenate(values)[first])


NO_KEYS = np.empty(0, np.int64)


@derived
def keyed_rows(states: Axis) -> KeyedRows:
    return KeyedRows(states, SCORE)


def listed_at(steps: Ints, keys: Ints, count: int) -> Listed:
    """These of `count` steps list these keys, in any order and perhaps more than once."""
    lists = np.zeros(count, bool)
    lists[steps] = True
    return Listed(lists, distinct(keys))


def distinct(keys: Ints) -> Ints:
    """Rising. It is several times as quick as `np.unique`."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def common_keys(lists: Iterable[Listed], steps: int, n_states: int) -> Ints:
    """The keys of the candidates that all these lists allow."""
    asked, keys = np.zeros(steps, np.int64), []
    for listed in lists:
        asked += listed.steps
        keys.append(listed.keys)
    keys.append(_all_states(np.flatnonzero(asked == 0), n_states))
    rising, counts = np.unique(np.concatenate(keys), return_counts=True)
    return rising[counts >= asked[rising // n_states]]


def _all_states(steps: Ints, n_states: int) -> Ints:
    return (steps[:, None] * n_states + np.arange(n_states)).reshape(-1)

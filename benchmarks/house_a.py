"""House A of van Kasteren, Englebienne and Kröse, and models counted by their protocol.

Each day is left out in turn. The features say which sensors changed within each minute.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars

from decoders.common.arrays import Ints

STATES = 10
PSEUDOCOUNT = 0.01


class Day(NamedTuple):
    changes: Ints  # T×N
    labels: Ints
    starts: Ints  # the steps at which the benchmark's own segments begin


def folds(folder: Path) -> Iterator[tuple[Day, list[Day]]]:
    """Each day, with the others."""
    slices = polars.read_csv(folder / "houseA_60s.csv", infer_schema=False)
    days = [
        Day(
            np.array([*map(list, day["change"])], int),
            day["state"].cast(int).to_numpy(),
            np.flatnonzero(day["segment_start"] == "1"),
        )
        for day in slices.partition_by("day")
    ]
    return ((day, days[:index] + days[index + 1 :]) for index, day in enumerate(days))


def counted_hmm(days: list[Day]) -> dict[str, Any]:
    initial, moves = np.full(STATES, PSEUDOCOUNT), np.full((STATES, STATES), PSEUDOCOUNT)
    for _, labels, _ in days:
        initial[labels[0]] += 1
        np.add.at(moves, (labels[:-1], labels[1:]), 1)
    changes, labels, _ = map(np.concatenate, zip(*days, strict=True))
    member = np.eye(STATES)[labels].T
    on = (member @ changes + PSEUDOCOUNT) / (member.sum(axis=1, keepdims=True) + 2 * PSEUDOCOUNT)
    return {
        "kind": "hmm",
        "initial": initial.tolist(),
        "transitions": moves.tolist(),
        "emission": {"type": "bernoulli", "probabilities": on.tolist()},
        "normalize": True,
    }

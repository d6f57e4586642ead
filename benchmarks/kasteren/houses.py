"""The benchmark's one-minute slices, and its published results."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from decoders.common.arrays import Array, Ints

HOUSES = "ABC"
FEATURES = ("raw", "change", "last")


@dataclass(frozen=True, eq=False)
class Day:
    labels: Ints
    features: dict[str, Array]  # a table of zeros and ones for each representation

    @classmethod
    def of(cls, slices: pl.DataFrame) -> Self:
        hours = slices["time"].str.slice(11, 2).cast(int).to_numpy()
        features = {name: _bits(slices[name]) for name in FEATURES}
        return cls(slices["state"].cast(int).to_numpy(), features | {"hour": np.eye(24)[hours]})

    def observations(self, features: str) -> Array:
        """One representation, or several side by side, as in "change+last"."""
        return np.hstack([self.features[name] for name in features.split("+")])


@dataclass(frozen=True, eq=False)
class House:
    states: list[str]
    days: list[Day]

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        states = json.loads((folder / "houses.json").read_text("utf-8"))[name]["states"]
        slices = pl.read_csv(folder / f"house{name}_60s.csv", infer_schema=False)
        return cls(states, list(map(Day.of, slices.partition_by("day"))))


def published(folder: Path) -> dict[tuple[str, str, str], tuple[float, float]]:
    """F and accuracy, in percent, by model, house and features."""
    rows = pl.read_csv(folder / "published.csv").select(
        "model", "house", "feature", "f", "accuracy"
    )
    return {row[:3]: row[3:] for row in rows.rows()}


def _bits(strings: pl.Series) -> Array:
    return np.frombuffer("".join(strings).encode(), np.uint8).reshape(len(strings), -1) - ord("0")

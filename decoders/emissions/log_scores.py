"""Scores that were computed elsewhere, by a neural network for example."""

from typing import Any, Literal

from pydantic import Field

from decoders.arrays import WEIGHT, Floats
from decoders.document.axes import Axis
from decoders.document.tables import Reader, read_table
from decoders.emissions.base import Emission, Scorer
from decoders.errors import OBSERVATIONS
from decoders.factors.evidence import Block, in_order


class LogScores(Emission):
    """An observation is Q logits or log-likelihoods; null forbids that state at that step."""

    type: Literal["log_scores"] = Field(description="The emission family.")

    def prepare(self, reader: Reader) -> Scorer:
        return LogScoresScorer(reader.states)


class LogScoresScorer(Scorer):
    type = "log_scores"

    def __init__(self, states: Axis) -> None:
        self.states, self.width = states, states.size

    def read(self, observations: Any, lenient: bool) -> Floats:
        if isinstance(observations, list):
            observations = [[0] * self.states.size if o is None else o for o in observations]
        axes = [Axis("step", len(observations)), self.states]
        return read_table(observations, axes, WEIGHT, OBSERVATIONS)

    def score(self, data: Floats) -> Block:
        return in_order(data)

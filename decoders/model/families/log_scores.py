"""Scores that were computed elsewhere, by a neural network for example."""

from math import inf
from typing import Literal

from pydantic import Field

from decoders.common.arrays import WEIGHT, Floats
from decoders.factors.emission_scores import Block, in_order
from decoders.model.emissions.base import Emission, RowScorer, Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    FixedEstimator,
)
from decoders.model.observations.rows import Cell, Rows
from decoders.model.tables.reader import Reader

SCORE = Cell(WEIGHT.wording, -inf, gaps=False, null=-inf, absent=-inf, skipped=0.0)


class LogScores(Emission):
    """An observation is Q logits or log-likelihoods; null forbids that state at that step."""

    type: Literal["log_scores"] = Field(description="The emission family.")

    def prepare(self, reader: Reader) -> Scorer:
        return LogScoresScorer(Rows(reader.states, SCORE))

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return FixedEstimator(context, LogScoresScorer(Rows(context.states, SCORE)))


class LogScoresScorer(RowScorer):
    type = "log_scores"

    def score(self, data: Floats) -> Block:
        return in_order(data)

"""Scores that were computed elsewhere, by a neural network for example."""

from math import inf
from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import WEIGHT, Floats, Ints
from decoders.factors.emission_scores import Block, in_order
from decoders.model.emissions.base import Emission, RowScorer, Scorer
from decoders.model.emissions.estimation import Estimator, FitContext, FixedEstimator
from decoders.model.observations.columns import columns_of
from decoders.model.observations.rows import Cell, Rows
from decoders.model.observations.steps import steps_of
from decoders.model.observations.unread import Unread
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
    """Each state has its own column, so some states' scores need only their columns."""

    type = "log_scores"

    def read_lazily(self, observations: Any, lenient: bool) -> Any:
        array = observations
        if type(array) is not np.ndarray and columns_of(array) is None:
            array = steps_of(array)
        numeric = isinstance(array, np.ndarray) and array.dtype.kind in "fiu"
        if numeric and array.shape[1:] == (self.width,):
            return Unread(array, self.rows.cell)
        return self.read_in_slices(observations, lenient)

    def score(self, data: Floats, states: Ints | slice = slice(None)) -> Block:
        return in_order(data)

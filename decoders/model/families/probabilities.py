"""Probabilities that were computed elsewhere: a classifier's posteriors, or likelihoods."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import MASS, POSITIVE, Floats, Ints, log
from decoders.common.schema import OptionalTable
from decoders.factors.emission_scores import Block, in_order
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.estimation import Estimator, FitContext, FixedEstimator, Free
from decoders.model.families.log_scores import LogScoresScorer
from decoders.model.observations.rows import Cell, Rows
from decoders.model.tables.distributions import normalized
from decoders.model.tables.reader import Reader

FACTOR = Cell(MASS.wording, 0.0, gaps=False, absent=0.0)


class Probabilities(Emission):
    """An observation is Q non-negative numbers; 0 forbids that state at that step."""

    type: Literal["probabilities"] = Field(description="The emission family.")
    priors: OptionalTable = Field(
        None, description="Q positive numbers, by which each step is divided."
    )

    def prepare(self, reader: Reader) -> Scorer:
        priors = np.ones(reader.states.size)
        if self.priors is not None:
            priors = reader.table("priors", self.priors, [reader.states], POSITIVE)
        return ProbabilitiesScorer(Rows(reader.states, FACTOR), priors)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return ProbabilitiesEstimator(context)


class ProbabilitiesScorer(LogScoresScorer):
    type = "probabilities"
    operations = 30

    def __init__(self, rows: Rows, priors: Floats) -> None:
        super().__init__(rows)
        self.priors, self.log_priors = priors, log(priors)

    def score(self, data: Floats, states: Ints | slice = slice(None)) -> Block:
        table = log(data)
        table -= self.log_priors[states]
        table[np.isnan(data[:, 0])] = 0.0
        return in_order(table)


class ProbabilitiesEstimator(FixedEstimator):
    """The priors are the states' shares of the labels, as a classifier trained on them has."""

    simplices = ("priors",)

    def __init__(self, context: FitContext) -> None:
        self.labelled, count = context.labels is not None, context.states.size
        priors = context.start.priors if context.start else np.ones(count)
        if context.labels is not None:
            # Dividing by the tiny prior of an unseen state would make it win every step.
            priors = np.maximum(np.bincount(context.labels, minlength=count), 1.0)
            priors = normalized(priors + context.pseudocount)
        super().__init__(context, ProbabilitiesScorer(Rows(context.states, FACTOR), priors))

    def document(self, scorer: ProbabilitiesScorer) -> dict[str, Any]:
        return {"priors": scorer.priors}

    def free(self, scorer: ProbabilitiesScorer) -> list[Free]:
        return [field.only(np.full(1, self.labelled)) for field in super().free(scorer)]

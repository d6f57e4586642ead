"""One normal law for each state."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import Floats
from decoders.common.schema import Names, OptionalTable, Table
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
)
from decoders.model.emissions.normal import NormalScorer, read_normals
from decoders.model.emissions.normal_fitting import NormalEstimator
from decoders.model.observations.rows import Rows
from decoders.model.tables.reader import Reader


class Gaussian(Emission):
    """An observation is N numbers."""

    type: Literal["gaussian"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    means: Table = Field(description="Q×N.")
    variances: OptionalTable = Field(None, description="Q×N, for independent features.")
    covariances: OptionalTable = Field(None, description="Q×N×N, in place of `variances`.")

    def prepare(self, reader: Reader) -> Scorer:
        rows, means, spreads = read_normals(self, [reader.states], reader)
        return GaussianScorer(rows, means, spreads)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return GaussianEstimator(context)


class GaussianScorer(NormalScorer):
    type = "gaussian"

    def __init__(self, rows: Rows, means: Floats, spreads: Floats) -> None:
        super().__init__(rows, np.ones((len(means), 1)), means[:, None], spreads[:, None])


class GaussianEstimator(NormalEstimator):
    def estimate(
        self, gamma: Responsibilities, previous: Any, random: np.random.Generator
    ) -> Scorer:
        if previous:
            laws = previous.means[:, 0], previous.spreads[:, 0]
        else:
            laws = self.guess(gamma, self.data)
        return GaussianScorer(self.rows, *self.improve(gamma, *laws))

    def document(self, scorer: GaussianScorer) -> dict[str, Any]:
        return self.fields(scorer.means[:, 0], scorer.spreads[:, 0])

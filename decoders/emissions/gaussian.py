"""One normal law for each state."""

from typing import Literal

import numpy as np
from pydantic import Field

from decoders.document.tables import Reader
from decoders.emissions.base import Emission, Scorer
from decoders.emissions.normal import NormalScorer, read_normals
from decoders.schema import Names, OptionalTable, Table


class Gaussian(Emission):
    """An observation is N numbers."""

    type: Literal["gaussian"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    means: Table = Field(description="Q×N.")
    variances: OptionalTable = Field(None, description="Q×N, for independent features.")
    covariances: OptionalTable = Field(None, description="Q×N×N, in place of `variances`.")

    def prepare(self, reader: Reader) -> Scorer:
        rows, means, spreads = read_normals(self, [reader.states], reader)
        return GaussianScorer(rows, np.ones((len(means), 1)), means[:, None], spreads[:, None])


class GaussianScorer(NormalScorer):
    type = "gaussian"

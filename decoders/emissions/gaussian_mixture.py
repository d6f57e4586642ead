"""A mixture of normal laws for each state."""

from typing import Literal

from pydantic import Field

from decoders.document.tables import Reader
from decoders.emissions.base import Emission, Scorer
from decoders.emissions.normal import NormalScorer, read_normals
from decoders.schema import Names, OptionalTable, Table


class GaussianMixture(Emission):
    """An observation is N numbers, from one of the state's K components."""

    type: Literal["gaussian_mixture"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    weights: Table = Field(description="Q×K: each state's distribution over its components.")
    means: Table = Field(description="Q×K×N.")
    variances: OptionalTable = Field(None, description="Q×K×N, for independent features.")
    covariances: OptionalTable = Field(None, description="Q×K×N×N, in place of `variances`.")

    def prepare(self, reader: Reader) -> Scorer:
        axes = [reader.states, reader.axis("component", None, [self.weights, self.means])]
        weights = reader.distributions("weights", self.weights, axes)
        rows, means, spreads = read_normals(self, axes, reader)
        return GaussianMixtureScorer(rows, weights, means, spreads)


class GaussianMixtureScorer(NormalScorer):
    type = "gaussian_mixture"

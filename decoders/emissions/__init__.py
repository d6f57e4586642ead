"""The emission families, a file each. Naming one here is all the registration that it needs."""

from typing import TypeAlias, get_args

from decoders.emissions.base import Emission
from decoders.emissions.bernoulli import Bernoulli
from decoders.emissions.categorical import Categorical
from decoders.emissions.gaussian import Gaussian
from decoders.emissions.gaussian_mixture import GaussianMixture
from decoders.emissions.linear import Linear
from decoders.emissions.log_scores import LogScores
from decoders.emissions.poisson import Poisson
from decoders.emissions.probabilities import Probabilities

AnyEmission: TypeAlias = (
    Categorical
    | Bernoulli
    | Gaussian
    | GaussianMixture
    | Poisson
    | Linear
    | LogScores
    | Probabilities
)

FAMILIES: dict[str, type[Emission]] = {
    get_args(family.model_fields["type"].annotation)[0]: family for family in get_args(AnyEmission)
}

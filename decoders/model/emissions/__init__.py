"""The emission families, a file each. Naming one here is all the registration that it needs."""

from typing import TypeAlias, get_args

from decoders.model.emissions.base import Emission
from decoders.model.emissions.bernoulli import Bernoulli
from decoders.model.emissions.categorical import Categorical
from decoders.model.emissions.gaussian import Gaussian
from decoders.model.emissions.gaussian_mixture import GaussianMixture
from decoders.model.emissions.linear import Linear
from decoders.model.emissions.log_scores import LogScores
from decoders.model.emissions.poisson import Poisson
from decoders.model.emissions.probabilities import Probabilities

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

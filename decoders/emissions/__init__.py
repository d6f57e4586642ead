"""The emission families, a file each. Naming one here is all the registration that it needs."""

from typing import TypeAlias

from decoders.emissions.categorical import Categorical
from decoders.emissions.log_scores import LogScores

AnyEmission: TypeAlias = Categorical | LogScores

"""The emission families, a file each. Those that can be a part are listed in `independent.py`."""

from typing import TypeAlias, get_args

from decoders.model.emissions.base import Emission
from decoders.model.families.independent import AnyPart, Independent
from decoders.model.families.linear import Linear
from decoders.model.families.log_scores import LogScores
from decoders.model.families.probabilities import Probabilities

AnyEmission: TypeAlias = AnyPart | Independent | Linear | LogScores | Probabilities

FAMILIES: dict[str, type[Emission]] = {
    get_args(family.model_fields["type"].annotation)[0]: family for family in get_args(AnyEmission)
}
PART_FAMILIES = [name for name, family in FAMILIES.items() if family in get_args(AnyPart)]

"""Mixed columns: each part has its own family, and given the state they are independent."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from decoders.errors import Place, quoted
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.table import Part, TableScorer
from decoders.model.families.bernoulli import Bernoulli
from decoders.model.families.beta import Beta
from decoders.model.families.categorical import Categorical
from decoders.model.families.gamma import Gamma
from decoders.model.families.gaussian import Gaussian
from decoders.model.families.gaussian_mixture import GaussianMixture
from decoders.model.families.lognormal import Lognormal
from decoders.model.families.multinomial import Multinomial
from decoders.model.families.negative_binomial import NegativeBinomial
from decoders.model.families.poisson import Poisson
from decoders.model.families.student_t import StudentT
from decoders.model.families.von_mises import VonMises
from decoders.model.tables.reader import Reader

# The families that can be a part: some of a table's columns. Naming one here registers it.
AnyPart: TypeAlias = (
    Categorical
    | Bernoulli
    | Gaussian
    | GaussianMixture
    | StudentT
    | Gamma
    | Lognormal
    | Beta
    | VonMises
    | Poisson
    | NegativeBinomial
    | Multinomial
)


class Independent(Emission):
    """An observation is a row of named columns. A state's score is the sum over the parts."""

    type: Literal["independent"] = Field(description="The emission family.")
    parts: list[Annotated[AnyPart, Field(discriminator="type")]] = Field(
        strict=False,
        fail_fast=True,
        min_length=1,
        description="Emissions that each name their `features`. No feature is in two.",
    )

    def tables(self) -> Iterator[Any]:
        return (table for part in self.parts for table in part.tables())

    def prepare(self, reader: Reader) -> Scorer:
        check_features(self.parts, reader.place)
        parts: list[Part] = []
        for number, part in enumerate(self.parts):
            reader.reserve(512)
            parts += TableScorer.parts_of(part.prepare(reader.at("parts").at(number)))
        scorer = TableScorer(self.type, parts)
        scorer.in_causal_order()  # it refuses a circle
        return scorer


def check_features(parts: list[Any], place: Place) -> None:
    """Each part names its features, and none comes twice."""
    owners: dict[str, int] = {}
    for number, part in enumerate(parts):
        own = place.at("parts", number, "features")
        if not part.features:
            raise own.refuse("Add 'features': a part names the columns that it reads.")
        for index, name in enumerate(part.features):
            if owners.setdefault(name, number) != number:
                detail = f"{quoted(name)} is in part {owners[name]} too, and would count twice."
                raise own.at(index).refuse(detail)

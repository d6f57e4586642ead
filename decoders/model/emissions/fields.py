"""The fields that families share in a document: features, covariates and a mass at zero."""

from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import Field

from decoders.common.arrays import FINITE, PROBABILITY, Floats
from decoders.common.schema import Names, OptionalTable
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.estimation import Estimator, FitContext
from decoders.model.emissions.law import Law, LawScorer, lookup_cells, with_zero
from decoders.model.emissions.law_fitting import LawEstimator
from decoders.model.emissions.table import Part, TableScorer
from decoders.model.observations.covariates import (
    OWN_FEATURE,
    Centres,
    CovariateNames,
    Covariates,
)
from decoders.model.observations.rows import Rows
from decoders.model.tables.axes import Axis, extent
from decoders.model.tables.reader import Reader

SLOPE = FINITE._replace(absent=0.0)
CELLS_PER_TERM = 3  # the law's own, and two copies while they are laid out


class WithCovariates(Emission):
    """The part of a family's schema through which covariates act."""

    covariates: CovariateNames | None = Field(
        None, description="C names: `column`, `column[-lag]`, or either with `=level`."
    )
    centres: Centres | None = Field(
        None, description="C values of the covariates, at which the parameters hold. By default 0."
    )
    slopes: OptionalTable = Field(
        None, description="Q×N×C, or Q×M×C for symbols: the effect of each covariate."
    )

    @abstractmethod
    def scorer(self, reader: Reader) -> Scorer:
        """The family's own scorer, which has yet to be given its covariates."""

    def prepare(self, reader: Reader) -> Scorer:
        scorer, covariates = self.scorer(reader), self.read_covariates(reader)
        if covariates is None:
            return scorer
        if not scorer.features:
            detail = "Add 'features': a model with covariates reads its columns by name."
            raise reader.place.at("features").refuse(detail)
        covariates.refuse_unlagged(scorer.features, OWN_FEATURE)
        return TableScorer(self.type, [Part(scorer, covariates)])

    def read_covariates(self, reader: Reader) -> Covariates | None:
        return read_covariates(self.covariates, self.centres, self.slopes, reader)

    def read_slopes(self, axis: Axis, reader: Reader) -> Floats | None:
        """Q×N×C, where `axis` is the second one. If its size is 1, it may be left out."""
        if (covariates := self.read_covariates(reader)) is None:
            return None
        axes = [reader.states, axis, covariates.axis]
        shape = [axis.size for axis in axes]
        if axis.size == 1 and extent([self.slopes], 2) is None:
            del axes[1]
        return reader.table("slopes", self.slopes, axes, SLOPE).reshape(shape)


def read_covariates(
    names: Any, centres: list[float] | None, slopes: Any, reader: Reader, prefix: str = ""
) -> Covariates | None:
    """Those of the fields `covariates`, `centres` and `slopes`, whose names have this prefix."""
    fields = {name: prefix + name for name in ("covariates", "centres", "slopes")}
    if names is slopes is centres is None:
        return None
    if names is None or slopes is None:
        absent = fields["covariates" if names is None else "slopes"]
        both = f"{fields['covariates']!r} and {fields['slopes']!r}"
        raise reader.place.at(absent).refuse(f"Add {absent!r}: {both} go together.")
    if centres is not None and len(centres) != len(names):
        detail = f"Give {len(names)} here, one for each covariate, not {len(centres)}."
        raise reader.place.at(fields["centres"]).refuse(detail)
    reader.reserve(64 * len(names))
    return Covariates.of(names, centres, reader.place.at(fields["covariates"]))


class WithZeros(Emission):
    """The part of a family's schema that adds a mass at zero."""

    zero_probabilities: OptionalTable = Field(
        None, description="Q×N: the probability z of a 0, beside 1 − z for the law itself."
    )


class LawEmission(Emission):
    """A family of N independent features. Each parameter of its `law` is a Q×N field."""

    law: ClassVar[type[Law]]
    scorer_class: ClassVar[type[LawScorer]] = LawScorer

    features: Names | None = Field(None, description="N unique names.")

    def prepare(self, reader: Reader) -> Scorer:
        return self.scorer(reader)

    def scorer(self, reader: Reader) -> Scorer:
        tables = {name: getattr(self, name) for name in self.law.domains}
        features = reader.axis("feature", self.features, tables.values(), optional=True)
        axes, cell = [reader.states, features], self.law.cell
        laws = reader.states.size * features.size
        reader.reserve(CELLS_PER_TERM * self.law.size * laws)
        parameters = {name: self.read(name, axes, reader) for name in tables}
        zeros = slopes = None
        if isinstance(self, WithZeros) and self.zero_probabilities is not None:
            zeros = reader.table("zero_probabilities", self.zero_probabilities, axes, PROBABILITY)
            cell = with_zero(cell)
        if isinstance(self, WithCovariates):
            slopes = self.read_slopes(features, reader)
        reader.reserve(lookup_cells(self.law, laws, zeros is not None))
        return self.scorer_class(Rows(features, cell), self.law(**parameters), zeros, slopes)

    def read(self, name: str, axes: list[Axis], reader: Reader) -> Floats:
        return reader.table(name, getattr(self, name), axes, self.law.domains[name])

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return LawEstimator(context, cls.law, cls.scorer_class, issubclass(cls, WithZeros))


class LawRegression(LawEmission, WithCovariates):
    """Such a family, on which covariates may act."""

    def prepare(self, reader: Reader) -> Scorer:
        return WithCovariates.prepare(self, reader)

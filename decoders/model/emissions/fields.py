"""The fields that families share in a document: features, covariates and a mass at zero."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from decoders.common.arrays import FINITE, PROBABILITY, Floats
from decoders.common.schema import Names, OptionalTable
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.estimation import Estimator, FitContext
from decoders.model.emissions.law import Law, LawScorer, lookup_cells, with_zero
from decoders.model.emissions.law_fitting import LawEstimator
from decoders.model.emissions.table import Part, TableScorer
from decoders.model.observations.covariates import OWN_FEATURE, Centres, CovariateNames, Covariates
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

    def regressed(
        self, scorer_of: Callable[[Floats], Scorer], axis: Axis, reader: Reader
    ) -> Scorer:
        """The scorer for the Q×N×C slopes, which is given its covariates. C may be 0.

        `axis` is their second one. If its size is 1, it may be left out.
        """
        shape = reader.states.size, axis.size
        covariates = read_covariates(self.covariates, self.centres, self.slopes, reader)
        if covariates is None:
            return scorer_of(np.empty((*shape, 0)))
        axes = [reader.states, axis, covariates.axis]
        if axis.size == 1 and extent([self.slopes], 2) is None:
            del axes[1]
        scorer = scorer_of(reader.table("slopes", self.slopes, axes, SLOPE).reshape(*shape, -1))
        if not scorer.features:
            detail = "Add 'features': a model with covariates reads its columns by name."
            raise reader.place.at("features").refuse(detail)
        covariates.refuse_unlagged(scorer.features, OWN_FEATURE)
        return TableScorer(self.type, [Part(scorer, covariates)])


def read_covariates(
    names: Any, centres: list[float] | None, slopes: Any, reader: Reader, prefix: str = ""
) -> Covariates | None:
    """Those of the fields `covariates`, `centres` and `slopes`, whose names have this prefix."""
    if names is slopes is centres is None:
        return None
    if names is None or slopes is None:
        absent = prefix + ("covariates" if names is None else "slopes")
        both = f"'{prefix}covariates' and '{prefix}slopes'"
        raise reader.place.at(absent).refuse(f"Add {absent!r}: {both} go together.")
    if centres is not None and len(centres) != len(names):
        detail = f"Give {len(names)} here, one for each covariate, not {len(centres)}."
        raise reader.place.at(f"{prefix}centres").refuse(detail)
    reader.reserve(64 * len(names))
    return Covariates.of(names, centres, reader.place.at(f"{prefix}covariates"))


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
        tables = {name: getattr(self, name) for name in self.law.domains}
        features = reader.axis("feature", self.features, tables.values(), optional=True)
        axes, cell = [reader.states, features], self.law.cell
        laws = reader.states.size * features.size
        reader.reserve(CELLS_PER_TERM * self.law.size * laws)
        parameters = {n: reader.table(n, tables[n], axes, self.law.domains[n]) for n in tables}
        zeros = None
        if isinstance(self, WithZeros) and self.zero_probabilities is not None:
            zeros = reader.table("zero_probabilities", self.zero_probabilities, axes, PROBABILITY)
            cell = with_zero(cell)
        reader.reserve(lookup_cells(self.law, laws, zeros is not None))
        scorer_of = partial(self.scorer_class, Rows(features, cell), self.law(**parameters), zeros)
        if isinstance(self, WithCovariates):
            return self.regressed(scorer_of, features, reader)
        return scorer_of()

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return LawEstimator(context, cls.law, cls.scorer_class, issubclass(cls, WithZeros))

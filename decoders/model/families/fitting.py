"""The estimator of any emission. A table is fitted part by part, each given its covariates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.errors import REQUEST, Place, StatepathError, quoted
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.covariate_fitting import (
    FittedCovariates,
    WantedCovariates,
    fitted_covariates,
)
from decoders.model.emissions.estimation import (
    EmissionOptions,
    Estimator,
    FitContext,
    Free,
    Responsibilities,
)
from decoders.model.emissions.table import Part, Readings, TableScorer
from decoders.model.families import FAMILIES
from decoders.model.families.categorical import alphabet_for
from decoders.model.families.independent import check_features
from decoders.model.observations.columns import (
    Columns,
    KeyedSteps,
    LoneColumn,
    columns_of,
    each_sequence,
    is_keyed,
)
from decoders.model.observations.covariates import Covariate, CovariateReader, covariate_of
from decoders.model.observations.survey import find_features

PLACE = REQUEST.at("emission")
# An option applies where its family's document has all these fields; by default, its namesake.
FIELDS_OF = {
    "covariance": {"covariances"},
    "components": {"weights", "means"},
    "tied": {"covariances", "slopes"},
    "zero_inflated": {"zero_probabilities"},
}


def check_options(options: Any, place: Place = PLACE) -> None:
    """Refuse an option of an emission or a part that would have no effect."""
    fields = FAMILIES[options.type].model_fields
    for name in options.model_dump(exclude_defaults=True):
        if FIELDS_OF.get(name, {name}).difference(fields):
            advice = " Give it to the parts." * ("parts" in fields)
            detail = f"Remove {name!r}: {quoted(options.type)} has no use for it.{advice}"
            raise place.at(name).refuse(detail)
    for number, part in enumerate(getattr(options, "parts", None) or ()):
        check_options(part, place.at("parts", number))


def estimator_for(
    context: FitContext, transition_covariates: Sequence[Any] | None
) -> tuple[Estimator, FittedCovariates | None]:
    """The estimator of any emission, and the covariates of the transitions if there are some."""
    options, mixed = context.options, context.options.type == "independent"
    named = mixed or options.covariates or transition_covariates
    if not (named or isinstance(context.start, TableScorer)):
        return FAMILIES[options.type].estimator(context), None
    start = TableScorer.of(context.start) if context.start else None
    if mixed:
        parts = _options_of_parts(options, start)
    else:
        features = options.features or _default_features(context, transition_covariates)
        parts = [options.model_copy(update={"features": features})]
    places = [PLACE.at("parts", n) if mixed else PLACE for n in range(len(parts))]
    starts = start.parts if start else [(None, None)] * len(parts)

    wanted = []
    for part, place, (_, kept) in zip(parts, places, starts, strict=True):
        if start and part.covariates and not kept:
            raise place.at("covariates").refuse("Remove these: the starting model has none.")
        own = place.at("covariates"), part.features
        wanted.append(WantedCovariates(part.covariates or (), kept, *own))
    chain = transition_covariates or (), start.chain if start else None
    wanted.append(WantedCovariates(*chain, REQUEST.at("transition_covariates"), None))
    context = replace(context, sequences=_tables(context.sequences, parts, wanted))
    contexts = [
        replace(context, options=part, start=scorer)
        for part, (scorer, _) in zip(parts, starts, strict=True)
    ]
    alphabets = {
        name: alphabet_for(own) if own.options.type == "categorical" else None
        for own in contexts
        for name in own.options.features or ()
    }
    reader, sources, (*fitted, on_chain) = fitted_covariates(context, alphabets, wanted)
    estimators = list(map(_part_estimator, contexts, fitted, places))
    if not (mixed or fitted[0]):
        return estimators[0], on_chain
    return TableEstimator(options.type, estimators, fitted, reader, sources), on_chain


def _part_estimator(
    context: FitContext, fitted: FittedCovariates | None, place: Place
) -> Estimator:
    """Its errors about the emission's options come to point at the part's."""
    try:
        own = replace(context, covariates=fitted and fitted.design)
        return FAMILIES[context.options.type].estimator(own)
    except StatepathError as error:
        if error.path and error.path[:1] == PLACE.path:
            error.path = place.path + error.path[1:]
        raise


def _options_of_parts(options: Any, start: TableScorer | None) -> list[EmissionOptions]:
    """Those of the request, which a starting model lets it leave out."""
    if not start:
        if not options.parts:
            raise PLACE.at("parts").refuse("Add 'parts', each with its 'type' and 'features'.")
        check_features(options.parts, PLACE)
        return list(options.parts)
    own = [EmissionOptions(type=one.type, features=list(one.columns)) for one, _ in start.parts]
    asked = options.parts or own
    if [(a.type, a.features) for a in asked] != [(b.type, b.features) for b in own]:
        detail = "Remove 'parts', or list their types and features as the starting model does."
        raise PLACE.at("parts").refuse(detail)
    return list(asked)


def modelled_columns(columns: Sequence[str], *covariates: Sequence[Any] | None) -> list[str]:
    """A fit's features by default: the columns that are no covariates at the same step."""
    given = {covariate_of(name, columns).source for names in covariates for name in names or ()}
    return [name for name in columns if (name, 0) not in given]


def _default_features(context: FitContext, transition_covariates: Any) -> list[str]:
    """Where the steps have no names, the one column that the covariates speak of is the feature."""
    covariates = [*(context.options.covariates or ()), *(transition_covariates or ())]
    spoken_of = {Covariate.of(name).column for name in covariates}
    if "features" not in FAMILIES[context.options.type].model_fields:
        names = list(context.states.names or ())
    elif columns := find_features(context.sequences).names:
        names = modelled_columns(columns, covariates)
    else:
        names = list(spoken_of) if len(spoken_of) == 1 else []
    if not names:
        detail = "Add 'features': with covariates, the columns are read by name."
        raise PLACE.at("features").refuse(detail)
    return names


def _tables(
    sequences: Sequence[Any], parts: list[EmissionOptions], wanted: list[WantedCovariates]
) -> list[Columns]:
    """Each sequence by column. Keyed steps may hold further columns, as a table may."""
    absent: dict[str, Any] = {}
    for part in parts:
        counted = part.type in ("bernoulli", "multinomial")  # what a step leaves out is then 0
        absent |= dict.fromkeys(part.features or (), 0 if counted else None)
    keys = find_features([one for one in sequences if is_keyed(one)]).names or ()
    terms = [term for one in wanted for term in (one.kept.terms if one.kept else one.terms(keys))]
    read = [*absent, *(term.column for term in terms)]

    def table(observations: Any) -> Columns:
        if (columns := columns_of(observations)) is not None:
            return columns
        if len(set(read)) == 1 and not is_keyed(observations):
            return LoneColumn(read[0], observations)
        return KeyedSteps(list(observations), {name: absent.get(name) for name in keys or read})

    return each_sequence(table, sequences)


class TableEstimator(Estimator):
    """Given the states, the parts are independent, so each is estimated on its own."""

    def __init__(
        self,
        family: str,
        estimators: list[Estimator],
        covariates: list[FittedCovariates | None],
        reader: CovariateReader,
        sources: dict[Any, Floats],
    ) -> None:
        self.family, self.estimators = family, estimators
        self.covariates, self.reader = covariates, reader
        self.data = Readings({n: part.data for n, part in enumerate(estimators)} | sources)
        points = [part.points for part in estimators if part.points is not None]
        self.points = np.hstack(points) if points else None
        self.exact = all(part.exact for part in estimators)

    @cached_property
    def grouped_points(self) -> Floats | None:
        columns = [
            fitted.design.detrended(column) if fitted else column
            for own, fitted in zip(self.estimators, self.covariates, strict=True)
            if own.points is not None
            for column in own.points.T
        ]
        return np.column_stack(columns) if columns else None

    def _each(self, scorer: TableScorer) -> list[tuple[Estimator, Scorer]]:
        return [(own, part.scorer) for own, part in zip(self.estimators, scorer.parts, strict=True)]

    def estimate(self, gamma: Responsibilities, previous: Any) -> TableScorer:
        parts = []
        for n, (own, fitted) in enumerate(zip(self.estimators, self.covariates, strict=True)):
            scorer = own.estimate(gamma, previous and previous.parts[n].scorer)
            parts.append(Part(scorer, fitted and fitted.covariates))
        return TableScorer(self.family, parts, reader=self.reader)

    def document(self, scorer: TableScorer) -> dict[str, Any]:
        parts = [
            {"type": part.type} | own.document(part) | (fitted.fields() if fitted else {})
            for (own, part), fitted in zip(self._each(scorer), self.covariates, strict=True)
        ]
        return {"parts": parts} if self.family == "independent" else parts[0]

    def free(self, scorer: TableScorer) -> list[Free]:
        fields = []
        for n, (own, part) in enumerate(self._each(scorer)):
            for field in own.free(part):
                if (fitted := self.covariates[n]) and field.path == ("slopes",):
                    field = field.only(fitted.design.free)  # a reference level has no slope
                fields.append(field.within("parts", n) if self.family == "independent" else field)
        return fields

    def levels(self, gamma: Responsibilities) -> Floats | None:
        return self.estimators[0].levels(gamma)

    def log_prior(self, scorer: TableScorer) -> Floats | float:
        return sum((own.log_prior(part) for own, part in self._each(scorer)), 0.0)

    def collapsed(self, gamma: Responsibilities, scorer: TableScorer) -> Bools:
        return reduce(or_, (own.collapsed(gamma, part) for own, part in self._each(scorer)))

    def scored_steps(self) -> list[int]:
        return [int(c.design.complete.sum()) if c else len(self.data) for c in self.covariates]

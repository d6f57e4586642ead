"""Finds a fit's covariates in its data: their levels, centres and scales, and which have slopes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.errors import Place, hint, quoted
from decoders.model.emissions.categorical import alphabet_for
from decoders.model.emissions.estimation import FitContext, ratio
from decoders.model.emissions.regression import Design
from decoders.model.observations.columns import Columns, each_sequence
from decoders.model.observations.covariates import (
    EMITTED_LATER,
    OWN_FEATURE,
    Covariate,
    CovariateReader,
    Covariates,
    Source,
    covariate_of,
)
from decoders.model.observations.survey import find_symbols, holds_text
from decoders.model.observations.symbols import Symbols

COLLINEAR = 1e-7  # the least share of a covariate's deviation that the others leave unexplained
MOST_LEVELS = 1000


class FittedCovariates(NamedTuple):
    """The covariates of one part or of the transitions, with their values at all steps."""

    covariates: Covariates
    design: Design

    def fields(self, prefix: str = "") -> dict[str, Any]:
        """Their part of the document."""
        names, centres = [term.written for term in self.covariates.terms], self.covariates.centres
        return {f"{prefix}covariates": names, f"{prefix}centres": centres.tolist()}


def fitted_covariates(
    parts: Sequence[FitContext],
    wanted: Sequence[Any],
    kept: Sequence[Covariates | None],
    places: Sequence[Place],
) -> tuple[CovariateReader, dict[Source, Floats], list[FittedCovariates | None]]:
    """For each part and then the transitions: the `wanted` names, or those `kept` from a start."""
    context, tables = parts[0], parts[0].sequences
    features = {
        name: alphabet_for(part) if part.options.type == "categorical" else None
        for part in parts
        for name in part.options.features or ()
    }
    sets, named = [], []
    for n, (names, given, place) in enumerate(zip(wanted, kept, places, strict=True)):
        terms = [covariate_of(name, tables[0].names) for name in names or ()]
        started = context.start and (given or n < len(parts))
        if (
            terms
            and started
            and {t.source for t in terms} != {t.source for t in (given.terms if given else ())}
        ):
            raise place.refuse("Remove these covariates, or list those of the starting model.")
        listed = given or _with_levels(terms, tables, features, place)
        if listed and n < len(parts):
            listed.refuse_unlagged(parts[n].options.features or (), OWN_FEATURE)
        elif listed:
            listed.refuse_unlagged(features, EMITTED_LATER)
        sets.append(listed)
        named.append([] if given else terms)
    reader = CovariateReader([one for one in sets if one], features)
    context.reserve_steps(len(reader.lags) + sum(3 * len(one.terms) for one in sets if one))
    sources = _sources(reader, tables)
    fitted: list[FittedCovariates | None] = []
    for n, covariates in enumerate(sets):
        if covariates is None:
            fitted.append(None)
            continue
        context.admit_work(20 * len(covariates.terms) ** 2 * sum(map(len, tables)))
        if not kept[n]:
            covariates = _centred(covariates, reader.values(covariates, sources))
        values = reader.values(covariates, sources)
        # A part leaves out the steps that lack a covariate. The transitions take its centre.
        used = values[:, ~np.isnan(values).any(axis=0)] if n < len(parts) else np.nan_to_num(values)
        free = _free(covariates, named[n], used + covariates.centres[:, None])
        _refuse_collinear(covariates, used, free)
        scales = used.std(axis=1)
        fitted.append(
            FittedCovariates(covariates, Design(values, free, np.where(free, scales, 1.0)))
        )
    return reader, sources, fitted


def _with_levels(
    terms: list[Covariate],
    tables: Sequence[Columns],
    features: Mapping[str, Symbols | None],
    place: Place,
) -> Covariates | None:
    """The terms, with all levels of each text column in its place."""
    listed: dict[Covariate, None] = {}
    for index, term in enumerate(terms):
        columns = each_sequence(lambda table, name=term.column: table[name], tables)  # type: ignore[misc]
        levels: Sequence[str | None] = [term.level]
        if symbols := features.get(term.column):
            levels = list(symbols.axis.positions)
        elif term.column not in features and (term.level is not None or holds_text(columns)):
            levels = find_symbols(columns, (), indexed=False).names or ()
        if len(levels) > MOST_LEVELS:
            raise place.at(index).refuse(
                f"The column {quoted(term.column)} holds text with {len(levels):,} levels, and a "
                f"covariate may have {MOST_LEVELS:,}. If these are numbers, give them as numbers."
            )
        if term.level is not None and term.level not in levels:
            advice = hint(term.level, map(str, levels))
            raise place.at(index).refuse(f"There is no level {quoted(term.level)}; {advice}")
        listed |= dict.fromkeys(term._replace(level=level) for level in levels or [None])
    return Covariates.of(list(listed), None, place) if listed else None


def _sources(reader: CovariateReader, tables: Sequence[Columns]) -> dict[Source, Floats]:
    """Those of all sequences, end to end. No lag reaches from one into the next."""

    def read(table: Columns) -> dict[Source, Floats]:
        return reader.sources({name: reader.column(table, name, False) for name in reader.lags})

    each = each_sequence(read, tables)
    return {key: np.concatenate([one[key] for one in each]) for key in each[0]}


def _centred(covariates: Covariates, values: Floats) -> Covariates:
    """With the mean of each number as its centre."""
    means = ratio(np.nansum(values, axis=1), (values == values).sum(axis=1).astype(float), 0.0)
    return replace(covariates, centres=means * [term.level is None for term in covariates.terms])


def _free(covariates: Covariates, named: list[Covariate], values: Floats) -> Bools:
    """All numbers, and the levels that occur and were asked for; but one level is the reference."""
    terms = covariates.terms
    free = np.array([term.level is None for term in terms])
    for source in {term.source for term in terms if term.level is not None}:
        asked = {term.level for term in named if term.source == source}
        occurring = [c for c, term in enumerate(terms) if term.source == source and values[c].any()]
        chosen = [c for c in occurring if not asked or {None, terms[c].level} & asked]
        free[chosen[len(chosen) == len(occurring) :]] = True
    return free


def _refuse_collinear(covariates: Covariates, values: Floats, free: Bools) -> None:
    """No slope can be told where its covariate is constant, or follows from the others."""
    names = [quoted(term.name) for term, own in zip(covariates.terms, free, strict=True) if own]
    if values.shape[1] <= len(names):
        raise covariates.place.refuse(
            f"Only {values.shape[1]:,} steps have all covariates, too few for their slopes."
        )
    gaps = values[free] - values[free].mean(axis=1, keepdims=True)
    sizes = np.abs(values[free] + covariates.centres[free, None]).max(axis=1)
    for c in np.flatnonzero(np.abs(gaps).max(axis=1) <= 1e-13 * sizes):
        raise covariates.place.refuse(f"Remove {names[c]}: it is constant, so it has no slope.")
    triangle: Any = np.linalg.qr((gaps / np.linalg.norm(gaps, axis=1, keepdims=True)).T, "r")
    for c in np.flatnonzero(np.abs(triangle.diagonal()) < COLLINEAR):
        weights = np.abs(np.linalg.solve(triangle[:c, :c], triangle[:c, c]))
        others = ", ".join(names[k] for k in np.flatnonzero(weights > 1e-6)[:12])
        detail = f"{names[c]} is collinear with {others}: it follows from them. Remove one."
        raise covariates.place.refuse(detail)

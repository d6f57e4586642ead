"""Finds a fit's covariates in its data: their levels, centres and scales, and which have slopes."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.errors import Place, hint, quoted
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
FEW_LEVELS = 20  # more are no levels if they look like measurements, or like ids
DECIMAL = re.compile(r"\s*[-+]?\d*[.,]\d+\s*")


class FittedCovariates(NamedTuple):
    """The covariates of one part or of the transitions, with their values at all steps."""

    covariates: Covariates
    design: Design

    def fields(self, prefix: str = "") -> dict[str, Any]:
        """Their part of the document."""
        names, centres = [term.written for term in self.covariates.terms], self.covariates.centres
        return {f"{prefix}covariates": names, f"{prefix}centres": centres.tolist()}


class WantedCovariates(NamedTuple):
    """What a fit is told of the covariates of one part, or of the transitions."""

    names: Sequence[Any]  # as the request gives them
    kept: Covariates | None  # those of a starting model, which then stand for the names
    place: Place
    features: Sequence[str] | None  # a part's own; None for the transitions

    def terms(self, columns: Collection[str]) -> list[Covariate]:
        return [covariate_of(name, columns) for name in self.names]


def fitted_covariates(
    context: FitContext, features: Mapping[str, Symbols | None], wanted: Sequence[WantedCovariates]
) -> tuple[CovariateReader, dict[Source, Floats], list[FittedCovariates | None]]:
    """The reader and sources of all covariates, and each of the `wanted` sets that is not empty.

    `features` are the modelled columns, each with its alphabet if it is text.
    """
    tables = context.sequences
    sets = [_listed(one, tables, features) for one in wanted]
    reader = CovariateReader([one for one in sets if one], features)
    sizes = [len(one.terms) for one in sets if one]
    context.reserve_steps(len(reader.lags) + 3 * sum(sizes))
    context.admit_work(20 * sum(size**2 for size in sizes) * sum(map(len, tables)))

    def read(table: Columns) -> dict[Source, Floats]:
        return reader.sources({name: reader.column(table, name, False) for name in reader.lags})

    each = each_sequence(read, tables)  # so no lag reaches from one sequence into the next
    sources = {key: np.concatenate([one[key] for one in each]) for key in each[0]}

    def fitted(covariates: Covariates, asked: WantedCovariates) -> FittedCovariates:
        if not asked.kept:
            covariates = _centred(covariates, reader.values(covariates, sources))
        values = reader.values(covariates, sources)
        # A part leaves out the steps that lack a covariate. The transitions take its centre.
        used = values[:, ~np.isnan(values).any(axis=0)] if asked.features else np.nan_to_num(values)
        named = [] if asked.kept else asked.terms(tables[0].names)
        free = _free(covariates, named, used + covariates.centres[:, None])
        _refuse_collinear(covariates, used, free)
        return FittedCovariates(covariates, Design(values, free, np.where(free, used.std(1), 1.0)))

    pairs = zip(sets, wanted, strict=True)
    return reader, sources, [fitted(one, asked) if one else None for one, asked in pairs]


def _listed(
    wanted: WantedCovariates, tables: Sequence[Columns], features: Mapping[str, Symbols | None]
) -> Covariates | None:
    terms = wanted.terms(tables[0].names)
    if wanted.kept and terms and {t.source for t in terms} != {t.source for t in wanted.kept.terms}:
        raise wanted.place.refuse("Remove these covariates, or list those of the starting model.")
    listed = wanted.kept or _with_levels(terms, tables, features, wanted.place)
    if listed:
        why = OWN_FEATURE if wanted.features else EMITTED_LATER
        listed.refuse_unlagged(wanted.features or features, why)
    return listed


def _with_levels(
    terms: list[Covariate],
    tables: Sequence[Columns],
    features: Mapping[str, Symbols | None],
    place: Place,
) -> Covariates | None:
    """The terms, with all levels of each text column in its place."""
    listed: dict[Covariate, None] = {}
    for index, term in enumerate(terms):
        columns = each_sequence(itemgetter(term.column), tables)
        levels: Sequence[str | None] = [term.level]
        if symbols := features.get(term.column):
            levels = list(symbols.axis.positions)
        elif term.column not in features and (term.level is not None or holds_text(columns)):
            levels = names = find_symbols(columns, (), indexed=False).names or ()
            decimals = list(filter(DECIMAL.fullmatch, names))
            if term.level is None and len(decimals) > FEW_LEVELS:
                raise place.at(index).refuse(
                    f"The column {quoted(term.column)} holds numbers as text, such as "
                    f"{quoted(decimals[0])}, so each would be a level. Give them as numbers."
                )
            if term.level is None and len(names) > max(sum(map(len, tables)) / 2, FEW_LEVELS):
                raise place.at(index).refuse(
                    f"Remove {quoted(term.column)}: like an id, it has a new level at most steps."
                )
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

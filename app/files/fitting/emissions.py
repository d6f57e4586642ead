"""The emission that the options of a fit ask for, and what a file must hand over for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from app.files.options import FitOptions, commas
from app.files.sources.columns import holds_numbers
from app.files.sources.rows import TableSource
from app.files.sources.source import BY_STATE, Reading, Source
from app.files.tables.dates import is_dated
from decoders import InvalidRequest, Model
from decoders.errors import hint, quoted
from decoders.model.families import FAMILIES
from decoders.model.families.fitting import FIELDS_OF
from decoders.model.observations.covariates import Covariate

# The options that go to each part whose family has a use for them.
PART_OPTIONS = ("covariance", "components", "tied", "zero_inflated")
NEVER_ZERO = ("gamma", "lognormal", "beta")

Fields = dict[str, Any]


def requested_emission(
    data: Source, options: FitOptions, kind: str, states: list[str] | None, start: Model | None
) -> tuple[Reading, Fields]:
    """Also gives the fields `emission` and `transition_covariates` of `decoders.fit`."""
    covariates = _covariates(data, options.covariates)
    chain = _covariates(data, options.transition_covariates)
    parts = _named_parts(data, options.emission or [])
    if start:
        reading = Reading.of(start)
        parts = parts or [{"type": (options.emission or [reading.type])[0]}]
    elif parts:
        reading = Reading(parts[0]["type"], features=[x for p in parts for x in p["features"]])
    else:
        if isinstance(data, TableSource):
            data.covariates = {data.table.find(x.column) for x in covariates + chain if not x.lag}
        reading = data.complete(_open_reading(data, options, kind, states))
        features = None if reading.type in BY_STATE else reading.features
        names = {"symbols": reading.symbols, "missing_symbols": reading.missing_symbols}
        parts = [{"type": reading.type, **names, "features": features}]
        if reading.type == "categorical" and not (covariates or chain):
            del parts[0]["features"]

    for name in PART_OPTIONS:
        for part in _users(parts, name):
            part[name] = getattr(options, name)
    for part in _users(parts, "covariates"):
        own = (part.get("features") or ()) if len(parts) > 1 else ()
        part["covariates"] = [x.written for x in covariates if x.lag or x.column not in own]
    if isinstance(data, TableSource) and not start:
        reading = _with_columns(data, reading, parts, covariates + chain)

    parts = [{name: value for name, value in part.items() if _is_given(value)} for part in parts]
    emission = {"type": "independent", "parts": parts} if parts[1:] else parts[0]
    terms = [term.written for term in chain] or None
    return reading, {"emission": emission, "transition_covariates": terms}


def _open_reading(
    data: Source, options: FitOptions, kind: str, states: list[str] | None
) -> Reading:
    """For one family, whose columns the file has yet to tell."""
    usual = "linear" if kind.endswith("crf") else data.usual_emission
    if not (family := options.emission[0] if options.emission else usual):
        advice = "gaussian for measurements, poisson for counts, bernoulli for flags"
        raise InvalidRequest(f"give --emission: {advice}, categorical for symbols")
    _check_family(family)
    if family == "independent":
        raise InvalidRequest("give each part as --emission COLUMN=FAMILY")
    if options.template and family != "linear":
        raise InvalidRequest("--template is for CRF kinds with the linear emission")
    if family in BY_STATE and states:
        ordered = options.states or states == list(map(str, range(len(states))))
        return Reading(family, features=states, width=len(states), needs_names=not ordered)
    return Reading(family, templates=options.template or ())


def _named_parts(data: Source, choices: Sequence[str]) -> list[Fields]:
    """The parts that are given as COLUMNS=FAMILY."""
    if len(choices) < 2 and not any("=" in choice for choice in choices):
        return []
    parts: list[Fields] = []
    for choice in choices:
        columns, _, family = (text.strip() for text in choice.rpartition("="))
        if not columns:
            raise InvalidRequest("give --emission once, or each time as COLUMN=FAMILY")
        _check_family(family)
        names = commas([columns])
        if isinstance(data, TableSource):
            if data.layout.columns:
                raise InvalidRequest("--columns has no use: --emission names the columns")
            if data.reserved.intersection(found := data.table.select([columns])):
                raise data.file.error("--emission includes the column of labels or of sequences")
            names = list(map(data.table.name, found))
        groups = [[name] for name in names] if family == "categorical" else [names]
        parts += [{"type": family, "features": group} for group in groups]
    return parts


def _check_family(family: str) -> None:
    if family not in FAMILIES:
        advice = hint(family, FAMILIES)
        raise InvalidRequest(f"--emission: there is no family {quoted(family)}; {advice}")


def _covariates(data: Source, choices: list[str] | None) -> list[Covariate]:
    """With the names of the table's own columns. A column of the very name comes first."""
    if not isinstance(data, TableSource):
        return list(map(Covariate.of, commas(choices)))
    table, terms = data.table, []
    for choice in choices or ():
        for name in [choice] if table.matches(choice) else commas([choice]):
            term = Covariate(name) if table.matches(name) else Covariate.of(name)
            columns = table.select([term.column])
            terms += [term._replace(column=table.name(column)) for column in columns]
    return terms


def _users(parts: list[Fields], option: str) -> list[Fields]:
    """The parts that take an option. If none does, the first gets it, and the fit refuses it."""
    needed = FIELDS_OF.get(option, {option})
    known = (part for part in parts if part["type"] in FAMILIES)
    return [x for x in known if needed <= FAMILIES[x["type"]].model_fields.keys()] or parts[:1]


def _with_columns(
    data: TableSource, reading: Reading, parts: list[Fields], covariates: list[Covariate]
) -> Reading:
    """Settle from the whole table what any part of it might not show: symbols and zeros."""
    table, columns = data.table, dict[str, str]()
    for part in parts:
        names = part.get("features") or ()
        columns |= dict.fromkeys(names, "text" if part["type"] == "categorical" else "number")
        if part["type"] == "categorical" and names:
            part["symbols"] = data.levels(table.find(names[0]))
        elif part["type"] in NEVER_ZERO and (table.matrix([*map(table.find, names)]) == 0).any():
            part["zero_inflated"] = True
    if len(parts) == 1 and not covariates:
        return replace(reading, symbols=parts[0].get("symbols"))
    for term in sorted(covariates, key=lambda term: term.level is None):
        if is_dated(table, column := table.find(term.column)) and term.level is None:
            advice = "for a trend, add a column of numbers"
            raise data.file.error(f"the covariate {quoted(term.column)} holds dates; {advice}")
        numeric = term.level is None and holds_numbers(table, column)
        columns.setdefault(term.column, "number" if numeric else "text")
    return replace(reading, type="independent", columns=columns, symbols=None)


def _is_given(value: object) -> bool:
    return value is not None and value is not False and value not in ([], ())

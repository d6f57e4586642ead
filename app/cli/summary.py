"""What `statepath fit` tells of the model that it has learned."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

import numpy as np

from app.cli.terminal import aligned, printable
from decoders import Fit, FitReport
from decoders.common.arrays import Floats, unwrap
from decoders.errors import DOCUMENT

STATES_ACROSS = 8  # with more, the states go down the page and the transitions are left out
STATES_DOWN = 50
LINES, COLUMNS = 30, 6  # of figures for each state, across and down

Line = tuple[str, list[str]]  # a title, and a cell for each state


def summary(fitted: Fit) -> str:
    model, report = fitted.model, fitted.report
    states = list(model.states or map(str, range(model.n_states)))
    # A CRF's weights are many, and mean little one by one.
    document = model.document() if report.method != "lbfgs" else {}
    blocks = [
        _overview(fitted),
        _candidates(report, model.n_states),
        _by_state(states, _figures(document, report)),
        _transitions(states, document, report.standard_errors or {}),
        _centres(document),
        _collapse(report.collapsed_states),
    ]
    return "\n\n".join(filter(None, blocks))


def _overview(fitted: Fit) -> str:
    model, report = fitted.model, fitted.report
    features = model.emission.features or ()
    named = ", ".join(features) if len(features) <= 8 else f"{len(features):,} features"
    end = "converged" if report.converged else "NOT converged; raise --max-iterations"
    at_once = report.method == "counting" and report.converged
    method = "" if at_once else f", {report.iterations} iterations, {end}"
    scored = ", ".join(f"{steps:,}" for steps in report.scored_steps)
    scored = f" ({scored} scored)" * (min(report.scored_steps) < report.n_steps)
    criteria = "withheld" if report.bic is None else f"{report.aic:.1f}, {report.bic:.1f}"
    rows = [
        ("model", f"{model.kind}, {model.n_states} state{'s' * (model.n_states > 1)}"),
        ("emission", model.emission.type + f" of {named}" * bool(features)),
        ("method", f"{report.method} on {report.n_steps:,} steps{scored}{method}"),
        ("log-likelihood", f"{report.log_likelihood:.4f}"),
        ("AIC, BIC", f"{criteria} ({report.n_parameters:,} parameters)"),
    ]
    return aligned(rows, left=2)


def _candidates(report: FitReport, chosen: int) -> str:
    if not (candidates := report.candidates):
        return ""
    rows = [
        [
            "states",
            *(f"{one.n_states}{' (best)' * (one.n_states == chosen)}" for one in candidates),
        ],
        ["parameters", *(f"{one.n_parameters:,}" for one in candidates)],
        ["log-likelihood", *(f"{one.log_likelihood:.2f}" for one in candidates)],
        ["AIC", *("collapsed" if one.aic is None else f"{one.aic:.1f}" for one in candidates)],
        ["BIC", *("collapsed" if one.bic is None else f"{one.bic:.1f}" for one in candidates)],
    ]
    if not all(one.converged for one in candidates):
        rows.append(["converged", *("yes" if one.converged else "NO" for one in candidates)])
    return aligned(rows)


def _figures(document: dict[str, Any], report: FitReport) -> Iterator[Line]:
    if report.shares and report.mean_stays:
        yield "share of steps", [f"{share:.1%}" for share in report.shares]
        yield "mean stay", [f"{stay:,.1f}" for stay in report.mean_stays]
    emission, errors = (
        document.get("emission", {}),
        (report.standard_errors or {}).get("emission", {}),
    )
    parts = emission.get("parts", [emission])
    for part, own in zip(parts, errors.get("parts", [errors] * len(parts)), strict=True):
        yield from _parameters(part, own)


def _parameters(part: dict[str, Any], errors: dict[str, Any]) -> Iterator[Line]:
    """A line for each entry of each table that has a row for each state."""
    features, symbols = part.get("features") or (), part.get("symbols")
    for field, value in sorted(part.items(), key=lambda item: item[0] == "slopes"):
        if field in ("type", "features", "symbols", "missing_symbols", "covariates", "centres"):
            continue
        table = _table(value)
        spreads = _table(errors.get(field, np.full(table.shape, np.nan))).reshape(table.shape)
        axes: list[Sequence[str]] = [symbols or features or ()] * (table.ndim - 1)
        if field == "slopes":
            axes[-1] = [f"on {_covariate(name)}" for name in part["covariates"]]
        if "weights" in part:
            axes[0] = [f"component {k}" for k in range(table.shape[1])]
        owner = features[:1] if symbols else ()
        for index in np.ndindex(table.shape[1:]):
            sized = zip(axes, index, table.shape[1:], strict=True)
            names = [axis[i] if axis else str(i) for axis, i, size in sized if axis or size > 1]
            cells = map(_cell, table[:, *index], spreads[:, *index])
            yield " ".join([f"{field}{':' * bool(names)}", *owner, *names]), list(cells)


def _by_state(states: list[str], figures: Iterator[Line]) -> str:
    across = len(states) <= STATES_ACROSS
    lines = list(islice(figures, LINES if across else COLUMNS))
    rows = [["state", *states], *([title, *cells] for title, cells in lines)]
    table = aligned(rows if across else islice(zip(*rows, strict=True), STATES_DOWN + 1))
    more = next(figures, None) or len(states) > STATES_DOWN
    return table + "\n… and more, in the model" * bool(more) if lines else ""


def _transitions(states: list[str], document: dict[str, Any], errors: dict[str, Any]) -> str:
    if len(states) > STATES_ACROSS or not document:
        return ""

    def cells(field: str) -> Any:
        table = _table(document[field])
        return np.vectorize(_cell)(table, _table(errors.get(field, np.nan)))

    rows = [["from \\ to", *states]]
    rows += [[state, *row] for state, row in zip(states, cells("transitions"), strict=True)]
    if covariates := document.get("transition_covariates"):
        slopes, pairs = (
            cells("transition_slopes"),
            product(enumerate(covariates), enumerate(states)),
        )
        for (c, name), (i, state) in islice(pairs, LINES):
            rows.append([f"{state}, slope on {_covariate(name)}", *slopes[i, :, c]])
    return aligned(rows)


def _centres(document: dict[str, Any]) -> str:
    """Where the covariates stand when the other parameters hold as they are listed."""
    emission = document.get("emission", {})
    sets = [
        (part.get("covariates"), part.get("centres")) for part in emission.get("parts", [emission])
    ]
    sets.append((document.get("transition_covariates"), document.get("transition_centres")))
    centres = {
        f"{_covariate(name)} = {_number(centre, 4)}": None
        for names, values in sets
        for name, centre in zip(names or (), values or (), strict=False)
        if centre
    }
    return printable(f"Slopes are measured from {', '.join(centres)}.") if centres else ""


def _collapse(states: Sequence[str | int]) -> str:
    if not states:
        return ""
    named = " and ".join(f"state {state!r}" for state in states)
    return (
        f"Collapsed: {named}, onto a value that another state explains too. The likelihood then\n"
        "means little. Fit fewer states, or declare the value missing if it only fills gaps."
    )


def _table(value: Any) -> Floats:
    return np.array(unwrap(value, DOCUMENT), float)


def _covariate(name: str | dict[str, Any]) -> str:
    return name if isinstance(name, str) else " ".join(map(str, name.values()))


def _cell(value: float, error: float) -> str:
    return _number(value, 4) + ("" if np.isnan(error) else f" ± {_number(error, 3)}")


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.{digits}g}"

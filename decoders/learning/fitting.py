"""`fit`: checks the request, hands it to the learner that suits it, and reports."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from decoders.common.clocks import SAMPLE_ROWS, observed_columns
from decoders.common.cost import Cost, ignore
from decoders.common.limits import GENEROUS, Limits
from decoders.common.schema import parse
from decoders.errors import REQUEST, InvalidModel, Unsupported, quoted
from decoders.learning import counting, em
from decoders.learning.budget import Budget, Progress
from decoders.learning.corpus import Corpus
from decoders.learning.report import Fit, FitReport, Learned, Method, Occupancy, StateCount
from decoders.learning.request import FitRequest
from decoders.model.families import FAMILIES
from decoders.model.families.fitting import check_options, modelled_columns
from decoders.model.model import Model, load
from decoders.model.observations.columns import columns_of, is_by_column
from decoders.model.observations.steps import column_names

WORDS: dict[Method, str] = {
    "counting": "'hmm' and 'hsmm' with all labels",
    "em": "'hmm' and 'hsmm' with unknown labels",
    "lbfgs": "'crf' and 'semi_crf'",
}

# The options that only some methods have a use for.
METHODS_OF: dict[str, list[Method]] = {
    "pseudocount": ["counting", "em"],
    "l1": ["lbfgs"],
    "l2": ["lbfgs"],
    "start": ["em", "lbfgs"],
    "restarts": ["em"],
    "fixed": ["em"],
}
KEPT_FIELDS = "kind", "description", "censoring", "tag_scheme"  # from the request to the document
HMM_OPTIONS = "initial", "transition_covariates", "standard_errors"


def fit(
    *,
    seconds: float | None = None,
    progress: Callable[[Progress], None] | None = None,
    admit: Callable[[Cost], None] | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
    **fields: Any,
) -> Fit:
    """Learn a model from sequences. `fields` are those of `FitRequest`.

    After `seconds`, the best model so far is returned. `progress` hears of each iteration, and
    `admit` of each cost before it is incurred; either may raise to end the fit. The outcome does
    not depend on `threads`, which is by default one for each core.
    """
    seconds = math.inf if seconds is None else seconds
    budget = Budget(limits or GENEROUS, seconds, threads, admit or ignore, progress or ignore)
    return fit_request(parse(FitRequest, fields), budget)


def fit_request(request: FitRequest, budget: Budget) -> Fit:
    """As `fit`, for a request that is already validated."""
    _check_options(request)
    request = _with_columns(_with_start(request, budget))
    outcomes: list[SizedFit] = []
    for size in sorted(request.n_states) if isinstance(request.n_states, list) else [request.size]:
        if not (outcomes and budget.spent()):
            outcomes.append(_learn(request.model_copy(update={"n_states": size}), budget))
    corpus, learned, report = min(outcomes, key=_bic)

    further: dict[str, Any] = {}
    if isinstance(request.n_states, list):
        further["candidates"] = [_figures(outcome) for outcome in outcomes]
    if request.standard_errors and learned.standard_errors:
        further["standard_errors"] = learned.standard_errors()
    document = {name: getattr(request, name) for name in KEPT_FIELDS}
    document |= {"states": corpus.states.names} | learned.parts
    model = load(document, limits=budget.limits, admit=budget.admit)
    return Fit(model, report.model_copy(update=further | {"stopped_by_budget": budget.ran_out}))


class SizedFit(NamedTuple):
    """The fit for one number of states."""

    corpus: Corpus
    learned: Learned
    report: FitReport


def _learn(request: FitRequest, budget: Budget) -> SizedFit:
    corpus = Corpus.of(request, budget.limits)
    method = _method(request, corpus)
    for name, methods in METHODS_OF.items():
        if getattr(request, name) is not None and method not in methods:
            users = ", and to ".join(WORDS[method] for method in methods)
            raise Unsupported(f"Remove {name!r}: it applies to {users}.", path=(name,))
    if method == "lbfgs":
        from decoders.learning import crf  # only here, since SciPy's optimisers are slow to import

        learned = crf.learn(request, corpus, budget)
    else:
        learned = (em if method == "em" else counting).learn(request, corpus, budget)
    return SizedFit(corpus, learned, _report(learned, method, corpus))


def _method(request: FitRequest, corpus: Corpus) -> Method:
    if request.generative:
        return "counting" if corpus.labelled and not request.fixed else "em"
    if corpus.labels is None or corpus.labels.max() < 0:
        raise REQUEST.at("sequences", 0, "labels").refuse("Give a CRF a label that is not null.")
    return "lbfgs"


def _check_options(request: FitRequest) -> None:
    """Refuse an option that would have no effect, rather than ignore it."""
    for name in HMM_OPTIONS:
        if getattr(request, name) and request.kind != "hmm":
            raise Unsupported(f"Remove {name!r}: it applies to the kind 'hmm'.", path=(name,))
    if request.fixed and request.start is None:
        raise REQUEST.at("fixed").refuse("Add a 'start', whose values 'fixed' then keeps.")
    labelled = any(sequence.labels is not None for sequence in request.sequences)
    if not (labelled or request.generative):
        detail = "Add 'labels': CRF kinds learn from them. Without any, use 'hmm' or 'hsmm'."
        raise REQUEST.at("sequences", 0, "labels").refuse(detail)
    if isinstance(request.n_states, list) and (labelled or request.states or request.start):
        detail = "Give a single number: labels, 'states' and 'start' each settle the states."
        raise REQUEST.at("n_states").refuse(detail)
    check_options(request.emission)
    if not request.semi_markov and (request.duration or request.censoring != "none"):
        name = "duration" if request.duration else "censoring"
        raise REQUEST.at(name).refuse(f"Remove {name!r}, or use the kind 'hsmm' or 'semi_crf'.")


def _with_start(request: FitRequest, budget: Budget) -> FitRequest:
    """The request with its starting model loaded, whose states are then those of the fit."""
    if (start := request.start) is None:
        return request
    if not isinstance(start, dict | Model):
        raise REQUEST.at("start").refuse(f"Give a model's document, not {quoted(start)}.")
    document = start.document() if isinstance(start, Model) else start
    if request.restarts not in (None, 1):
        raise REQUEST.at("restarts").refuse("Remove 'restarts': 'start' is the only start.")
    try:
        named = _named(document, request)
        if isinstance(start, dict) or named is not document:
            start = named | ({"normalize": True} if request.generative else {})
        model = load(start, limits=budget.limits, admit=budget.admit)
    except InvalidModel as error:
        raise error.within("start") from None
    asked = request.kind, request.emission.type, request.size or model.n_states
    sized = request.states is None or len(request.states) == model.n_states
    if not sized or asked != (model.kind, model.emission.type, model.n_states):
        raise REQUEST.at("start").refuse(
            f"Ask for the starting model's kind, emission and states: {quoted(model.kind)}, "
            f"{quoted(model.emission.type)} and {model.n_states}."
        )
    if model.factors.second_order:
        raise Unsupported("Only first-order models are fitted.", path=("start", "second_order"))
    # Where the keys of its weights are the only list of its features, the sequences may add more.
    features = model.emission.features if model.emission.width else None
    update = {
        "start": model,
        "states": request.states or model.states,
        "n_states": model.n_states,
        "emission": request.emission.model_copy(update={"features": features}),
        "tag_scheme": request.tag_scheme or model.tag_scheme,
    }
    if "censoring" not in request.model_fields_set:
        update["censoring"] = document.get("censoring", "none")
    return request.model_copy(update=update)


def _named(document: dict[str, Any], request: FitRequest) -> dict[str, Any]:
    """The starting model with the request's names for its symbols or features."""
    emission = document.get("emission")
    if not isinstance(emission, dict) or emission.get("type") != request.emission.type:
        return document
    fields = {"symbols", "missing_symbols", "features"}
    names = request.emission.model_dump(include=fields, exclude_none=True)
    for field, given in names.items():
        if emission.get(field) not in (None, given, tuple(given)):
            detail = f"Remove {field!r}, or list them as the starting model does."
            raise REQUEST.at("emission", field).refuse(detail)
    return document | {"emission": emission | names} if names else document


def _with_columns(request: FitRequest) -> FitRequest:
    """The request with a data frame's observed columns as features, unless it names its own."""
    emission, columns = request.emission, column_names(request.sequences[0].observations)
    if emission.features or not columns or "features" not in FAMILIES[emission.type].model_fields:
        return request
    given = (columns_of(sequence.observations) for sequence in request.sequences[:SAMPLE_ROWS])
    frames = [one.table for one in given if one is not None and one.names == columns]
    features = modelled_columns(columns, emission.covariates, request.transition_covariates)
    if not is_by_column(request.sequences[0].observations):
        features = observed_columns(frames, features)
    emission = emission.model_copy(update={"features": features})
    return request.model_copy(update={"emission": emission})


def _report(learned: Learned, method: Method, corpus: Corpus) -> FitReport:
    log_likelihood, k = float(learned.log_likelihood), learned.n_parameters
    q, seen = corpus.states.size, learned.occupancy
    if seen is None and corpus.labels is not None and corpus.labelled:
        steps = np.bincount(corpus.labels, minlength=q)
        seen = Occupancy(steps, np.bincount(corpus.runs().state, minlength=q))
    return FitReport(
        method=method,
        converged=bool(learned.converged),
        stopped_by_budget=False,
        iterations=len(learned.objective),
        objective=learned.objective,
        log_likelihood=log_likelihood,
        n_parameters=k,
        n_steps=corpus.steps,
        scored_steps=learned.scored_steps or [corpus.steps],
        aic=None if learned.collapsed else 2 * k - 2 * log_likelihood,
        bic=None if learned.collapsed else k * math.log(corpus.steps) - 2 * log_likelihood,
        collapsed_states=[(corpus.states.names or range(q))[state] for state in learned.collapsed],
        shares=seen and (seen.steps / seen.steps.sum()).tolist(),
        mean_stays=seen and (seen.steps / np.maximum(seen.runs, 1e-12)).tolist(),
    )


def _bic(outcome: SizedFit) -> float:
    return math.inf if outcome.report.bic is None else outcome.report.bic


def _figures(outcome: SizedFit) -> StateCount:
    figures = outcome.report.model_dump(include=set(StateCount.model_fields))
    return StateCount(n_states=outcome.corpus.states.size, **figures)

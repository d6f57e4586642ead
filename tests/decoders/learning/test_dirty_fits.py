"""Random requests on dirty tables: gaps, repeats, outliers, and scales that lie decades apart."""

import json
import tracemalloc

import numpy as np
import pytest

import decoders

FAMILIES = ["gaussian", "gaussian", "poisson", "categorical", "gamma", "student_t", "bernoulli"]


def column(family, truth, random):
    values = random.normal(truth * random.choice([0, 1, 5]), random.choice([0.3, 1])) + 3
    if family in ("gaussian", "student_t", "gamma"):
        values = np.abs(values.round(random.choice([0, 2, 12]))) * 10.0 ** random.integers(-6, 7)
        values[random.random(len(truth)) < random.choice([0, 0, 0.3])] = 0.0
        values[random.integers(len(truth))] *= random.choice([1, 1, 1e3, 1e12])
    else:
        values = np.abs(values).round().clip(0, {"bernoulli": 1, "categorical": 5}.get(family))
    values[1:][random.random(len(truth) - 1) < random.choice([0, 0.2])] = np.nan
    if family == "categorical":
        return np.array([None if np.isnan(x) else f"s{x:.0f}" for x in values], object)
    return values


def random_request(seed, steps=None):
    random = np.random.default_rng(seed)

    def sometimes(**fields):
        return fields if random.random() < 0.3 else {}

    q, steps = int(random.integers(1, 5)), steps or int(random.choice([12, 60, 200]))
    truth = random.integers(q, size=steps).repeat(random.choice([1, 9]))[:steps]
    families = random.choice(FAMILIES, random.integers(1, 3)).tolist()
    columns = {f"y{n}": column(family, truth, random) for n, family in enumerate(families)}
    columns["x"] = random.normal(size=steps) * 10.0 ** random.integers(-6, 7)
    parts = [
        {"type": family, "features": [f"y{n}"]}
        | sometimes(covariates=[random.choice(["x", f"y{n}[-1]"]).item()])
        | (sometimes(tied=True) if family == "gaussian" else {})
        for n, family in enumerate(families)
    ]
    labels = np.where(random.random(steps) < random.choice([0, 0, 0.1, 1]), truth, None)
    cut = np.split(np.arange(steps), [random.integers(steps)])
    chain = sometimes(initial="stationary") or sometimes(transition_covariates=["x"])
    return {
        "kind": "hmm",
        "emission": {"type": "independent", "parts": parts} if parts[1:] else parts[0],
        "sequences": [
            {
                "observations": {"columns": {name: x[rows] for name, x in columns.items()}},
                "labels": labels[rows].tolist(),
            }
            for rows in cut
        ],
        "n_states": q,
        "max_iterations": 30,
        **sometimes(pseudocount=0),
        **(sometimes(kind="hsmm") or chain | (sometimes(standard_errors=True) if q < 3 else {})),
    }


def check(request):
    try:
        fit = decoders.fit(**request)
    except decoders.InvalidRequest as error:
        if "covariates" in error.pointer:  # too few steps for them, or a constant one
            return
        raise
    report = fit.report
    json.dumps(report.model_dump(), allow_nan=False)
    assert np.diff(report.objective).min(initial=0) >= -1e-7 * (1 + abs(report.objective[-1]))
    assert sum(report.shares) == pytest.approx(1)
    if report.method == "em":
        total = 0.0
        for one in request["sequences"]:
            known = {t: [y] for t, y in enumerate(one["labels"]) if y is not None}
            options = {"allowed_states": known, "include": ["log_likelihood"]}
            total += decoders.decode(fit.model, one["observations"], **options).log_likelihood
        assert report.log_likelihood == pytest.approx(total, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("seed", [*range(20), 100, 124, 172, 203, 205])
def test_the_objective_never_falls_and_the_report_is_the_models(seed):
    check(random_request(seed))


@pytest.mark.parametrize(("seed", "steps"), [(0, 1000), (1, 1500), (5, 12_000)])
def test_what_is_admitted_bounds_the_memory(seed, steps):
    request, costs = (
        random_request(seed, steps) | {"standard_errors": False, "max_iterations": 14},
        [],
    )
    decoders.fit(**request)  # loads the kernels
    tracemalloc.start()
    try:
        decoders.fit(**request, admit=costs.append)
        assert tracemalloc.get_traced_memory()[1] <= sum(cost.bytes for cost in costs)
    finally:
        tracemalloc.stop()

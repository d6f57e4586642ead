"""Each family with a law, against SciPy's densities and distribution functions."""

from functools import partial

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import decoders
from decoders.inference.stretches import into_lanes
from decoders.model.emissions.table import TableScorer
from decoders.simd.vector import LANES
from tests.support import laws, tables
from tests.support.laws import model_of, scores
from tests.support.tables import COUNTS, FAMILIES, WITH_ZEROS, law_of, random_part, takes_covariates

ALL = [*FAMILIES, "categorical", "multinomial"]
VARIANTS = [
    (family, zeros, covariates)
    for family in ALL
    for zeros in (False, True)[: 1 + (family in WITH_ZEROS)]
    for covariates in (None, ["u", "u[-1]"])[: 1 + takes_covariates(family)]
]
NUMERIC = [variant for variant in VARIANTS if variant[0] in FAMILIES]


def case(family, zeros, covariates, states, width, steps):
    random = np.random.default_rng([states, width])
    names = [f"x{n}" for n in range(1 if family == "categorical" else width)]
    emission = random_part(family, names, states, random, covariates, zeros)
    return emission, tables.random_columns({"emission": emission}, steps, random)


def mixture(emission, weights):
    """An HMM whose steps are independent, so that each is predicted by these weights."""
    chain = {"initial": weights, "transitions": [weights] * len(weights)}
    return model_of(emission, kind="hmm", **chain)


@pytest.mark.parametrize("size", [(1, 1, 1), (3, 2, 37), (17, 9, 20)])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_scores_are_scipys_whatever_the_neighbours(variant, size):
    emission, columns = case(*variant, *size)
    scorer = model_of(emission).emission
    table, rows = scorer.score(data := scorer.read({"columns": columns}, False))
    assert_allclose(table[rows], tables.log_scores(emission, columns), rtol=1e-10, atol=1e-11)
    alone = [np.take(*scorer.score(data[t : t + 1]), axis=0)[0] for t in range(len(data))]
    assert_array_equal(table[rows], alone)


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_that_are_looked_up_score_the_same(family, zeros):
    emission, columns = case(family, zeros, None, 3, 2, 1500)
    columns["x1"][100:120] = range(500, 520)
    model, data = model_of(emission), np.array([*columns.values()], float).T
    assert_array_equal(
        scores(model, data), np.vstack([scores(model, part) for part in np.split(data, 3)])
    )


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_small_and_large_counts_mix_in_a_step_and_in_a_tile(family):
    emission = random_part(family, ["a", "b"], 2, np.random.default_rng(0))
    sizes = [0, 3, 512, 1024, 1025, 10**6, None]
    columns = {"a": sizes * 7, "b": [size for size in sizes for _ in sizes]}
    model, data = model_of(emission), np.array([*columns.values()], float).T
    assert_allclose(scores(model, data), tables.log_scores(emission, columns), rtol=1e-10)
    assert_array_equal(scores(model, data), [scores(model, step[None])[0] for step in data])


def assert_same_in_lanes(scorer, data):
    length = -(-len(data) // LANES)
    arrange = partial(into_lanes, firsts=np.arange(LANES) * length, length=length)
    by_step = scorer.score_lanes(data, arrange).transpose(2, 0, 1).reshape(LANES * length, -1)
    assert_array_equal(by_step[: len(data)], np.take(*scorer.score(data), axis=0))


@pytest.mark.parametrize("seed", range(30))
def test_a_table_scores_the_same_in_lanes(seed):
    random = np.random.default_rng(seed)
    document = tables.random_table_model("hmm", 3, random)
    scorer, steps = decoders.load(document).emission, 2100 if seed % 3 else 75
    columns = tables.random_columns(document, steps, random)
    assert_same_in_lanes(scorer, scorer.read({"columns": columns}, False))


@pytest.mark.parametrize("law", laws.LAWS[3:])
def test_normal_laws_with_gaps_score_the_same_in_lanes(law):
    random = np.random.default_rng(0)
    emission = laws.random_emission(law, 5, 3, random) | {"features": ["a", "b", "c"]}
    columns = dict(zip("abcu", laws.with_gaps(random.normal(size=(75, 4)), random).T, strict=True))
    moved = {"covariates": ["u"], "slopes": random.normal(size=(5, 3, 1))}
    for more in [{}, moved][: 1 if "mixture" in law else 2]:
        scorer = model_of(emission | more).emission
        assert_same_in_lanes(scorer, scorer.read({"columns": columns}, False))


def exact(family, x, a, b=None, c=None):
    """The textbook's log density, with a hundred digits."""
    ln, lg = mpmath.log, mpmath.loggamma
    formulas = {
        "poisson": lambda: x * ln(a) - a - lg(x + 1),
        "negative_binomial": lambda: (
            lg(x + b) - lg(b) - lg(x + 1) + b * ln(b / (a + b)) + x * ln(a / (a + b))
        ),
        "gamma": lambda: (a - 1) * ln(x) - x / b - lg(a) - a * ln(b),
        "beta": lambda: (a - 1) * ln(x) + (b - 1) * ln(1 - x) + lg(a + b) - lg(a) - lg(b),
        "von_mises": lambda: b * mpmath.cos(x - a) - ln(2 * mpmath.pi * mpmath.besseli(0, b)),
        "student_t": lambda: (
            lg((c + 1) / 2)
            - lg(c / 2)
            - ln(c * mpmath.pi * b * b) / 2
            - (c + 1) / 2 * ln(1 + ((x - a) / b) ** 2 / c)
        ),
        "multinomial": lambda: lg(x + b + 1) - lg(x + 1) - lg(b + 1) + x * ln(a) + b * ln(1 - a),
    }
    with mpmath.workdps(100):
        x, a, b, c = (mpmath.mpf(number or 0) for number in (x, a, b, c))
        return float(formulas[family]())


@pytest.mark.parametrize("size", [30.0, 1000.0, 1100.0, 1e6, 1e13, 9e14])
def test_large_counts_and_shapes_keep_their_digits(size):
    noise = np.array([-0.99 * size**0.5, -3, -0.5, 0, 1, 4, 0.3 * size**0.5]) / size**0.5
    counts = (size * (1 + noise)).round()
    for family, parameters, values in [
        ("poisson", [size], [0, *counts]),
        ("negative_binomial", [size, size], [0, *counts]),
        ("negative_binomial", [size, 2.5], [0, *counts]),
        ("negative_binomial", [3.5, size], [0, 1, 5, 63, 64, 2000]),
        ("gamma", [size, 0.125], size / 8 * (1 + noise)),
        ("beta", [size, 3 * size], (1 + noise) / 4),
        ("beta", [2.0, size], np.array([0.1, 1, 9]) / size),
        ("beta", [size, 2.0], 1 - np.array([0.2, 1, 9]) / size),
        ("von_mises", [1.0, size], 1 + noise),
        ("student_t", [1.0, 2.0, size], [-9, 0, 1, 1.001, 30]),
    ]:
        fields = {name: [p] for name, p in zip(FAMILIES[family][0], parameters, strict=True)}
        found = scores(model_of({"type": family} | fields), np.array(values, float))[:, 0]
        expected = [exact(family, float(x), *parameters) for x in values]
        assert_allclose(found, expected, rtol=1e-8 if size > 1e6 else 1e-11, err_msg=family)
    binomial = model_of({"type": "multinomial", "probabilities": [[0.5, 0.5]]})
    expected = [exact("multinomial", x, 0.5, size) for x in counts]
    assert_allclose(scores(binomial, [[x, size] for x in counts])[:, 0], expected, rtol=1e-11)


@pytest.mark.parametrize("variant", NUMERIC, ids=str)
def test_extreme_values_give_no_nan(variant):
    emission, columns = case(*variant, 4, 1, 6)
    cell = TableScorer.parts_of(model_of(emission).emission)[0][0].rows.cell
    columns["x0"] = [cell.low, cell.high] * 3
    if "u" in columns:
        columns["u"], emission["slopes"] = [1e100, 0, -1e100] * 2, emission["slopes"] * 1e99
    assert (scores(model_of(emission), {"columns": columns}) < np.inf).all()


@pytest.mark.parametrize("variant", NUMERIC, ids=str)
def test_predictions_and_residuals_are_scipys(variant):
    family, weights = variant[0], np.array([0.2, 0.5, 0.3])
    emission, columns = case(*variant, 3, 2, 150)
    include = ["predicted", "residuals", "step_log_likelihoods"]
    result = decoders.decode(mixture(emission, weights), {"columns": columns}, include=include)
    x, law = (
        tables.values_of(emission, columns),
        law_of(family, emission, tables.shifts_of(emission, columns)),
    )
    z = emission.get("zero_probabilities", 0.0)
    if family == "von_mises":
        lengths = np.vectorize(lambda k: stats.vonmises(k).expect(np.cos))(
            emission["concentrations"]
        )
        means = np.angle(weights @ (lengths * np.exp(1j * emission["means"])))
        cut = means - np.pi
        below = law.cdf(cut + (x - cut) % (2 * np.pi)) - law.cdf(cut)
        above = 1 - below
    else:
        means, jump = weights @ ((1 - z) * law.mean()), law.pmf(x) / 2 if family in COUNTS else 0
        below = (1 - z) * (law.cdf(x) - jump) + z * np.where(x == 0, 0.5, 1)
        above = (1 - z) * (law.sf(x) + jump) + z * np.where(x == 0, 0.5, 0)
    below, above = weights @ below, weights @ above
    expected = np.where(below < above, stats.norm.ppf(below), stats.norm.isf(above))
    assert_allclose(result.predicted, np.broadcast_to(means, (150, 2)), rtol=1e-8)
    assert_allclose(result.residuals, expected.clip(-38.4674056, 38.4674056), rtol=1e-6, atol=1e-9)
    assert_allclose(
        np.exp(result.step_log_likelihoods), np.exp(tables.log_scores(emission, columns)) @ weights
    )


@pytest.mark.parametrize(
    "law", [*sorted(set(FAMILIES) - set(COUNTS)), "full", "full_mixture"], ids=str
)
def test_residuals_are_standard_normal_under_the_true_model(law):
    random = np.random.default_rng(4)
    if law in FAMILIES:
        lagged = ["a[-1]"] if law in ("gaussian", "student_t") else None
        emission = random_part(law, ["a", "b"], 2, random, lagged)
    else:
        emission = laws.random_emission(law, 2, 2, random)
    model = model_of(emission, kind="hmm", transitions=[[0.9, 0.1], [0.2, 0.8]])
    observations = decoders.sample(model, 2000, seed=1).observations
    for column in decoders.decode(model, observations, include=["residuals"]).residuals[1:].T:
        assert stats.kstest(column, "norm").pvalue > 0.001
        assert abs(np.corrcoef(column[1:], column[:-1])[0, 1]) < 0.08


@pytest.mark.parametrize(
    ("emission", "law", "values"),
    [
        ({"type": "beta", "alphas": [2], "betas": [30]}, stats.beta(2, 30), [1e-12, 0.1, 0.9]),
        ({"type": "gamma", "shapes": [2], "scales": [1]}, stats.gamma(2), [1e-12, 12, 14, 200]),
        *(
            (
                {"type": "von_mises", "means": [0], "concentrations": [kappa]},
                stats.vonmises(kappa),
                np.array([-2, -0.1, 1, 3]) / np.sqrt(1 + kappa),
            )
            for kappa in (0.01, 1, 49, 400)
        ),
    ],
)
def test_residuals_keep_their_digits_in_both_tails(emission, law, values):
    found = decoders.decode(mixture(emission, [1.0]), values, include=["residuals"]).residuals
    below, above = law.cdf(values), law.sf(values)
    expected = np.where(below < above, stats.norm.ppf(below), stats.norm.isf(above))
    assert_allclose(found[:, 0], expected, rtol=1e-9)


def test_a_multinomial_predicts_its_share_of_the_total():
    model = mixture({"type": "multinomial", "probabilities": [[0.2, 0.8], [0.6, 0.4]]}, [0.5, 0.5])
    result = decoders.decode(model, [[1, 9], None, [3, None]], include=["predicted", "residuals"])
    assert_allclose(result.predicted, [[4, 6], [np.nan] * 2, [np.nan] * 2])
    middle = np.mean(stats.binom.cdf([[0], [1]], 10, [0.2, 0.6]))
    assert_allclose(result.residuals[0], stats.norm.ppf([middle, 1 - middle]))
    assert np.isnan(result.residuals[1:]).all()


def test_a_law_without_a_mean_predicts_none_unless_it_has_no_weight():
    emission = {"type": "student_t", "means": [1, 2], "scales": [1, 1], "degrees": [1, 3]}
    model = model_of(emission, kind="hmm", initial=[0, 1], transitions=[[0.5, 0.5]] * 2)
    assert_array_equal(
        decoders.decode(model, [0, 0], include=["predicted"]).predicted, [[2], [np.nan]]
    )


@pytest.mark.parametrize(
    ("emission", "kind", "part"),
    [
        ({"type": "poisson", "rates": [1]}, "crf", "step_log_likelihoods"),
        ({"type": "poisson", "rates": [1]}, "crf", "predicted"),
        ({"type": "categorical", "probabilities": [[1]]}, "hmm", "residuals"),
        ({"type": "log_scores"}, "hmm", "predicted"),
    ],
)
def test_what_cannot_be_predicted_is_unsupported(emission, kind, part):
    with pytest.raises(decoders.Unsupported, match=part):
        decoders.decode(model_of(emission, kind=kind, transitions=[[1]]), [0], include=[part])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_features_density_on_a_grid(family):
    random = np.random.default_rng(0)
    part = random_part(family, ["a", "b"], 3, random, ["u"] if takes_covariates(family) else None)
    parts = [random_part("categorical", ["c"], 3, random), part]
    symbols, numbers = model_of({"type": "independent", "parts": parts}).emission.parts
    grid = np.array([-1, 0.25, 0.5, 1, 3] if family != "beta" else [-1, 0.25, 2])[:, None]
    law = law_of(family, {name: part[name][:, 1] for name in FAMILIES[family][0]})
    expected = law.pmf(grid) if family in COUNTS else law.pdf(grid)
    assert_allclose(numbers.scorer.density(1, grid[:, 0]), expected)
    assert_allclose(symbols.scorer.density(0, ["c", "a"]), parts[0]["probabilities"].T[[2, 0]])


@pytest.mark.parametrize(
    ("family", "value", "words"),
    [
        ("gamma", -1, "above 0"),
        ("gamma", 0, "zero_probabilities"),
        ("lognormal", 0, "zero_probabilities"),
        ("beta", 1, "below 1"),
        ("von_mises", 170, "degrees"),
        ("negative_binomial", 1.5, "whole number"),
        ("multinomial", -1, "whole number"),
        ("student_t", "3", "a number"),
    ],
)
def test_a_value_outside_the_law_is_refused_with_its_column_and_row(family, value, words):
    model = model_of(random_part(family, ["a", "b"], 2, np.random.default_rng(0)))
    with pytest.raises(decoders.InvalidObservation, match=f"column 'b'.*{words}") as refusal:
        decoders.decode(model, {"columns": {"a": [None] * 3, "b": [None, None, value]}})
    assert (refusal.value.pointer, refusal.value.step) == ("/observations/columns/b/2", 2)

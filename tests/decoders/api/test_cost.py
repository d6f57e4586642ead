"""Each estimate is an upper bound on the memory that is measured, and on the encoded answer."""

import tracemalloc
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from app.encoding import sizes
from app.encoding.results import Encoder
from app.encoding.writing import dumps
from decoders import Options, StatepathError
from decoders.api import candidates, cost
from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from tests.support.strategies import EMISSIONS, KINDS, SEMI_MARKOV, Dice
from tests.support.tables import random_columns, random_table_model

PATTERN = 50  # Observations repeat after so many steps.
WORK = 2 * 10**6  # cells, arcs and durations over all steps of a case
SEEDS = st.integers(0, 2**32)


def peak(work):
    """The most bytes that Python, NumPy and Numba hold at once for the work, refused or not."""
    tracemalloc.start()
    try:
        with suppress(StatepathError):
            work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def check(work, estimate):
    """The first run loads kernels and makes layouts, which `Model.nbytes` counts."""
    with suppress(StatepathError):
        work()
    assert peak(work) <= estimate.bytes


class Case:
    """A model of any kind and shape, and a sequence for it, from a few steps to very many."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        kind, q = self.pick(KINDS), self.pick([1, 2, 2, 3, 5, 8, 17, 40, 130])
        self.dice = Dice(seed, kind in ("hmm", "hsmm"), forbidden=self.pick([0, 0, 0.3]))
        families = [name for name in EMISSIONS if name != "linear" or not self.dice.generative]
        family, missing = self.pick(families), self.pick([0, 0, 0.1])
        emission, self.pattern = self.dice.emission(family, q, PATTERN, missing)
        self.document = {"kind": kind, "transitions": self.dice.factors(q, q), "emission": emission}
        self.by_column = self.random.random() < 0.4
        if self.by_column:
            self.document = random_table_model(kind, q, self.random)
            self.pattern = random_columns(self.document, PATTERN, self.random)
        elif kind in SEMI_MARKOV:
            self.document["duration"] = self.dice.duration("gamma", q, self.pick([1, 7, 300]))
            self.document["censoring"] = self.pick(["none", "both"])
        elif q < 9 and self.sometimes():
            self.document["second_order"] = self.dice.factors(q, q, q)
        if self.sometimes():
            names = [f"{'BI'[state % 2]}-{state // 2}" for state in range(q)]
            self.document |= {"states": names, "tag_scheme": "bio"}
        if family == "gaussian" and not self.by_column and self.sometimes():
            self.pattern[7] = [1e12] * len(self.pattern[7] or emission["means"][0])
        self.model = decoders.load(self.document)
        size = self.model.factors.size(10**6)
        most = WORK // (size.arcs + size.states * (size.longest + 40))
        self.steps = max(int(most * self.pick([1, 1, 0.1, 0.001])), 1)

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def sometimes(self):
        return self.random.random() < 0.25

    def observations(self, steps):
        if self.by_column:
            return {
                "columns": {name: self.repeated(one, steps) for name, one in self.pattern.items()}
            }
        return self.repeated(self.pattern, steps)

    def repeated(self, pattern, steps):
        """As an array where they are plain numbers, half of the time."""
        listed = (pattern * (steps // PATTERN + 1))[:steps]
        with suppress(ValueError):
            if (array := np.array(listed)).dtype.kind in "if" and self.pick([False, True]):
                return array
        return listed

    def fields(self, steps):
        fields, q = {"observations": self.observations(steps)}, self.model.n_states
        if self.sometimes():
            fields["allowed_states"] = {str(t): list(range(q)) for t in range(0, steps, 97)}
        if self.model.factors.plain_chain and steps > 1 and self.sometimes():
            fields["step_transitions"] = np.tile(self.dice.distributions(q, q), (steps - 1, 1, 1))
        if not self.model.factors.second_order and steps > 3 and self.sometimes():
            fields["transcript"] = self.random.integers(q, size=min(steps // 3, 40)).tolist()
        return fields

    def options(self):
        parts = [name for name in ANSWERS if name != "entities" or self.model.tags]
        algorithm = self.pick(["viterbi"] * 5 + sorted(ALGORITHMS.keys() - {"brute_force"}))
        return {
            "algorithm": algorithm,
            "include": self.random.permutation(parts)[: self.pick([0, 1, 1, 1, 2, 4])].tolist(),
            "n_best": self.pick([2, 30]) if algorithm == "viterbi" and self.sometimes() else None,
        }


@settings(max_examples=60)
@given(SEEDS)
def test_a_decoding(seed):
    case = Case(seed)
    model, fields, options = case.model, case.fields(case.steps), case.options()
    estimate = cost.of_sequence(model, Options(**options), fields)
    check(lambda: decoders.decode(model, **fields, **options), estimate)
    with suppress(StatepathError):
        result, form = decoders.decode(model, **fields, **options), case.pick(["json", "packed"])
        encoded = sum(map(len, dumps(Encoder(model, form).result(result))))
        assert encoded <= sizes.of_results(model, estimate, Options(**options), form) + 500


@settings(max_examples=20)
@given(SEEDS)
def test_a_few_candidates_among_many_states(seed):
    case = Case(seed)
    q, steps, width = case.pick([100, 3000, 20_000]), case.pick([2, 30, 200]), case.pick([1, 4, 12])
    document = {"kind": "crf", "initial": np.zeros(q), "emission": {"type": "log_scores"}}
    model, options = decoders.load(document), case.options()
    listed = [list(map(str, case.random.choice(q, width, replace=False))) for _ in range(steps)]
    fields = {"observations": [dict.fromkeys(states, -1.0) for states in listed]}
    if case.pick([False, True]):
        moves = [{i: dict.fromkeys(after, -1.0) for i in now} for now, after in pairwise(listed)]
        fields["step_transitions"] = moves
    if options["algorithm"] not in candidates.DECODING:
        options["algorithm"] = "viterbi"
    options["include"] = [part for part in options["include"] if part in candidates.PARTS]
    estimate = cost.of_sequence(model, Options(**options), fields)
    check(lambda: decoders.decode(model, **fields, **options), estimate)
    if q > 100:  # With fewer, full tables may be the cheaper way.
        bare = cost.of_sequence(model, Options(include=[]), fields)
        assert bare.bytes < 2**17 + 32 * q + 1000 * steps * width**2


@settings(max_examples=20)
@given(SEEDS)
def test_a_batch(seed):
    case = Case(seed)
    count, options = min(case.pick([2, 10, 60]), case.steps), case.options()
    lengths = case.random.multinomial(case.steps, case.random.dirichlet(np.ones(count)))
    items = [case.fields(n) if case.sometimes() else case.observations(n) for n in lengths]
    estimate = cost.of_batch(case.model, Options(**options), items, None)
    check(lambda: decoders.decode_batch(case.model, items, **options, threads=1), estimate)


@settings(max_examples=15)
@given(SEEDS)
def test_a_stream(seed):
    case, cursor = Case(seed), None
    with suppress(StatepathError):
        cursor = decoders.decode_stream(case.model, case.observations(case.steps)).cursor
    fields = {
        "observations": case.observations(case.steps // case.pick([1, 100])),
        "cursor": cursor,
    }
    estimate = cost.of_stream(case.model, fields | {"step_transitions": None})
    check(lambda: decoders.decode_stream(case.model, **fields), estimate)


@settings(max_examples=15)
@given(SEEDS)
def test_a_sample(seed):
    case = Case(seed)
    estimate = cost.of_sample(case.model, case.steps)
    columns = None
    if case.by_column:
        given = {"u": np.zeros(case.steps), "day": ["Mon"] * case.steps}
        columns = {name: given[name] for name in given.keys() & case.pattern.keys()} or None
    check(lambda: decoders.sample(case.model, case.steps, seed=0, columns=columns), estimate)


@pytest.mark.parametrize("kind", ["dense", "free", "sparse", "second_order", "semi_markov"])
def test_a_model_with_all_its_layouts(kind):
    q = {"dense": 300, "free": 300, "sparse": 3000, "second_order": 25, "semi_markov": 30}[kind]
    random = np.random.default_rng(0)
    document = {"kind": "crf", "initial": np.zeros(q), "emission": {"type": "log_scores"}}
    if kind == "sparse":
        arcs = {i: {str(j): -1.0 for j in random.integers(q, size=5)} for i in range(q)}
        document["transitions"] = {str(i): row for i, row in arcs.items()}
    elif kind != "free":
        document["transitions"] = random.normal(size=(q, q)).round(1).tolist()
    if kind == "second_order":
        document["second_order"] = random.normal(size=(q, q, q)).round(1).tolist()
    if kind == "semi_markov":
        duration = {"type": "poisson", "rates": [9] * q, "max": 1000}
        document |= {"kind": "semi_crf", "duration": duration, "censoring": "both"}
    calm = random.normal(size=(3, q))

    def use():
        model = decoders.load(document)
        for scores in (calm, calm * 1e4, calm * 1e30):  # scaled, in log space, and with outliers
            decoders.decode(model, scores, include=["marginals"], n_best=2)
            decoders.decode(model, scores, include=[], algorithm="posterior_viterbi")
            decoders.decode_stream(model, scores)
        return model

    check(use, decoders.Cost(bytes=use().nbytes))

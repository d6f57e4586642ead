"""Transcripts, against the enumeration of all alignments and against PyTorch's CTC loss."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from decoders import InvalidRequest, NoPath, Unsupported
from decoders.inference.alignment import passes
from decoders.inference.viterbi import pieces
from tests.support.oracle import Oracle, close, runs, triples
from tests.support.strategies import KINDS, decode, requests

PARTS = ["step_scores", "segments", "log_likelihood", "marginals", "confidence"]
LETTERS = {"kind": "crf", "states": [*"_abc"], "emission": {"type": "log_scores"}}
SECOND_ORDER = LETTERS | {"second_order": np.zeros((4, 4, 4))}
WITH_A_DIGIT = LETTERS | {"states": [*"_ab0"]}


def divisions(entries, blank, steps, longest=1):
    """Every alignment of the first `steps` steps, as (position, start, end) segments, and whether
    it is complete. A `longest` of 1 stands for a chain, in which an entry may follow itself."""
    labels = entries if blank is None else [blank, *(s for one in entries for s in (one, blank))]
    outer = 1 if blank is None else 2

    def extended(done, position, step):
        if step == steps:
            yield done, position >= len(labels) - outer
            return
        for later in range(max(position, 0), min(position + outer + 1, len(labels))):
            if later == position and longest > 1 and labels[later] != blank:
                continue
            skips = later == position + 2 and position >= 0
            if not (skips and labels[later] == labels[position]):
                for end in range(step + 1, min(step + longest, steps) + 1):
                    yield from extended((*done, (later, step, end)), later, end)

    return labels, list(extended((), -1, 0))


class Alignments(Oracle):
    def __init__(self, request):
        super().__init__(request)
        index, blank = self.formulas.names.index, request.get("blank")
        self.entries = [index(str(entry)) for entry in request["transcript"]]
        self.blank = None if blank is None else index(str(blank))
        self.found = self.aligned(self.steps)
        self.ranked = [candidate for _, candidate in self.found]

    def aligned(self, steps, running=False):
        """(segments by position, candidate), best first. A tie goes by position."""
        labels, every = divisions(self.entries, self.blank, steps, 1 + steps * self.semi_markov)
        how = {"running": running, "ended": not running}
        found = [
            (cut, self.scored([(labels[at], start, end) for at, start, end in cut], **how))
            for cut, complete in every
            if complete or running or not steps + len(self.entries)
        ]
        found = [pair for pair in found if pair[1].score > -np.inf]
        return sorted(found, key=lambda p: (-p[1].score, [(at, b - a) for at, a, b in p[0][::-1]]))

    def positions(self, cut):
        return [at for at, start, end in cut for _ in range(start, end)]

    def bounds(self, cut):
        """(start, end) for each entry."""
        kept = (run for run in runs(self.positions(cut)) if self.blank is None or run[0] % 2)
        return [(start, end) for _, start, end in kept]

    def share(self, event):
        return sum(self.path_probability(one) for cut, one in self.found if event(cut))

    def matching(self, result):
        """The best alignment that has the bounds of a result or an alternative."""
        bounds = [row[1:] for row in triples(result.segments)]
        assert result.segments.state.tolist() == self.entries
        return next(pair for pair in self.found if self.bounds(pair[0]) == bounds)


@st.composite
def aligning(draw, kinds=KINDS, **how):
    request = draw(requests(kinds, without=["second_order"], steps=st.integers(0, 6), **how))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    model = request["model"]
    names = list(model.get("states") or range(len(model["transitions"])))
    if len(names) > 1 and random.random() < 0.6:
        request["blank"] = names.pop(random.integers(len(names)))
    count = random.integers("blank" not in request, len(request["observations"]) // 2 + 2)
    return request | {"transcript": [names[j] for j in random.integers(len(names), size=count)]}


def check_probabilities(oracle, result):
    cut, found = oracle.matching(result)
    assert result.log_likelihood == close(oracle.log_likelihood)
    assert result.marginals == close(oracle.marginals)
    assert result.confidence == close(oracle.marginals[range(oracle.steps), found.path])
    assert result.path_probability == close(oracle.path_probability(found))
    for k, bounds in enumerate(oracle.bounds(cut)):
        expected = oracle.share(lambda other, k=k, b=bounds: oracle.bounds(other)[k] == b)
        assert result.segments.probability[k] == close(expected)


@pytest.mark.parametrize("algorithm", ["viterbi", "brute_force"])
@settings(max_examples=80)
@given(request_=aligning(), n_best=st.sampled_from([None, None, 4]))
def test_alignment_agrees_with_enumeration(algorithm, request_, n_best):
    oracle = Alignments(request_)
    if not oracle.found:
        with pytest.raises(NoPath) as refusal:
            decode(request_, algorithm=algorithm, n_best=n_best)
        if refusal.value.path != ("transcript",):
            lost = (t for t in range(oracle.steps) if not oracle.aligned(t + 1, running=True))
            assert refusal.value.step == next(lost, oracle.steps - 1), request_
        return
    result = decode(request_, algorithm=algorithm, n_best=n_best, include=PARTS)
    _, found = oracle.matching(result)
    assert (tuple(result.path), result.score) == (found.path, close(oracle.best.score))
    assert found.score == close(result.score)
    if oracle.exact or oracle.unique:
        assert oracle.matching(result) == oracle.found[0]
        assert result.step_scores == close(found.step_scores)
    check_probabilities(oracle, result)
    if n_best:
        scores = [one.score for one in oracle.ranked[:n_best]]
        assert [one.score for one in result.alternatives] == close(scores)
        for one in result.alternatives:
            assert tuple(one.path) == oracle.matching(one)[1].path


@given(aligning(min_steps=1))
def test_posterior_viterbi_goes_by_position(request_):
    oracle = Alignments(request_)
    if not oracle.found:
        return
    marginals = np.zeros((oracle.steps, 2 * len(oracle.entries) + 1))
    for cut, one in oracle.found:
        marginals[range(oracle.steps), oracle.positions(cut)] += oracle.path_probability(one)

    def product(cut):
        return marginals[range(oracle.steps), oracle.positions(cut)].prod()

    cut, _ = oracle.matching(decode(request_, algorithm="posterior_viterbi"))
    assert product(cut) == close(max(product(other) for other, _ in oracle.found))


@settings(max_examples=60)
@given(aligning(always=["tag_scheme"]))
def test_entities_are_those_of_the_states(request_):
    oracle = Alignments(request_)
    if oracle.found:
        rated = decode(request_, include=["entities", "confidence"])
        plain = decode(request_, include=["entities"])
        for result in (rated, plain):
            assert triples(result.entities) == oracle.entities(result.path)
        for *entity, probability in rated.entities:
            assert probability == close(oracle.entity_probability(*entity))


@pytest.mark.parametrize("n_best", [None, 1])
@given(seed=st.integers(0, 2**32))
def test_a_huge_score_costs_the_other_steps_no_digits(n_best, seed):
    random = np.random.default_rng(seed)
    scores = random.normal(0, 2, (7, 4))
    scores[random.integers(7), random.integers(4)] = random.choice([1e9, 1e18, 1e60])
    match random.integers(4):
        case 0:
            scores[:, 2] = np.finfo(np.float32).min  # a masked letter that must be said
        case 1:
            scores[random.integers(7)] = -1e30
        case 2:
            scores[random.integers(7), random.integers(4)] = -np.inf
    labels, every = divisions([1, 2, 2], 0, 7)
    paths = [[labels[at] for at, _, _ in cut] for cut, complete in every if complete]
    paths = [path for path in paths if scores[range(7), path].min() > -np.inf]
    exact = [sum(map(Fraction, scores[range(7), path])) for path in paths]
    weights = np.exp([float(score - max(exact)) for score in exact])
    marginals = np.tensordot(weights / weights.sum(), np.eye(4)[paths], 1)

    options = {"transcript": "abb", "blank": "_", "include": ["marginals"], "n_best": n_best}
    result = decoders.decode(decoders.load(LETTERS), scores, **options)
    assert exact[paths.index(result.path.tolist())] == max(exact)
    assert result.score == close(float(max(exact)))
    assert result.marginals == close(marginals)


def long_case(seed, steps, entries, sharpness):
    random = np.random.default_rng(seed)
    logits = torch.tensor(random.normal(0, sharpness, (steps, 4)))
    return logits.log_softmax(1), random.integers(1, 4, entries)


@pytest.mark.parametrize("band_bytes", [200, 2**23])
@pytest.mark.parametrize(
    ("steps", "entries", "sharpness"),
    [(40, 15, 1), (60, 16, 300), (600, 31, 0.1), (700, 400, 3), (1100, 200, 30)],
)
def test_the_likelihood_and_marginals_are_those_of_the_ctc_loss(
    monkeypatch, band_bytes, steps, entries, sharpness
):
    monkeypatch.setattr(passes, "BAND_BYTES", band_bytes * steps // 40)
    scores, transcript = long_case(steps, steps, entries, sharpness)
    scores.requires_grad_()
    lengths = (steps,), (entries,)
    loss = torch.nn.functional.ctc_loss(scores, torch.tensor(transcript), *lengths, reduction="sum")
    loss.backward()
    model, given = decoders.load(LETTERS), {"transcript": transcript, "blank": 0}
    alone = decoders.decode(model, scores, include=["log_likelihood"], **given)
    both = decoders.decode(model, scores, include=["log_likelihood", "marginals"], **given)
    assert [alone.log_likelihood, both.log_likelihood] == close([-loss.item()] * 2)
    np.testing.assert_allclose(both.marginals, (scores.exp() - scores.grad).detach(), atol=1e-9)


@pytest.mark.parametrize("band_bytes", [100, 2**23])
@pytest.mark.parametrize("blank", [None, 0])
@pytest.mark.parametrize("outlier", [0, 1e20])
def test_checkpoints_give_what_a_whole_table_gives(monkeypatch, band_bytes, blank, outlier):
    """`n_best` takes the general passes. Whole numbers leave many ties."""
    monkeypatch.setattr(passes, "BAND_BYTES", band_bytes)
    random = np.random.default_rng(band_bytes)
    weights = {"transitions": random.integers(-2, 2, (4, 4)), "final": random.integers(-2, 2, 4)}
    model, scores = decoders.load(LETTERS | weights), random.integers(-3, 3, (530, 4)) * 1.0
    scores[200] = 0
    given = {"transcript": random.integers(1, 4, 70), "blank": blank, "include": PARTS}
    whole = decoders.decode(model, scores, n_best=1, **given)
    scores[200] = outlier
    ours = decoders.decode(model, scores, **given)
    assert (triples(ours.segments), ours.score) == (triples(whole.segments), whole.score + outlier)
    assert ours.segments.probability == close(whole.segments.probability)
    assert np.log(ours.path_probability) == close(whole.score - whole.log_likelihood)
    assert ours.marginals == close(whole.marginals)


def test_a_lost_path_is_placed_at_its_step():
    scores, transcript = long_case(0, 900, 100, 1)
    scores[777] = -np.inf
    with pytest.raises(NoPath) as refusal:
        decoders.decode(decoders.load(LETTERS), scores, transcript=transcript, blank=0)
    assert refusal.value.step == 777


@pytest.mark.parametrize(
    ("steps", "entries", "options"),
    [
        (12_000, 4000, {}),
        (6000, 2000, {"include": PARTS}),
        (600, 200, {"include": PARTS, "n_best": 3}),
        (600, 200, {"include": PARTS, "algorithm": "posterior_viterbi"}),
    ],
)
def test_cost_bounds_the_memory(steps, entries, options):
    scores, transcript = long_case(0, steps, entries, 0.1)
    model, given = decoders.load(LETTERS), {"transcript": transcript, "blank": 0, **options}
    decoders.decode(model, scores[:9], **given | {"transcript": "ab"})
    tracemalloc.start()
    decoders.decode(model, scores, **given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= decoders.cost(model, steps, **given).bytes
    assert steps < 1000 or peak < 2 * steps * entries


def test_an_hour_is_within_the_default_limits():
    model = decoders.load(LETTERS | {"states": [str(n) + "." for n in range(32)]})
    for include, most in ((None, 2**29), (PARTS, 2**30)):
        cost = decoders.cost(model, 180_000, transcript="a" * 55_000, blank=0, include=include)
        assert cost.bytes < most
        assert 125_000 * 55_000 < cost.operations < 1e12


def test_only_segments_come_by_default_and_no_tables_at_all():
    model, scores = decoders.load(LETTERS), np.zeros((4, 4))
    assert decoders.decode(model, scores, transcript="ab").include == ("segments",)
    for n_best in (None, 1):
        include = ["backpointers", "trellis", "terms"]
        result = decoders.decode(model, scores, transcript="ab", include=include, n_best=n_best)
        assert result.backpointers is result.trellis is result.terms is None


@pytest.mark.parametrize(
    "transcript",
    ["abb", [*"abb"], (1, 2, 2), ["a", 2, "b"], torch.tensor([1, 2, 2]), np.array([*"abb"])],
)
def test_a_transcript_may_be_written_in_any_form(transcript):
    result = decoders.decode(
        decoders.load(LETTERS), np.zeros((4, 4)), transcript=transcript, blank=np.int64(0)
    )
    assert result.path.tolist() == [1, 2, 0, 2]


@pytest.mark.parametrize(
    ("change", "error", "pointer", "words"),
    [
        ({"transcript": "a b"}, InvalidRequest, "/transcript/1", "no state ' '"),
        ({"transcript": [1, 4]}, InvalidRequest, "/transcript/1", "no state 4"),
        ({"transcript": np.array([-1])}, InvalidRequest, "/transcript/0", "no state -1"),
        ({"transcript": [1, True]}, InvalidRequest, "/transcript/1", "not true"),
        ({"transcript": np.ones((1, 2), int)}, InvalidRequest, "/transcript/0", "a list of 2"),
        ({"transcript": {"a": 1}}, InvalidRequest, "/transcript", "an object"),
        ({"transcript": "a_"}, InvalidRequest, "/transcript/1", "'_' is the blank"),
        ({"transcript": None}, InvalidRequest, "/transcript", "remove 'blank'"),
        ({"blank": "<pad>"}, InvalidRequest, "/blank", "no state '<pad>'"),
        ({"transcript": "aabb"}, NoPath, "/transcript", "at least 6 steps"),
        ({"transcript": "", "blank": None}, NoPath, "/transcript", "empty"),
        ({"algorithm": "posterior"}, Unsupported, "/algorithm", "'viterbi'"),
        ({"algorithm": "longest_path"}, Unsupported, "/algorithm", "'viterbi'"),
        ({"include": ["filtered"]}, Unsupported, "/include", "'filtered'"),
        ({"model": SECOND_ORDER}, Unsupported, "/transcript", "second"),
        ({"model": WITH_A_DIGIT, "blank": 0}, InvalidRequest, "/blank", "is '_'"),
    ],
)  # fmt: skip
def test_a_refusal_names_the_place_and_the_cause(change, error, pointer, words):
    request = {"model": LETTERS, "observations": np.zeros((4, 4)), "transcript": "a", "blank": "_"}
    with pytest.raises(error, match=words) as refusal:
        decode(request | change)
    assert refusal.value.pointer == pointer


def test_a_stream_cannot_be_aligned():
    with pytest.raises(Unsupported, match="transcript"):
        decoders.decode_stream(decoders.load(LETTERS), [], transcript="a")


def test_each_item_of_a_batch_has_its_own_transcript_or_error():
    scores = np.zeros((2, 4))
    items = [{"observations": scores, "transcript": text} for text in ("ab", "az", "ca", "abc")]
    outcomes = decoders.decode_batch(decoders.load(LETTERS), [*items, scores, scores], blank="_")
    assert [one.path.tolist() for one in outcomes[:3:2]] == [[1, 2], [3, 1]]
    assert [one.pointer for one in (outcomes[1], *outcomes[3:])] == [
        "/sequences/1/transcript/1",
        *(f"/sequences/{n}/transcript" for n in (3, 4, 5)),
    ]


def test_brute_force_counts_moves_along_the_transcript_and_not_positions():
    scores, _ = long_case(0, 11, 0, 1)
    request = {"model": LETTERS, "observations": scores, "transcript": "abbca", "blank": "_"}
    found = decode(request, algorithm="brute_force")
    assert triples(found.segments) == triples(decode(request).segments)


def test_a_long_semi_markov_alignment_keeps_checkpoints_and_not_a_table(monkeypatch):
    duration = {"type": "poisson", "rates": [9] * 4, "max": 12}
    model = decoders.load(LETTERS | {"kind": "semi_crf", "duration": duration})
    scores, transcript = long_case(0, 6000, 400, 1)
    given = {"transcript": transcript, "blank": 0}
    whole = decoders.decode(model, scores, **given)
    monkeypatch.setattr(pieces, "KEPT_CELLS", 1000)
    monkeypatch.setattr(pieces, "WARM_UP", 100)
    tracemalloc.start()
    ours = decoders.decode(model, scores, **given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (triples(ours.segments), ours.score) == (triples(whole.segments), close(whole.score))
    assert peak < min(decoders.cost(model, 6000, **given).bytes, 2 * 6000 * 801)


def subwords(emission="log_scores"):
    """A model of 200 tokens, a transcript of some of them, and their scores over several blocks."""
    random = np.random.default_rng(0)
    document = {"kind": "crf", "initial": random.random(200), "emission": {"type": emission}}
    if emission == "probabilities":
        document["emission"]["priors"] = 0.5 + random.random(200)
    scores = random.random((600, 200), np.float32)
    return decoders.load(document), scores, [150, 7, 7, 31, 199]


@pytest.mark.parametrize("emission", ["log_scores", "probabilities"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, torch.from_numpy])
@pytest.mark.parametrize("options", [{}, {"blank": 90}, {"blank": 90, "n_best": 2}])
def test_only_the_columns_of_the_transcript_are_read(emission, form, options):
    model, scores, tokens = subwords(emission)
    options = options | {"transcript": tokens, "include": ["step_scores", "marginals"]}
    expected = decoders.decode(model, scores.tolist(), **options)
    scores[:, np.setdiff1d(range(200), [*tokens, options.get("blank", 7)])] = np.nan
    found = decoders.decode(model, form(scores), **options)
    for part in ("path", "score", "step_scores", "marginals"):
        np.testing.assert_allclose(getattr(found, part), getattr(expected, part), rtol=1e-11)


@pytest.mark.parametrize("options", [{}, {"n_best": 2}, {"allowed_states": {0: [90]}}])
@pytest.mark.parametrize(("step", "state"), [(0, 199), (599, 90), (550, 31)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_score_in_one_of_those_columns_is_refused(options, step, state, value):
    model, scores, tokens = subwords()
    scores[step, state] = value
    with pytest.raises(decoders.InvalidObservation, match=f"not {value}") as refusal:
        decoders.decode(model, scores, transcript=tokens, blank=90, **options)
    assert (refusal.value.path, refusal.value.step) == (("observations", step, state), step)


def test_scores_in_an_array_of_objects_are_aligned():
    model = decoders.load({"kind": "crf", "states": [*"ab"], "emission": {"type": "log_scores"}})
    scores = np.array([[1, None], [2, 3], [None, 4]], object)
    result = decoders.decode(model, scores, transcript="ab")
    assert (result.path.tolist(), result.score) == ([0, 1, 1], 8)

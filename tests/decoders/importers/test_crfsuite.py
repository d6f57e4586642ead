import numpy as np
import pytest

import decoders
from decoders.importers import from_crfsuite, from_file

pycrfsuite = pytest.importorskip("pycrfsuite", reason="the extra `crfsuite` is not installed")

TAGS = ["O", "B-NP", "I-NP"]
NAMES = ["w=the", "w=café", "a --> b", "ends in a space ", "time: 12", "7"]


def sentences(seed, count, names=NAMES):
    """Tokens whose names lean towards their tag. O is never followed by I-NP."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        tags = [0]
        for _ in range(random.integers(1, 9)):
            tags.append(random.integers(3 if tags[-1] else 2))
        chosen = [{2 * tag + random.integers(2), random.integers(6)} for tag in tags]
        tokens = [{names[i]: random.uniform(0.5, 2) for i in each} for each in chosen]
        yield tokens, [TAGS[tag] for tag in tags]


def train(path, names=NAMES):
    trainer = pycrfsuite.Trainer(verbose=False)
    for tokens, tags in sentences(0, 40, names):
        trainer.append(tokens, tags)
    trainer.train(str(path))
    return path


def test_scores_as_crfsuite_does(tmp_path):
    model = from_file(train(tmp_path / "model"))
    assert model.document()["transitions"][model.states.index("O")][model.states.index("I-NP")] == 0
    tagger = pycrfsuite.Tagger()
    with tagger.open(str(tmp_path / "model")):
        for tokens, _ in sentences(1, 20):
            tokens[0]["never seen"] = 1.0
            tags = tagger.tag(tokens)
            best = decoders.decode(model, tokens, include=["log_likelihood"])
            forced = decoders.decode(model, tokens, allowed_states=dict(enumerate(zip(tags))))
            expected = best.log_likelihood + np.log(tagger.probability(tags))
            assert [best.score, forced.score] == pytest.approx([expected] * 2, abs=1e-4)


def test_a_tag_scheme_can_be_added(tmp_path):
    assert from_crfsuite(train(tmp_path / "model"), tag_scheme="bio").tag_scheme == "bio"


def test_a_short_file_is_refused(tmp_path):
    path = train(tmp_path / "model")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(decoders.InvalidModel, match="cut short"):
        from_crfsuite(path)


def test_a_name_that_cannot_be_listed_is_refused(tmp_path):
    with pytest.raises(decoders.InvalidModel, match="line break"):
        from_crfsuite(train(tmp_path / "model", ["two\nlines", *NAMES[1:]]))

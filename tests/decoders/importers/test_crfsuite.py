import numpy as np
import pycrfsuite
import pytest

import decoders
from decoders.importers import from_crfsuite, from_file

TAGS = ["O", "B-NP", "I-NP"]
NAMES = ["w=the", "w=café", "a --> b", "ends in a space ", "time: 12", "7"]


def sentences(seed, count, names=NAMES, scale=1):
    """Tokens whose names lean towards their tag. O is never followed by I-NP."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        tags = [0]
        for _ in range(random.integers(1, 9)):
            tags.append(random.integers(3 if tags[-1] else 2))
        chosen = [{2 * tag + random.integers(2), random.integers(6)} for tag in tags]
        tokens = [{names[i]: scale * random.uniform(0.5, 2) for i in each} for each in chosen]
        yield tokens, [TAGS[tag] for tag in tags]


def train(path, names=NAMES, scale=1):
    trainer = pycrfsuite.Trainer(verbose=False)
    for tokens, tags in sentences(0, 40, names, scale):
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
            assert [best.score, forced.score] == pytest.approx([expected] * 2, abs=1e-10)


def test_a_tag_scheme_can_be_added(tmp_path):
    assert from_crfsuite(train(tmp_path / "model"), tag_scheme="bio").tag_scheme == "bio"


def test_a_short_file_is_refused(tmp_path):
    path = train(tmp_path / "model")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(decoders.InvalidModel, match="cut short"):
        from_crfsuite(path)


@pytest.mark.parametrize(
    ("names", "scale"),
    [(NAMES, 1e7), (["5", "40", "3", "0", "100", "07"], 1), (["two\nlines", *NAMES[1:]], 1)],
    ids=["tiny weights", "numerals", "a line break"],
)
def test_every_name_and_every_digit_is_imported(names, scale, tmp_path):
    model = from_crfsuite(path := train(tmp_path / "model", names, scale))
    with (tagger := pycrfsuite.Tagger()).open(str(path)):
        for tokens, _ in sentences(1, 10, names, scale):
            tags = tagger.tag(tokens)
            best = decoders.decode(model, tokens, include=["confidence"])
            assert [model.states[state] for state in best.path] == tags
            assert best.path_probability == pytest.approx(tagger.probability(tags), rel=1e-9)


def test_a_damaged_file_gives_a_model_or_a_message(tmp_path):
    whole, random = train(tmp_path / "model").read_bytes(), np.random.default_rng(0)
    refused = 0
    for place in [*range(8, 48), *random.integers(len(whole), size=100)]:
        (path := tmp_path / "damaged").write_bytes(whole[:place] + b"\xfe" + whole[place + 1 :])
        try:
            assert from_crfsuite(path).n_states == 3
        except decoders.InvalidModel:
            refused += 1
    assert refused > 20

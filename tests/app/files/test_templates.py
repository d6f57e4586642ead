import polars as pl
import pytest

from app.files.sources.templates import CHUNKING, MARKS, templates_of, token_features
from decoders.errors import InvalidRequest

SENTENCES = [[("The", "DT"), ("cat", "NN"), ("sat", "VBD")], [("No", "UH")]]


def sentence_features(sentences, templates=CHUNKING):
    columns = pl.DataFrame([x for each in sentences for x in each], ["word", "pos"], orient="row")
    return token_features(columns.get_column, list(map(len, sentences)), templates)


def test_the_chunking_templates_are_the_usual_nineteen():
    assert len(set(CHUNKING) - set(MARKS)) == 19


def test_templates_stop_at_the_ends_of_a_sentence():
    first, second = sentence_features(SENTENCES)
    assert first[2] == [
        "word[-2]=The",
        "word[-1]=cat",
        "word[0]=sat",
        "word[-1]|word[0]=cat|sat",
        "pos[-2]=DT",
        "pos[-1]=NN",
        "pos[0]=VBD",
        "pos[-2]|pos[-1]=DT|NN",
        "pos[-1]|pos[0]=NN|VBD",
        "pos[-2]|pos[-1]|pos[0]=DT|NN|VBD",
        "__EOS__",
    ]
    assert second == [["word[0]=No", "pos[0]=UH", "__BOS__", "__EOS__"]]


def test_forms_of_a_word():
    forms = [f"word[0].{form}" for form in ("lower", "prefix", "suffix", "shape")]
    [[names]] = sentence_features([[("Éva-42", "NN")]], forms)
    assert [name.split("=")[1] for name in names] == ["éva-42", "Éva", "-42", "Aa-0"]


def test_templates_are_read_back_from_feature_names():
    templates = ["__BOS__", "pos[-1]|word[0].lower", "word[1]"]
    [tokens, _] = sentence_features(SENTENCES, templates=templates)
    assert templates_of([name for token in tokens for name in token]) == templates
    assert templates_of(["temperature", "a=b"]) == []


def test_a_malformed_template_is_refused():
    with pytest.raises(InvalidRequest, match="'word' is not a template"):
        sentence_features(SENTENCES, templates=["word"])

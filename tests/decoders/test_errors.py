import pytest

import decoders
from decoders.errors import hint

WORDS = [f"word{number}" for number in range(2000)]


@pytest.mark.parametrize(
    ("typed", "known", "meant"),
    [
        ("aunny", ["sunny", *"bcdefghijklmnopqr"], "sunny"),
        ("WORD1500", WORDS, "word1500"),
        ("word1234 ", WORDS, "word1234"),
        ("word999s", WORDS, "word999"),
        ("vord0", WORDS, "word0"),
    ],
)
def test_a_hint_gives_the_nearest_name_among_few_or_many(typed, known, meant):
    assert hint(typed, known) == f"did you mean {meant!r}?"


@pytest.mark.parametrize("name", ["decode", "decode_batch", "decode_stream", "sample", "cost"])
def test_a_document_in_place_of_a_model_is_pointed_to_load(name):
    with pytest.raises(TypeError, match=r"decoders\.load"):
        getattr(decoders, name)({"kind": "crf"}, [])

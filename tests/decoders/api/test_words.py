import numpy as np
import pytest
import torch

import decoders
from decoders import InvalidRequest

TEXT = "Ada  Lovelace wrote"
# As a byte-level tokenizer cuts it, for which a second space is a word of no characters.
WORD_IDS = [None, 0, 1, 2, 2, 3, None, None]
OFFSETS = [(0, 0), (0, 3), (4, 4), (5, 9), (9, 13), (14, 19), (0, 0), (0, 0)]
TAGGER = {"kind": "crf", "states": ["O", "B-PER", "I-PER"], "tag_scheme": "bio"}


def entities(tags, mask):
    model = decoders.load(TAGGER | {"emission": {"type": "log_scores"}})
    include = ["entities", "confidence"]
    logits = 9 * np.eye(3)[[tags]]
    return decoders.decode_batch(model, observations=logits, mask=[mask], include=include)[
        0
    ].entities


@pytest.mark.parametrize("form", [list, np.array, torch.tensor])
def test_entities_come_back_as_the_characters_of_whole_words(form):
    mask = decoders.word_mask(WORD_IDS, form(OFFSETS))
    assert mask.tolist() == [False, True, False, True, False, True, False, False]
    found = entities([1, 1, 0, 2, 0, 0, 1, 1], mask)
    [span] = decoders.character_spans(found, WORD_IDS, form(OFFSETS))
    assert (span.label, TEXT[span.start : span.end]) == ("PER", "Ada  Lovelace")
    assert span.probability == found.probability[0]


def test_a_second_text_may_begin_with_the_number_that_ended_the_first():
    mask = decoders.word_mask([0, None, 0, 0], [(0, 2), (0, 0), (0, 1), (1, 4)])
    assert mask.tolist() == [True, False, True, False]


def test_a_text_may_have_no_words():
    assert decoders.word_mask([], []).tolist() == []
    found = entities([1], decoders.word_mask([None], [(0, 0)]))
    assert list(decoders.character_spans(found, [None], [(0, 0)])) == []


def test_pieces_of_another_text_are_refused():
    found = entities([1, 0, 0, 0, 1], [1] * 5)
    for given, words in [
        ((found, WORD_IDS, OFFSETS), "ends at word 5, but these pieces make 3"),
        ((found, WORD_IDS, OFFSETS[1:]), "each of 8 pieces"),
        ((found, [WORD_IDS], [OFFSETS]), "each piece of a text"),
        ((None, WORD_IDS, OFFSETS), "ask for them"),
    ]:
        with pytest.raises(InvalidRequest, match=words):
            decoders.character_spans(*given)

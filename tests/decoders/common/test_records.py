import pytest

import decoders

MODEL = {
    "kind": "crf",
    "states": ["O", "B-PER", "B-LOC"],
    "tag_scheme": "bio",
    "emission": {"type": "log_scores"},
}


def test_entities_and_segments_are_rows_as_well_as_columns():
    steps = [{"B-PER": 0}, {"O": 0}, {"O": 0}, {"B-LOC": 0}]
    result = decoders.decode(decoders.load(MODEL), steps, include=["entities", "segments"])
    assert list(result.entities) == [("PER", 0, 1, None), ("LOC", 3, 4, None)]
    assert (len(result.entities), len(result.segments)) == (2, 3)
    assert (result.entities[-1].label, result.entities.label) == ("LOC", ["PER", "LOC"])
    assert [row.end for row in result.segments[1:]] == [3, 4]
    with pytest.raises(IndexError):
        result.entities[2]

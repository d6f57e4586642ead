"""Between a tokenizer's pieces and the words that a tagger labels.

Both functions take one text's `word_ids`, a word's number or None for each piece, and its
`offsets`, each piece's start and end in characters. Hugging Face's tokenizers give both.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from decoders.api.result import Entities
from decoders.common.arrays import Bools, Ints, numbers, unwrap
from decoders.errors import REQUEST


def word_mask(word_ids: Any, offsets: Any) -> Bools:
    """For `decode_batch`: true at each word's first piece. A word of no characters has none."""
    mask = np.zeros(len(word_ids), bool)
    mask[_words(word_ids, offsets)[0]] = True
    return mask


def character_spans(entities: Entities, word_ids: Any, offsets: Any) -> Entities:
    """Entities that were decoded under `word_mask`, with their bounds in characters."""
    if not isinstance(entities, Entities):
        raise REQUEST.at("entities").refuse(
            "Give a result's `entities`; ask for them in `include`."
        )
    _, starts, ends = _words(word_ids, offsets)
    if (last := entities.end.max(initial=0)) > len(starts):
        detail = f"An entity ends at word {last}, but these pieces make {len(starts)} words."
        raise REQUEST.at("entities").refuse(f"{detail} Decode with this text's `word_mask`.")
    return replace(entities, start=starts[entities.start], end=ends[entities.end - 1])


def _words(word_ids: Any, offsets: Any) -> tuple[Ints, Ints, Ints]:
    """Each word's first piece, and its start and end in characters."""
    ids = numbers(unwrap(word_ids, REQUEST.at("word_ids")))
    if ids is None or ids.ndim != 1:
        raise REQUEST.at("word_ids").refuse(
            "Give a word's number or None for each piece of a text."
        )
    bounds = numbers(unwrap(offsets, REQUEST.at("offsets")))
    if bounds is None or (len(ids) and bounds.shape != (len(ids), 2)) or np.isnan(bounds).any():
        raise REQUEST.at("offsets").refuse(
            f"Give a start and an end for each of {len(ids)} pieces."
        )
    firsts = np.flatnonzero(np.diff(ids, prepend=np.nan) != 0)  # NaN, for None, differs from all
    starts, ends = bounds.reshape(-1, 2).astype(np.int64).T
    starts, ends = starts[firsts], np.maximum.reduceat(ends, firsts)
    kept = (ids[firsts] >= 0) & (starts < ends)
    return firsts[kept], starts[kept], ends[kept]

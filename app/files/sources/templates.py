"""Feature templates: the names that a CRF sees at each token, built from the columns around it.

The template `word[-1]|word[0]` gives `word[-1]|word[0]=the|cat` at "cat". A feature's name thus
holds its template, so a fitted model needs no second file to say how its input is prepared.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import polars as pl

from decoders.errors import InvalidRequest, quoted

# The 19 templates of the chunking literature, and marks on a sequence's first and last token.
WORD_TEMPLATES = (*(f"word[{i}]" for i in range(-2, 3)), "word[-1]|word[0]", "word[0]|word[1]")
POS_TEMPLATES = tuple(
    "|".join(f"pos[{i}]" for i in range(first, first + length))
    for length in (1, 2, 3)
    for first in range(-2, 4 - length)
)
# What stands in for parts of speech where a file has only words.
SPELLING_TEMPLATES = (
    *(f"word[{i}].{form}" for i in (-1, 0, 1) for form in ("lower", "shape", "suffix")),
    "word[0].prefix",
)
MARKS = ("__BOS__", "__EOS__")
BIAS = "bias"  # CRFsuite's users put this name on every token.
CHUNKING = (*WORD_TEMPLATES, *POS_TEMPLATES, *MARKS)

_FORMS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "": lambda cell: cell,
    ".lower": lambda cell: cell.str.to_lowercase(),
    ".prefix": lambda cell: cell.str.head(3),
    ".suffix": lambda cell: cell.str.tail(3),
    ".shape": lambda cell: (
        cell.str.replace_all(r"\p{Lu}+", "A")
        .str.replace_all(r"\p{Ll}+", "a")
        .str.replace_all(r"\d+", "0")
    ),
}
_TERM = rf"([^\[\]|=]+)\[(-?[0-9]{{1,3}})\]({'|'.join(map(re.escape, _FORMS))})"


def templates_of(features: Iterable[str]) -> list[str]:
    """The templates that made these feature names; none if they were made another way."""
    heads = _heads(pl.Series(features, dtype=pl.String)).unique().sort()
    found = heads.filter(heads.str.contains(rf"^{_TERM}(\|{_TERM})*=$") | heads.is_in(MARKS))
    return [*found.str.strip_suffix("="), *[BIAS] * (BIAS in heads)] if len(found) else []


def unbuilt(features: Iterable[str], templates: Sequence[str]) -> list[str]:
    """One of each kind of feature that none of the templates gives."""
    names = pl.Series(features, dtype=pl.String)
    built = _heads(names).is_in([x if x in (*MARKS, BIAS) else f"{x}=" for x in templates])
    others = names.filter(~built)
    return others.filter(others.str.extract("^([^=:]*)").is_first_distinct()).to_list()


def _heads(features: pl.Series) -> pl.Series:
    """Each name up to and with its first equals sign."""
    return features.str.split_exact("=", 1, inclusive=True).struct[0]


def token_features(
    column: Callable[[str], pl.Series], lengths: Sequence[int], templates: Sequence[str] = CHUNKING
) -> list[list[list[str]]]:
    """For each sequence, for each of its tokens, the names that are on.

    `column(name)` gives a column of all sequences joined, and `lengths` their numbers of tokens.
    A template that reaches past its sequence's ends, or to an empty cell, gives no name.
    """
    ends = np.cumsum(lengths, dtype=np.int64)
    starts = ends - lengths
    steps = np.arange(sum(lengths))
    before = pl.lit(pl.Series(steps - np.repeat(starts, lengths)))
    after = pl.lit(pl.Series(np.repeat(ends - 1, lengths) - steps))

    column = cache(column)

    def term(text: str) -> pl.Expr:
        if not (match := re.fullmatch(_TERM, text)):
            raise InvalidRequest(
                f"{quoted(text)} is not a template: write a column and an offset, as word[-1], "
                f"then perhaps one of {', '.join(filter(None, _FORMS))}; join several with |"
            )
        offset = int(match[2])
        cells = _FORMS[match[3]](pl.lit(column(match[1]))).shift(-offset)
        return pl.when(before >= -offset, after >= offset).then(cells)

    def feature(template: str) -> pl.Expr:
        if template == BIAS:
            return pl.when(before >= 0).then(pl.lit(BIAS))
        if template in MARKS:
            return pl.when((before, after)[MARKS.index(template)] == 0).then(pl.lit(template))
        return f"{template}=" + pl.concat_str(map(term, template.split("|")), separator="|")

    names = pl.select(pl.concat_list(map(feature, templates)).list.drop_nulls())
    tokens = names.to_series().to_list()
    return [tokens[start:end] for start, end in zip(starts, ends, strict=True)]

"""States as people type them: in a list, or as a transcript, which may also be text."""

import re

from app.files.options import is_index
from decoders import InvalidRequest, Model

WORD_BREAKS = (" ", "|")  # The second is wav2vec2's.


def transcripts(text: str, model: Model, count: int) -> list[list[str | int]]:
    """The entries for each of `count` sequences. Several have a line each."""
    lines = [text] if count == 1 else text.removesuffix("\n").split("\n")
    while len(lines) > count and not lines[-1].strip():
        lines.pop()
    if len(lines) != count:
        raise InvalidRequest(
            f"--transcript: give a line for each of the {count:,} sequences, not {len(lines):,}"
        )
    spaced = (re.sub(r"[\t\r\n]", "  ", line) for line in lines)
    return [_entries(split_names(line, " ", model), model) for line in spaced]


def split_names(text: str, separator: str, model: Model) -> list[str]:
    """The names in a list. A state's name may hold the separator, and the longest name wins."""
    compounds = {name for name in model.states or () if separator in name.strip()}
    sizes = sorted({name.count(separator) + 1 for name in compounds}, reverse=True)
    parts = text.split(separator)
    names = []
    start = 0
    while start < len(parts):
        joined = (separator.join(parts[start : start + size]).strip() for size in sizes)
        name = next((name for name in joined if name in compounds), parts[start].strip())
        names.append(name)
        start += name.count(separator) + 1
    return list(filter(None, names))


def state_of(word: str, model: Model) -> str | int:
    """Where the model has no names, states are indices."""
    return int(word) if is_index(word) and not model.states else word


def _entries(words: list[str], model: Model) -> list[str | int]:
    if not model.states:
        return [state_of(word, model) for word in words]
    known = model.state_axis.positions
    space = next((name for name in WORD_BREAKS if name in known), "")
    spells = 2 * sum(len(name) == 1 for name in known) > len(known)  # Its states are letters.
    # Words of one letter each are still words, where the model has a state for the space.
    listed = all(word in known for word in words) and (
        not space or space in words or any(len(word) > 1 for word in words)
    )
    if listed or not spells:
        return list(words)
    return [
        x.swapcase() if x not in known and x.swapcase() in known else x for x in space.join(words)
    ]

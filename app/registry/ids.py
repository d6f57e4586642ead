"""What a model may be called."""

import re
from collections.abc import Iterator
from itertools import count

from decoders.errors import InvalidRequest, quoted

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def check_id(text: str) -> None:
    if not is_id(text):
        raise InvalidRequest(
            f"{quoted(text)} cannot be a model's id. Use up to 128 letters (a to z), digits, dots, "
            "hyphens and underscores, starting with a letter or a digit."
        )


def derived_ids(digest: str) -> Iterator[str]:
    """The id that derives from a model's content, then stand-ins should another model hold it."""
    yield digest[:32]
    yield from (f"{digest[:32]}-{number}" for number in count(2))

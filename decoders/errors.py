"""The one exception tree. Each class has the stable `code` that clients see."""

from bisect import bisect
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import ClassVar, NamedTuple, Self, TypeAlias

Keys: TypeAlias = tuple[str | int, ...]

COMPARED = 32  # the most names among which a hint looks for the nearest


class StatepathError(Exception):
    """Something that the caller can put right; `detail` says what to change.

    Where they apply, `path` holds the keys and indices that lead to the place in the input, and
    `step` is the step of the sequence.
    """

    code: ClassVar[str]

    def __init__(self, detail: str, *, path: Keys | None = None, step: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.path = path
        self.step = step

    @property
    def pointer(self) -> str | None:
        """The place as a JSON pointer (RFC 6901). Overlong keys are cut short."""
        if self.path is None:
            return None
        keys = (str(key)[:80].replace("~", "~0").replace("/", "~1") for key in self.path)
        return "".join(f"/{key}" for key in keys)

    def __str__(self) -> str:
        return f"{self.pointer}: {self.detail}" if self.pointer else self.detail

    def within(self, *keys: str | int) -> Self:
        """Make the path start in an enclosing document, in which `keys` lead to this one."""
        self.path = keys + (self.path or ())
        return self


class InvalidRequest(StatepathError):
    """An option is unknown, or has a value that it cannot take."""

    code = "invalid_request"


class InvalidModel(StatepathError):
    """Something is wrong inside a model document."""

    code = "invalid_model"


class InvalidObservation(StatepathError):
    """The model's emission cannot read an observation."""

    code = "invalid_observation"


class NoPath(StatepathError):
    """Every path is impossible. `step` is the first that none reaches, or the last if none ends."""

    code = "no_path"


class DeadEnd(StatepathError):
    """A longest-path heuristic reached a state with no way on."""

    code = "dead_end"


class Unsupported(StatepathError):
    """The algorithm or option does not apply to this model."""

    code = "unsupported"


class TooLarge(StatepathError):
    """The input is past a stated limit."""

    code = "too_large"
    limit: str | None = None  # the field of `Limits` that was passed, if it is one of those


def quoted(value: object) -> str:
    """A short form of the caller's value for a message, which never echoes bulk input."""
    match value:
        case str():
            text = ascii(value[:40]) if not value[:40].isprintable() else repr(value[:40])
            return text + "…" * (len(value) > 40)
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int() if value.bit_length() > 64:
            return "a huge integer"
        case int() | float():
            return str(value)
        case list() | tuple():
            return f"a list of {len(value)}"
        case dict():
            return "an object"
        case _:
            return f"a value of type {type(value).__name__}"


class Place(NamedTuple):
    """A place in the caller's input, and the error that a fault there raises."""

    error: type[StatepathError]
    path: Keys = ()

    def at(self, *parts: str | int) -> "Place":
        return Place(self.error, self.path + parts)

    def refuse(self, detail: str) -> StatepathError:
        """The error to raise. Under `OBSERVATIONS`, the first index is the step."""
        in_step = self.error is InvalidObservation and len(self.path) > 1
        step = self.path[1] if in_step and isinstance(self.path[1], int) else None
        return self.error(detail, path=self.path, step=step)


DOCUMENT = Place(InvalidModel)
REQUEST = Place(InvalidRequest)
OBSERVATIONS = Place(InvalidObservation, ("observations",))


def hint(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or the first few."""
    names = tuple(islice(known, 2000))
    folded, ordered = _alphabetical(names)
    # Comparing is slow, and each item of a batch may ask: only its alphabetical neighbours compete.
    typed = str(name)[:80].casefold()
    count = COMPARED if len(names) <= 4 * COMPARED else COMPARED // 8
    first = max(min(bisect(ordered, typed) - count // 2, len(ordered) - count), 0)
    if nearest := get_close_matches(typed, ordered[first : first + count], n=1):
        return f"did you mean {quoted(folded[nearest[0]])}?"
    return "use one of " + ", ".join(map(quoted, names[:12])) + (", …" if names[12:] else ".")


@lru_cache(maxsize=4)
def _alphabetical(names: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """Each name by its spelling without case, and those spellings in order."""
    folded = {name.casefold(): name for name in names}
    return folded, sorted(folded)


def no_field(name: object, known: Iterable[str]) -> str:
    return f"There is no field {quoted(name)}; {hint(name, known)}"

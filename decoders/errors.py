"""The one exception tree. Each class has the stable `code` that clients see."""

from typing import ClassVar, Self


class StatepathError(Exception):
    """Something that the caller can put right; `detail` says what to change.

    `pointer` is a JSON pointer to the place, and `step` the step of the sequence, where they apply.
    """

    code: ClassVar[str]

    def __init__(self, detail: str, *, pointer: str | None = None, step: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.pointer = pointer
        self.step = step

    def __str__(self) -> str:
        return f"{self.pointer}: {self.detail}" if self.pointer else self.detail

    def within(self, prefix: str) -> Self:
        """Make the pointer relative to an enclosing document, where `prefix` leads to this one."""
        self.pointer = prefix + (self.pointer or "")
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


def pointer_to(*parts: str | int) -> str:
    """The JSON pointer (RFC 6901) with these keys and indices; overlong keys are cut short."""
    return "".join("/" + str(part)[:80].replace("~", "~0").replace("/", "~1") for part in parts)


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

"""Values that are derived from an immutable object once, and live as long as it does."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

Owner = TypeVar("Owner")
Value = TypeVar("Value")


def derived(make: Callable[[Owner], Value]) -> Callable[[Owner], Value]:
    """Like `cached_property`, for a function that the owner's class need not know of."""
    key = f"{make.__module__}.{make.__qualname__}"

    @wraps(make)
    def get(owner: Owner) -> Value:
        try:
            value: Value = owner.__dict__[key]
        except KeyError:
            value = owner.__dict__[key] = make(owner)
        return value

    return get

"""How large a model may be. Each limit is checked before the memory is taken."""

from dataclasses import dataclass

from decoders.errors import TooLarge


@dataclass(frozen=True)
class Limits:
    """The defaults suit a service that takes models from others."""

    dense_states: int = 4096
    sparse_states: int = 100_000
    duration: int = 10_000
    model_bytes: int = 2**31

    def check(self, name: str, size: int, what: str) -> None:
        if size > (limit := getattr(self, name)):
            error = TooLarge(f"{what} {size:,}; the limit is {limit:,}.")
            error.limit = name
            raise error


# The library's default only turns away what no machine could hold.
GENEROUS = Limits(dense_states=2**15, sparse_states=2**26, duration=2**26, model_bytes=2**37)

"""Conditional writes, with the meaning of HTTP's If-Match and If-None-Match."""

from collections.abc import Collection
from typing import NamedTuple

from decoders.common.service_errors import PreconditionFailed
from decoders.errors import quoted

# Stands for every digest.
ANY = "*"

# None sets no condition.
Digests = Collection[str] | None


class Precondition(NamedTuple):
    if_match: Digests = None
    if_none_match: Digests = None

    def holds(self, digest: str | None) -> bool:
        """`digest` is that of the registered model, or None if there is none."""
        names = {digest, ANY} if digest else set()
        if self.if_match is not None and names.isdisjoint(self.if_match):
            return False
        return names.isdisjoint(self.if_none_match or ())

    def require(self, model_id: str, digest: str | None) -> None:
        if not self.holds(digest):
            held = f"the model with digest {digest}" if digest else "no model"
            raise PreconditionFailed(
                f"The condition does not hold: {quoted(model_id)} has {held}. Nothing was changed. "
                "Read it again before you write."
            )


ALWAYS = Precondition()

"""The registry's branch of the exception tree."""

from decoders.errors import StatepathError, quoted


class ModelNotFound(StatepathError):
    """No model is registered under an id."""

    code = "model_not_found"

    @classmethod
    def under(cls, model_id: str) -> "ModelNotFound":
        return cls(f"No model is registered as {quoted(model_id)}. Check the id, or register it.")


class PreconditionFailed(StatepathError):
    """A conditional write found another model than it expected, and changed nothing."""

    code = "precondition_failed"


class StoreUnavailable(StatepathError):
    """The database cannot serve this call now. A write that failed so may safely be repeated."""

    code = "store_unavailable"


class StoreRefused(StoreUnavailable):
    """The configured database cannot be used, and waiting will not help."""

"""The errors that only a service gives. It raises them, and its client raises them again."""

from decoders.errors import StatepathError, quoted


class ServiceError(StatepathError):
    """The service cannot be reached, or what answers is not statepath."""

    code = "service_error"


class MalformedJson(StatepathError):
    """The body is not JSON."""

    code = "malformed_json"


class MalformedHttp(StatepathError):
    """What arrived is not an HTTP request."""

    code = "malformed_http"


class Unauthorized(StatepathError):
    """The route needs a key, and no valid one was sent."""

    code = "unauthorized"


class Forbidden(StatepathError):
    """The key may not do this, or the request comes from a foreign web page."""

    code = "forbidden"


class NotFound(StatepathError):
    """There is no such route or file."""

    code = "not_found"


class MethodNotAllowed(StatepathError):
    """The route takes other methods."""

    code = "method_not_allowed"


class RequestTimeout(StatepathError):
    """An upload stalled."""

    code = "request_timeout"


class UnsupportedEncoding(StatepathError):
    """The body is compressed in a form that the service does not read."""

    code = "unsupported_encoding"


class Overloaded(StatepathError):
    """The queue or the memory budget is full for now."""

    code = "overloaded"


class InternalError(StatepathError):
    """A fault of ours."""

    code = "internal_error"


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

"""What the service itself refuses, beside the errors of the core and the registry."""

from decoders.errors import StatepathError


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


class Overloaded(StatepathError):
    """The queue or the memory budget is full for now."""

    code = "overloaded"


class InternalError(StatepathError):
    """A fault of ours."""

    code = "internal_error"

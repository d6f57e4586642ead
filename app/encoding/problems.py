"""Errors as problem documents (RFC 9457). Only this file knows their HTTP statuses."""

from typing import Any

from decoders.errors import StatepathError, TooLarge

MEDIA_TYPE = "application/problem+json"

# Each code's status and title.
PROBLEMS: dict[str, tuple[int, str]] = {
    "malformed_http": (400, "Malformed HTTP"),
    "malformed_json": (400, "Malformed JSON"),
    "unauthorized": (401, "Unauthorized"),
    "forbidden": (403, "Forbidden"),
    "not_found": (404, "Not found"),
    "model_not_found": (404, "Model not found"),
    "method_not_allowed": (405, "Method not allowed"),
    "request_timeout": (408, "Request timeout"),
    "precondition_failed": (412, "Precondition failed"),
    "too_large": (413, "Too large"),
    "unsupported_encoding": (415, "Unsupported encoding"),
    "invalid_request": (422, "Invalid request"),
    "invalid_model": (422, "Invalid model"),
    "invalid_observation": (422, "Invalid observation"),
    "bad_file": (422, "Bad file"),
    "no_path": (422, "No possible path"),
    "dead_end": (422, "Dead end"),
    "unsupported": (422, "Unsupported"),
    "internal_error": (500, "Internal error"),
    "overloaded": (503, "Overloaded"),
    "store_unavailable": (503, "Store unavailable"),
}


def problem(error: StatepathError) -> dict[str, Any]:
    status, title = PROBLEMS[error.code]
    detail = error.detail
    if isinstance(error, TooLarge) and error.limit:
        detail = f"{detail.removesuffix('.')} (STATEPATH_MAX_{error.limit.upper()})."
    fields = {
        "type": f"urn:statepath:problem:{error.code}",
        "status": status,
        "title": title,
        "code": error.code,
        "detail": detail,
        "pointer": error.pointer,
        "step": error.step,
    }
    return {name: value for name, value in fields.items() if value is not None}

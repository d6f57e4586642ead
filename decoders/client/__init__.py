"""A client for the service. `import decoders` does not load it."""

from decoders.client.client import Client, ModelOrId
from decoders.common.service_errors import (
    Forbidden,
    ModelNotFound,
    Overloaded,
    PreconditionFailed,
    ServiceError,
    StoreUnavailable,
    Unauthorized,
)

__all__ = [
    "Client",
    "Forbidden",
    "ModelNotFound",
    "ModelOrId",
    "Overloaded",
    "PreconditionFailed",
    "ServiceError",
    "StoreUnavailable",
    "Unauthorized",
]

"""Who gets in. Everything here is decided from the request's head, before its body is read."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from app.server.runtime.settings import Settings, registry_key
from decoders.common.service_errors import Forbidden, Unauthorized
from decoders.errors import quoted

OPEN_PATHS = {"/", "/docs", "/openapi.json", "/health/live", "/health/ready"}
OPEN_FOLDERS = ("/docs/", "/playground/", "/manual/")
# The routes that use the registry, or may do so through `model_id`, begin with these.
REGISTRY_USERS = ("/models", "/decode", "/sample")
# All that a read-only key may POST to.
READING_POSTS = re.compile(
    r"/decode(/batch|/stream)?|/sample|/models/[^/]+/decode|/files/(columns|read|decode)"
)

READ_ONLY = "This key may only decode and read. Use one from STATEPATH_API_KEYS."


class Access:
    """With API keys, every route needs one. Without, routes are open to all but foreign web pages;
    only the registry may then have a key of its own.
    """

    def __init__(self, settings: Settings) -> None:
        self._has_keys = settings.has_keys
        self._key_file = None if settings.has_keys else settings.registry_key_file
        keys = [registry_key(self._key_file)] if self._key_file else settings.api_keys
        self._full_keys = [_digest(key.encode()) for key in keys]
        self._read_only_keys = [_digest(key.encode()) for key in settings.read_only_api_keys]
        self._hosts = {_host_name(host.encode()) for host in settings.allowed_hosts}
        self._origins = {origin.encode() for origin in settings.allowed_origins}

    def check(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        """Raise unless the request may go on."""
        if is_open(path):
            return
        if self._has_keys:
            self._check_key(headers.get(b"authorization", b""), only_reads(method, path))
        elif self._key_file and path.startswith("/models"):
            self.check_registry(headers)
        else:
            self._check_site(headers.get(b"host", b"localhost"), headers.get(b"origin"))

    def check_registry(self, headers: Mapping[bytes, bytes]) -> None:
        """For a request that has passed `check`, and whose body then names a registered model."""
        if self._key_file:
            self._check_key(headers.get(b"authorization", b""), reads=False)

    def takes_key(self, path: str) -> bool:
        """Whether the route needs a key, at least for a registered model."""
        if self._key_file:
            return path.startswith(REGISTRY_USERS)
        return self._has_keys and not is_open(path)

    def _check_key(self, authorization: bytes, reads: bool) -> None:
        scheme, _, key = authorization.partition(b" ")
        digest = _digest(key.strip())
        full, read_only = _among(digest, self._full_keys), _among(digest, self._read_only_keys)
        if scheme.lower() != b"bearer" or not (full or read_only):
            raise Unauthorized(self.how_to_get_in())
        if not (full or reads):
            raise Forbidden(READ_ONLY)

    def how_to_get_in(self) -> str:
        if not self._key_file:
            return "Send a valid API key in the header `Authorization: Bearer KEY`."
        return (
            "Registered models need a key, in the header `Authorization: Bearer KEY`. "
            f"`docker compose exec statepath cat {self._key_file}` shows it."
        )

    def _check_site(self, host: bytes, origin: bytes | None) -> None:
        """Keep web pages out: by `Origin`, or by `Host` where they rebind their name to us."""
        name = _host_name(host)
        if not (_cannot_be_rebound(name) or name in self._hosts or "*" in self._hosts):
            raise Forbidden(
                f"The host {quoted(name)} is not known to this service. "
                "Add it to STATEPATH_ALLOWED_HOSTS, or set STATEPATH_API_KEYS."
            )
        if origin is None or origin.partition(b"://")[2].lower() == host.lower():
            return
        if self._origins.isdisjoint((origin, b"*")):
            raise Forbidden(
                "Pages of other sites may not use a service that has no API keys. "
                "Add the page's origin to STATEPATH_ALLOWED_ORIGINS."
            )


def is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(OPEN_FOLDERS)


def only_reads(method: str, path: str) -> bool:
    return method in ("GET", "HEAD") or (method == "POST" and bool(READING_POSTS.fullmatch(path)))


def _digest(key: bytes) -> bytes:
    """Digests all have one length, so comparing them does not give away a key's."""
    return hashlib.sha256(key).digest()


def _among(digest: bytes, known: Iterable[bytes]) -> bool:
    """In constant time: every key is compared, whether or not an earlier one matched."""
    return sum(hmac.compare_digest(digest, other) for other in known) > 0


@lru_cache(maxsize=32)
def _host_name(host: bytes) -> str:
    try:
        return urlsplit("//" + host.decode("latin-1")).hostname or ""
    except ValueError:
        return ""


@lru_cache(maxsize=32)
def _cannot_be_rebound(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return True

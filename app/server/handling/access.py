"""Who gets in. Everything here is decided from the request's head, before its body is read."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from app.server.runtime.settings import Settings
from decoders.client.errors import Forbidden, Unauthorized
from decoders.errors import quoted

OPEN_PATHS = {"/", "/docs", "/openapi.json", "/health/live", "/health/ready"}
OPEN_FOLDERS = ("/docs/", "/playground/")
# All that a read-only key may POST to.
READING_POSTS = {"/decode", "/decode/batch", "/decode/stream", "/sample"}


class Access:
    def __init__(self, settings: Settings) -> None:
        self._has_keys = settings.has_keys
        self._full_keys = [_digest(key.encode()) for key in settings.api_keys]
        self._read_only_keys = [_digest(key.encode()) for key in settings.read_only_api_keys]
        self._hosts = {_host_name(host.encode()) for host in settings.allowed_hosts}

    def check(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        """Raise unless the request may go on."""
        if path in OPEN_PATHS or path.startswith(OPEN_FOLDERS):
            return
        if self._has_keys:
            reads = method in ("GET", "HEAD") or path in READING_POSTS
            self._check_key(headers.get(b"authorization", b""), reads)
        else:
            self._check_site(headers.get(b"host", b"localhost"), headers.get(b"origin"))

    def _check_key(self, authorization: bytes, reads: bool) -> None:
        scheme, _, key = authorization.partition(b" ")
        digest = _digest(key.strip())
        full, read_only = _among(digest, self._full_keys), _among(digest, self._read_only_keys)
        if scheme.lower() != b"bearer" or not (full or read_only):
            raise Unauthorized("Send a valid API key in the header `Authorization: Bearer KEY`.")
        if not (full or reads):
            raise Forbidden("This key may only decode and read. Use one from STATEPATH_API_KEYS.")

    def _check_site(self, host: bytes, origin: bytes | None) -> None:
        """Keep web pages out: by `Origin`, or by `Host` where they rebind their name to us."""
        name = _host_name(host)
        if not (_cannot_be_rebound(name) or name in self._hosts or "*" in self._hosts):
            raise Forbidden(
                f"The host {quoted(name)} is not known to this service. "
                "Add it to STATEPATH_ALLOWED_HOSTS, or set STATEPATH_API_KEYS."
            )
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Forbidden("Pages of other sites may not use a service that has no API keys.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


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

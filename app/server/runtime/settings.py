"""Every setting of the service. Each is an environment variable under `STATEPATH_`."""

import ipaddress
import re
import secrets
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
)
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MB = 2**20


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _origins(written: tuple[str, ...]) -> tuple[str, ...]:
    """As browsers send them: in lower case, and with no slash at the end."""
    origins = tuple(origin.lower().removesuffix("/") for origin in written)
    if not all(re.fullmatch(r"\*|[a-z][\w+.-]*://[^/*]+", origin) for origin in origins):
        raise ValueError("give origins such as https://example.org:8443, with no path, or *")
    return origins


def _own_port(value: object) -> object:
    """Kubernetes sets STATEPATH_PORT=tcp://… in every pod beside a Service named statepath."""
    if isinstance(value, str) and value.startswith("tcp://"):
        raise PydanticUseDefault
    return value


def _default_database() -> SecretStr:
    return SecretStr(f"sqlite:///{platformdirs.user_data_path('statepath') / 'models.db'}")


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
Level = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]
Size = Annotated[ByteSize, Field(gt=0)]


class Settings(BaseSettings):
    """`docs/settings.md` explains each."""

    model_config = SettingsConfigDict(
        env_prefix="STATEPATH_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(_own_port)] = 8000
    workers: PositiveInt = 1
    threads: PositiveInt | None = None
    database_url: SecretStr = Field(default_factory=_default_database)
    log_level: Level = "info"

    api_keys: Words = Field((), repr=False)
    read_only_api_keys: Words = Field((), repr=False)
    allow_anonymous: bool = False
    registry_key_file: Path | None = None
    allowed_hosts: Words = ()
    allowed_origins: Annotated[Words, AfterValidator(_origins)] = ()

    max_body_bytes: Size = ByteSize(128 * MB)
    max_nesting: int = Field(32, ge=8, le=100)
    max_steps: PositiveInt = 10_000_000
    max_dense_states: PositiveInt = 4_096
    max_sparse_states: PositiveInt = 100_000
    max_duration: PositiveInt = 10_000
    max_n_best: PositiveInt = 100
    max_operations: PositiveFloat = 1e12

    memory_bytes: Size = ByteSize(2048 * MB)
    max_model_bytes: Size = Field(default_factory=lambda settings: settings["memory_bytes"])
    cache_bytes: Size = ByteSize(2048 * MB)
    max_queue: NonNegativeInt = 32
    stall_seconds: PositiveFloat = 30
    fit_seconds: PositiveFloat = 30

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_only_api_keys)

    @property
    def on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def registry_key(file: Path) -> str:
    """The key in the file. At the first start there is none, and one is made."""
    if not (file.exists() and file.read_text().strip()):
        file.touch(0o600)
        file.write_text(secrets.token_hex(16) + "\n")
    return file.read_text().strip()


def past_limit(what: str, limit: float, setting: str) -> str:
    """The sentence of a `too_large` refusal, which names the limit and its setting."""
    return f"{what}; the limit is {limit:,.0f} (STATEPATH_{setting.upper()})."

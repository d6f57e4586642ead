"""The options that name a running service."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

if TYPE_CHECKING:
    from decoders.client import Client, ModelOrId

LOCAL = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class Remote:
    url: Annotated[str | None, f"The service's address, as {LOCAL}.", "STATEPATH_URL"] = None
    key: Annotated[str | None, "Its API key.", "STATEPATH_API_KEY"] = None

    def client(self) -> "Client":
        from decoders.client import Client

        return Client(self.url or LOCAL, key=self.key)

    def decode_batch(self, model: "ModelOrId", sequences: Any, **options: Any) -> Any:
        with self.client() as client:
            return client.decode_batch(model, sequences, **options)

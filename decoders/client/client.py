"""A small client for the service. It takes and returns what the library does."""

from collections.abc import Iterator, Mapping, Sequence
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import Any, Self
from urllib.parse import quote

import httpx
import numpy as np
import orjson
from pydantic_core import to_json

from decoders import (
    Alternative,
    Entities,
    InvalidRequest,
    Model,
    Result,
    Spans,
    StatepathError,
    load,
)
from decoders.api.answers import ANSWERS
from decoders.common.arrays import is_packed, pack, unpack, unwrap_column
from decoders.common.service_errors import ServiceError
from decoders.errors import REQUEST
from decoders.model.observations.columns import columns_of, is_by_column

ModelOrId = Model | Mapping[str, Any] | str
LONGEST_WAIT = 60.0


class Client:
    """A model may be a registered id, a `Model` or a document. Errors are the core's own.

    A request that is answered with `Retry-After` is repeated after that long, `retries` times.
    """

    def __init__(
        self, url: str, *, key: str | None = None, timeout: float = 600, retries: int = 5
    ) -> None:
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise InvalidRequest("An API key is printable ASCII, with no space at its ends.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = httpx.Timeout(timeout, connect=min(timeout, 10))
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=limits)
        except httpx.InvalidURL as error:
            raise InvalidRequest(f"The service's URL is not valid: {error}") from None
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def decode(self, model: ModelOrId, observations: Any, **options: Any) -> Result:
        """As `decoders.decode`."""
        answer = self._decode("/decode", model, observations=observations, **options)
        return _result(answer, answer)

    def decode_batch(
        self, model: ModelOrId, sequences: Sequence[Any] | None = None, **options: Any
    ) -> list[Result | StatepathError]:
        """As `decoders.decode_batch`: a sequence that fails holds its error in its place."""
        items = None if sequences is None else list(map(_item, sequences))
        answer = self._decode("/decode/batch", model, sequences=items, **options)
        return [
            _error(item["error"]) if "error" in item else _result(item, answer)
            for item in answer["results"]
        ]

    def add_model(self, model: Model | Mapping[str, Any], *, id: str | None = None) -> str:
        """Register a model, replacing any under the same id, and return the id."""
        method, path = ("POST", "/models") if id is None else ("PUT", _model_path(id))
        return str(self.request(method, path, _plain(model))["id"])

    def model(self, id: str) -> Model:
        return load(self.request("GET", _model_path(id)))

    def models(self) -> Iterator[dict[str, Any]]:
        """A summary of each registered model, in the order of the ids."""
        page = self.request("GET", "/models")
        yield from page["models"]
        while page["next"]:
            page = self.request("GET", f"/models?after={quote(page['next'], safe='')}")
            yield from page["models"]

    def remove_model(self, id: str) -> None:
        self.request("DELETE", _model_path(id))

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """The parsed answer of any route. Arrays and data frames may stand anywhere in `body`."""
        # orjson would write NaN as null, which the service could take for "forbidden".
        content = (
            b"" if body is None else to_json(body, inf_nan_mode="constants", fallback=_sendable)
        )
        headers = {"Content-Type": "application/json"}
        for retries_left in range(self._retries, -1, -1):
            try:
                response = self._http.request(method, path, content=content, headers=headers)
            except httpx.RequestError as error:
                raise ServiceError(f"No answer from {self._address}: {error}") from error
            if not retries_left or (wait := _retry_after(response)) is None:
                break
            sleep(wait)
        return self._parsed(response)

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def _parsed(self, response: httpx.Response) -> Any:
        media_type = response.headers.get("Content-Type", "").partition(";")[0]
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        if response.is_success and media_type == "application/json":
            return orjson.loads(response.content)
        if media_type == "application/problem+json":
            raise _error(orjson.loads(response.content))
        status = f"{response.status_code} {response.reason_phrase}"
        raise ServiceError(f"{self._address} answered {status}, and not as statepath does.")

    def _decode(self, path: str, model: ModelOrId, **fields: Any) -> Any:
        named = {"model_id" if isinstance(model, str) else "model": _plain(model)}
        return self.request("POST", path, named | fields | {"arrays": "packed"})


def _model_path(id: str) -> str:
    return "/models/" + quote(id, safe="").replace(".", "%2E")


def _plain(model: ModelOrId) -> Any:
    return model.document() if isinstance(model, Model) else model


def _item(sequence: Any) -> Any:
    has_fields = isinstance(sequence, Mapping) and not (
        is_packed(sequence) or is_by_column(sequence)
    )
    return sequence if has_fields else {"observations": sequence}


def _sendable(value: Any) -> Any:
    """An array of numbers goes packed, and a data frame by its columns' names."""
    if (table := columns_of(value)) is not None:
        columns = {name: table[name] for name in table.names}
        # The library takes a frame's only column whatever its name.
        return {"columns": columns} if len(columns) > 1 else table[table.names[0]]
    array = unwrap_column(value if hasattr(value, "__array__") else np.asarray(value), REQUEST)
    if not isinstance(array, np.ndarray):
        return array
    return pack(array) if array.dtype.kind in "biuf" else array.tolist()


def _retry_after(response: httpx.Response) -> float | None:
    """The seconds to wait, where the service asks for a wait that is worth making."""
    value = response.headers.get("Retry-After", "")
    if response.status_code not in (429, 503):
        return None
    try:
        wait = int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time()
    except ValueError:
        return None
    return max(wait, 0) if wait <= LONGEST_WAIT else None


def _error(problem: dict[str, Any]) -> StatepathError:
    classes = {each.code: each for each in StatepathError.__subclasses__()}
    error = classes.get(problem.get("code", ""), ServiceError)
    path = None
    if (pointer := problem.get("pointer")) is not None:
        path = tuple(key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])
    return error(problem.get("detail", ""), path=path, step=problem.get("step"))


def _result(item: dict[str, Any], about: dict[str, Any]) -> Result:
    """One result, read back from the service's answer with packed arrays."""
    index = {name: i for i, name in enumerate(about.get("states", ()))}

    def path(found: dict[str, Any]) -> tuple[Any, float]:
        score = -np.inf if found["score"] is None else found["score"]
        return unpack(found["path"]).astype(np.int64), score

    def spans(rows: list[dict[str, Any]]) -> tuple[Any, ...]:
        bounds = (np.array([row[end] for row in rows], np.int64) for end in ("start", "end"))
        chances = np.array([row["probability"] for row in rows if "probability" in row])
        return *bounds, chances if len(chances) == len(rows) and "confidence" in item else None

    def segments(rows: list[dict[str, Any]] | None) -> Spans | None:
        states = [index.get(row["state"], row["state"]) for row in rows or ()]
        return None if rows is None else Spans(np.array(states, np.int64), *spans(rows))

    result = Result(*path(item))
    result.algorithm = about["algorithm"]
    result.include = tuple(part for part in ANSWERS if part in item)
    for part, value in item.items():
        match part:
            case "segments":
                result.segments = segments(value)
            case "entities":
                result.entities = Entities([row["label"] for row in value], *spans(value))
            case "alternatives":
                result.alternatives = [
                    Alternative(*path(other), segments(other.get("segments"))) for other in value
                ]
            case _ if part in (*ANSWERS, "durations", "path_probability", "missing_covariates"):
                setattr(result, part, unpack(value) if is_packed(value) else value)
    return result

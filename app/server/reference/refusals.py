"""The errors that each route can give. Each example comes from the code that really raises it."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import decoders
from app.files import jobs
from app.files.access import File
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.query import from_query
from app.registry.database import UNAVAILABLE
from app.registry.ids import check_id
from app.registry.precondition import Precondition
from app.server.handling.access import READ_ONLY, REGISTRY_USERS, is_open, only_reads
from app.server.handling.admission import QUEUE_FULL
from app.server.handling.service import Service
from app.server.reference import examples
from app.server.runtime.settings import Settings
from app.server.schemas.requests import DecodeRequest
from app.server.wire.forms import UNNAMED
from app.server.wire.reading import BodyReader
from app.server.wire.transport import check_body_size, gunzipped, is_gzipped, stalled
from decoders import FitRequest, Model, StatepathError
from decoders.common.cost import ignore
from decoders.common.schema import parse
from decoders.common.service_errors import (
    Forbidden,
    ModelNotFound,
    Overloaded,
    StoreUnavailable,
    Unauthorized,
)

WEATHER = examples.WEATHER["model"]
MISSPELT = WEATHER | {"kind": "hm"}
# Its one state may not follow itself, so no path has two steps.
STUCK = {
    "kind": "crf",
    "transitions": [[None]],
    "emission": {"type": "categorical", "symbols": ["a"], "probabilities": [[1]]},
}
# Its second state has no way on.
LURE = {"kind": "crf", "transitions": [[0, None], [None, None]], "emission": {"type": "log_scores"}}
COUNTS = {"kind": "hmm", "n_states": 2, "emission": {"type": "poisson"}}


def refusals(
    method: str, path: str, operation: dict[str, Any], service: Service
) -> Iterator[StatepathError]:
    """An example for each `code` of one operation of the OpenAPI document."""
    if is_open(path):
        return
    yield from _of_access(method, path, service)
    if "requestBody" in operation:
        reads_json = "application/json" in operation["requestBody"]["content"]
        yield from _of_bodies(service.settings, reads_json)
    if "requestBody" in operation or (method, path) == ("GET", "/models/{id}"):
        yield Overloaded(QUEUE_FULL)
    if path.startswith(REGISTRY_USERS):
        yield StoreUnavailable(UNAVAILABLE)
        if path != "/models" and method != "PUT":
            yield ModelNotFound.under("wether")
    yield from _of_routes().get(f"{method} {path}", ())


def _of_access(method: str, path: str, service: Service) -> Iterator[StatepathError]:
    access = service.access
    if access.takes_key(path):
        yield Unauthorized(access.how_to_get_in())
    try:
        access.check(method, path, {b"origin": b"null"})
    except Forbidden as error:
        yield error
    except Unauthorized:
        if service.settings.read_only_api_keys and not only_reads(method, path):
            yield Forbidden(READ_ONLY)


def _of_bodies(settings: Settings, reads_json: bool) -> Iterator[StatepathError]:
    if reads_json:
        yield _raised(BodyReader(bytearray(b"{'kind': 1}"), settings.max_nesting, ignore).read)
    yield _raised(gunzipped, bytearray(b"{}"), settings, ignore)
    yield stalled(settings)
    yield _raised(check_body_size, 2**30, settings)
    yield _raised(is_gzipped, b"br")


@cache
def _of_routes() -> dict[str, list[StatepathError]]:
    """The errors that are particular to a route."""
    weather, stuck, lure = map(decoders.load, (WEATHER, STUCK, LURE))
    bad_document, bad_id = _raised(decoders.load, MISSPELT), _raised(check_id, "my model")
    bad_model = _raised(decoders.load, MISSPELT).within("model")
    of_model = [_raised(parse, DecodeRequest, {"observations": []}), bad_model]
    of_steps = [
        _raised(decoders.decode, weather, ["dry", "wet"]),
        _raised(decoders.decode, stuck, ["a", "a"]),
    ]
    no_ranking = _raised(decoders.decode, weather, [], algorithm="posterior", n_best=2)
    dead_end = _raised(decoders.decode, lure, [[0, 9], [0, 0]], algorithm="longest_path")
    no_alignment = _raised(decoders.decode_stream, weather, [], transcript=["sunny"])
    changed = _raised(Precondition(["stale"], None).require, "weather", weather.digest)
    counts = COUNTS | {"sequences": [{"observations": [1, -2]}]}

    def decode_file(content: bytes, model: Model, **options: Any) -> StatepathError:
        file = File(UNNAMED, content)
        return _raised(jobs.decode_file, file, model, Layout(), DecodeOptions(**options))

    of_file = [_raised(File, UNNAMED, b""), _raised(from_query, [("seperator", ";")], Layout)]
    of_rows = [
        decode_file(b"seaweed\ndry\nwet\n", weather),
        decode_file(b"letter\na\na\n", stuck),
        decode_file(b"seaweed\ndry\n", weather, algorithm="posterior", n_best=2),
    ]
    counting = from_query([("emission", "poisson"), ("n-states", "2")], Layout, FitOptions)
    negative = _raised(jobs.fit_file, File(UNNAMED, b"count\n1\n-2\n"), *counting, decoders.fit)
    return {
        "POST /decode": [*of_model, *of_steps, no_ranking, dead_end],
        "POST /decode/batch": [*of_model, no_ranking],
        "POST /decode/stream": [*of_model, *of_steps, no_alignment],
        "POST /sample": [
            *of_model,
            _raised(decoders.sample, stuck, 2),
            _raised(decoders.sample, lure, 2),
        ],
        "POST /fit": [
            _raised(parse, FitRequest, COUNTS),
            _raised(decoders.fit, **counts),
            _raised(decoders.fit, **counts, start=MISSPELT),
            _raised(decoders.fit, **counts, l2=1.0),
        ],
        "POST /models": [bad_document],
        "GET /models": [bad_id],
        "PUT /models/{id}": [changed, bad_id, bad_document],
        "DELETE /models/{id}": [changed],
        "POST /models/{id}/decode": [*of_rows, *of_file],
        "POST /files/decode": [*of_rows, *of_file, bad_model],
        "POST /files/fit": [negative, *of_file],
        "POST /files/columns": of_file,
        "POST /files/read": [*of_file, bad_model],
    }


def _raised(attempt: Callable[..., object], /, *args: Any, **options: Any) -> StatepathError:
    try:
        attempt(*args, **options)
    except StatepathError as error:
        return error
    raise AssertionError(f"{attempt} refused nothing")

"""The errors that each route can give. Each example comes from the code that really raises it."""

from collections.abc import Callable, Iterator
from typing import Any

import decoders
from app.files.access import File
from app.files.options import Layout
from app.files.query import from_query
from app.registry.database import UNAVAILABLE
from app.registry.ids import check_id
from app.registry.precondition import Precondition
from app.server.handling.access import READ_ONLY, REGISTRY_USERS, is_open, only_reads
from app.server.handling.admission import QUEUE_FULL
from app.server.handling.service import Service
from app.server.runtime.settings import Settings
from app.server.schemas.bodies import example
from app.server.schemas.requests import DecodeRequest
from app.server.wire.reading import BodyReader
from app.server.wire.transport import check_body_size, gunzipped, is_gzipped, stalled
from decoders import FitRequest, StatepathError
from decoders.client.errors import (
    Forbidden,
    ModelNotFound,
    Overloaded,
    StoreUnavailable,
    Unauthorized,
)
from decoders.common.cost import ignore
from decoders.common.schema import parse

WEATHER = example("weather")["model"]
MISSPELT = WEATHER | {"kind": "hm"}
# Its one state may not follow itself, so no path has two steps.
STUCK = {"kind": "crf", "transitions": [[None]], "emission": {"type": "log_scores"}}
# Its second state has no way on.
LURE = STUCK | {"transitions": [[0, None], [None, None]]}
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
    yield from _of_route(method, path)


def _of_access(method: str, path: str, service: Service) -> Iterator[StatepathError]:
    access = service.access
    if access.takes_key(path):
        yield Unauthorized(access.how_to_get_in())
    try:
        access.check(method, path, {b"origin": b"https://example.org"})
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


def _of_route(method: str, path: str) -> list[StatepathError]:
    weather, stuck = decoders.load(WEATHER), decoders.load(STUCK)
    no_model = _raised(parse, DecodeRequest, {"observations": []})
    of_model = [no_model, _raised(decoders.load, MISSPELT).within("model")]
    of_steps = [
        _raised(decoders.decode, weather, ["dry", "wet"]),
        _raised(decoders.decode, stuck, [0, 0]),
    ]
    no_ranking = _raised(decoders.decode, weather, [], algorithm="posterior", n_best=2)
    changed = _raised(Precondition(["stale"], None).require, "weather", weather.digest)
    of_file = [_raised(File, "the file", b""), _raised(from_query, [("seperator", ";")], Layout)]
    match method, path:
        case "POST", "/files/columns":
            return of_file
        case "POST", "/files/read":
            return [*of_file, of_model[1]]
        case "POST", "/files/fit":
            return [*of_file, of_steps[0]]
        case "POST", "/files/decode":
            return [*of_file, of_model[1], *of_steps, no_ranking]
        case "POST", "/models/{id}/decode":
            return [*of_file, *of_steps, no_ranking]
        case "POST", "/decode":
            lure = decoders.load(LURE)
            dead_end = _raised(decoders.decode, lure, [[0, 9], [0, 0]], algorithm="longest_path")
            return [*of_model, *of_steps, no_ranking, dead_end]
        case "POST", "/decode/batch":
            return [*of_model, no_ranking]
        case "POST", "/decode/stream":
            return [*of_model, *of_steps]
        case "POST", "/sample":
            return [*of_model, _raised(decoders.sample, stuck, 2)]
        case "POST", "/fit":
            counts = COUNTS | {"sequences": [{"observations": [1, -2]}]}
            return [
                _raised(parse, FitRequest, COUNTS),
                _raised(decoders.fit, **counts),
                _raised(decoders.fit, **counts, start=MISSPELT),
                _raised(decoders.fit, **counts, l2=1.0),
            ]
        case "POST", "/models":
            return [_raised(decoders.load, MISSPELT)]
        case "GET", "/models":
            return [_raised(check_id, "my model")]
        case "PUT", "/models/{id}":
            return [changed, _raised(check_id, "my model"), _raised(decoders.load, MISSPELT)]
        case "DELETE", "/models/{id}":
            return [changed]
    return []


def _raised(attempt: Callable[..., object], /, *args: Any, **options: Any) -> StatepathError:
    try:
        attempt(*args, **options)
    except StatepathError as error:
        return error
    raise AssertionError(f"{attempt} refused nothing")

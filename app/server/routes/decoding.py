"""Decoding: one sequence, a batch, or a stream."""

from typing import Any

from fastapi import APIRouter
from starlette.responses import Response

import decoders
from app.encoding import sizes
from app.encoding.results import Encoder
from app.server.handling.admission import SEND_LESS
from app.server.handling.call import Call, CallRoute
from app.server.runtime import metrics
from app.server.schemas.bodies import example, exchanges
from app.server.schemas.requests import BatchRequest, DecodeRequest, StreamRequest, item_ids
from app.server.schemas.responses import BatchResponse, DecodeResponse, StreamResponse
from decoders import Cost, Model, Options, Result, StatepathError
from decoders.api import cost

router = APIRouter(route_class=CallRoute, tags=["decoding"])

ASK_FOR_LESS = (
    'Narrow `include` (`include: []` gives the bare path), or pack the arrays: "arrays": "packed".'
)

KINDS = {"hmm": "weather", "hsmm": "activity", "crf": "entities", "semi_crf": "phrases"}
WEATHER, ENTITIES = example("weather"), example("entities")
BATCHES = {
    "ragged": {
        "model": WEATHER["model"],
        "sequences": [
            {"id": "last week", "observations": ["soggy", "dry", "dryish"]},
            {"id": "this week", "observations": ["damp", "soggy"]},
        ],
        "include": [],
    },
    "padded": {
        "model": ENTITIES["model"],
        "observations": [ENTITIES["observations"]] * 2,
        "mask": [[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]],
        "include": ["entities"],
    },
}


@router.post(
    "/decode",
    summary="Decode a sequence",
    openapi_extra=exchanges(
        DecodeRequest, DecodeResponse, {kind: example(name) for kind, name in KINDS.items()}
    ),
)
async def decode(call: Call) -> Response:
    """The best state path, with the parts that `include` asks for."""
    request = await call.read(DecodeRequest)
    model = await call.model(request)

    def work() -> object:
        _admit(call, model, request, cost.of_sequence(model, request, vars(request)))
        result = decoders.decode(
            model,
            request.observations,
            allowed_states=request.allowed_states,
            step_transitions=request.step_transitions,
            transcript=request.transcript,
            threads=call.service.threads if call.ticket.has_thread else 1,
            **_options(request),
        )
        metrics.STEPS.inc(len(result.path))
        return Encoder(model, request.arrays).response(result, request.model_id)

    return await call.answer(work)


@router.post(
    "/decode/batch",
    summary="Decode many sequences",
    openapi_extra=exchanges(BatchRequest, BatchResponse, BATCHES),
)
async def decode_batch(call: Call) -> Response:
    """As `/decode` for each sequence. One that fails holds `error`, and spoils no other."""
    request = await call.read(BatchRequest)
    model = await call.model(request)

    def work() -> object:
        threads = call.service.threads if call.ticket.has_thread else 1
        estimate = cost.of_batch(model, request, request.sequences, request.observations, threads)
        _admit(call, model, request, estimate)
        outcomes = decoders.decode_batch(
            model,
            request.sequences,
            observations=request.observations,
            mask=request.mask,
            threads=threads,
            **_options(request),
        )
        metrics.STEPS.inc(sum(len(o.path) for o in outcomes if isinstance(o, Result)))
        ids: dict[int, str | int] = {}
        for n, label in item_ids(request.sequences):
            if isinstance(label, StatepathError):
                outcomes[n] = label
            else:
                ids[n] = label
        encoder = Encoder(model, request.arrays)
        results = encoder.batch(outcomes, ids, estimate.response_numbers)
        return encoder.about(request.model_id) | {
            "algorithm": request.algorithm,
            "results": results,
        }

    return await call.answer(work)


@router.post(
    "/decode/stream",
    summary="Decode a sequence while it arrives",
    openapi_extra=exchanges(StreamRequest, StreamResponse, {"first call": WEATHER}),
)
async def decode_stream(call: Call) -> Response:
    """Online Viterbi. The `cursor` holds all the state, so any replica can take the next call.

    Without `max_lag`, the `settled` pieces joined are the `/decode` path of the whole sequence.
    """
    request = await call.read(StreamRequest)
    model = await call.model(request)

    def work() -> object:
        estimate = cost.of_stream(model, vars(request))
        answer = sizes.of_path(model, estimate.response_numbers, request.arrays)
        call.ticket.admit(estimate, answer=answer)
        offset, settled, tentative, cursor = decoders.decode_stream(
            model,
            request.observations,
            cursor=request.cursor,
            final=request.final,
            max_lag=request.max_lag,
            unknown_symbols=request.unknown_symbols,
            allowed_states=request.allowed_states,
            step_transitions=request.step_transitions,
            transcript=request.transcript,
            blank=request.blank,
        )
        metrics.STEPS.inc(estimate.steps)
        encoder = Encoder(model, request.arrays)
        paths = {"settled": encoder.path(settled), "tentative": encoder.path(tentative)}
        return {**encoder.about(request.model_id), "offset": offset, **paths, "cursor": cursor}

    return await call.answer(work)


def _admit(call: Call, model: Model, request: DecodeRequest | BatchRequest, work: Cost) -> None:
    answer = sizes.of_results(model, work, request, request.arrays)
    advice = SEND_LESS if request.include == [] else ASK_FOR_LESS
    call.ticket.admit(work, advice, answer=answer)


def _options(request: Options) -> dict[str, Any]:
    return {name: getattr(request, name) for name in Options.__pydantic_fields__}

"""Decoding: one sequence, a batch, or a stream."""

from fastapi import APIRouter
from starlette.responses import Response

import decoders
from app.encoding import sizes
from app.encoding.results import Encoder
from app.server.handling.admission import SEND_LESS
from app.server.handling.call import Call, CallRoute
from app.server.runtime import metrics
from app.server.schemas.requests import BatchRequest, DecodeRequest, StreamRequest, item_ids
from decoders import Cost, Model, Result, StatepathError
from decoders.api import cost

router = APIRouter(route_class=CallRoute, tags=["decoding"])

SMALL_BATCH = 200  # sequences. For more, even the estimate is too slow for the event loop.
ASK_FOR_LESS = (
    'Narrow `include` (`include: []` gives the bare path), or pack the arrays: "arrays": "packed".'
)


@router.post("/decode", summary="Decode a sequence")
async def decode(call: Call) -> Response:
    """The best state path, with the parts that `include` asks for."""
    request = await call.read(DecodeRequest)
    model = await call.model(request)

    def work() -> object:
        _admit(call, model, request, cost.of_sequence(model, request, vars(request)))
        result = decoders.decode(model, threads=call.threads, **request.arguments())
        metrics.STEPS.inc(len(result.path))
        return Encoder(model, request.arrays).response(result, request.model_id)

    return await call.answer(work)


@router.post("/decode/batch", summary="Decode many sequences")
async def decode_batch(call: Call) -> Response:
    """As `/decode` for each sequence. One that fails holds `error`, and spoils no other."""
    request = await call.read(BatchRequest)
    model = await call.model(request)

    def work() -> object:
        estimate = cost.of_batch(
            model, request, request.sequences, request.observations, call.threads
        )
        _admit(call, model, request, estimate)
        outcomes = decoders.decode_batch(model, threads=call.threads, **request.arguments())
        metrics.STEPS.inc(sum(len(o.path) for o in outcomes if isinstance(o, Result)))
        ids: dict[int, str | int] = {}
        for n, label in item_ids(request.sequences):
            if isinstance(label, StatepathError):
                outcomes[n] = label
            else:
                ids[n] = label
        encoder = Encoder(model, request.arrays)
        results = encoder.batch(outcomes, ids, estimate.response_numbers)
        about = encoder.about(request.model_id)
        return {**about, "algorithm": request.algorithm, "results": results}

    return await call.answer(work, large=cost.length(request.sequences) > SMALL_BATCH)


@router.post("/decode/stream", summary="Decode a sequence while it arrives")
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
        offset, settled, tentative, cursor = decoders.decode_stream(model, **request.arguments())
        metrics.STEPS.inc(estimate.steps)
        encoder = Encoder(model, request.arrays)
        paths = {"settled": encoder.path(settled), "tentative": encoder.path(tentative)}
        return {**encoder.about(request.model_id), "offset": offset, **paths, "cursor": cursor}

    return await call.answer(work)


def _admit(call: Call, model: Model, request: DecodeRequest | BatchRequest, work: Cost) -> None:
    answer = sizes.of_results(model, work, request, request.arrays)
    advice = SEND_LESS if request.include == [] else ASK_FOR_LESS
    call.ticket.admit(work, advice, answer=answer)

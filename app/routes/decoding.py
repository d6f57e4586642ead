"""Decoding: one sequence, a batch, or a stream."""

from fastapi import APIRouter
from starlette.responses import Response

import decoders
from app import estimates, metrics
from app.call import Call, CallRoute
from app.encoding import Encoder
from app.openapi import example, gives, takes
from app.schemas.requests import DecodeRequest
from app.schemas.responses import DecodeResponse

router = APIRouter(route_class=CallRoute, tags=["decoding"])

KINDS = {"hmm": "weather", "hsmm": "activity", "crf": "entities", "semi_crf": "phrases"}


@router.post(
    "/decode",
    summary="Decode a sequence",
    openapi_extra=takes(DecodeRequest, {kind: example(name) for kind, name in KINDS.items()})
    | gives(DecodeResponse),
)
async def decode(call: Call) -> Response:
    """The best state path, with the parts that `include` asks for."""
    request = await call.read(DecodeRequest)
    model = await call.model(request)

    def work() -> object:
        result = decoders.decode(
            model,
            request.observations,
            algorithm=request.algorithm,
            include=request.include,
            n_best=request.n_best,
            allowed_states=request.allowed_states,
            step_transitions=request.step_transitions,
            unknown_symbols=request.unknown_symbols,
            arc_weights=request.arc_weights,
        )
        metrics.STEPS.inc(len(result.path))
        return Encoder(model, request.arrays).response(result, request.model_id)

    return await call.answer(estimates.of_decode(model, request), work)

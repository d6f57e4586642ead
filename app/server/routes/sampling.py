"""Drawing a sequence from a model."""

from fastapi import APIRouter
from starlette.responses import Response

import decoders
from app.encoding import sizes
from app.encoding.results import Encoder
from app.server.handling.call import Call, CallRoute
from app.server.schemas.requests import SampleRequest
from decoders.api import cost

router = APIRouter(route_class=CallRoute, tags=["sampling and fitting"])


@router.post("/sample", summary="Draw a sequence")
async def sample(call: Call) -> Response:
    """A path drawn from an `hmm` or `hsmm`, and observations that can be decoded as they are."""
    request = await call.read(SampleRequest)
    model = await call.model(request)

    def work() -> object:
        estimate = cost.of_sample(model, request.length)
        call.ticket.admit(estimate, answer=sizes.of_sample(model, estimate, request.arrays))
        path, observations = decoders.sample(model, **request.arguments())
        encoder = Encoder(model, request.arrays)
        drawn = {"path": encoder.path(path), "observations": encoder.observations(observations)}
        return encoder.about(request.model_id) | drawn

    return await call.answer(work)

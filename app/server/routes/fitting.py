"""Learning a model from sequences."""

from fastapi import APIRouter
from starlette.responses import Response

import decoders
from app.encoding.writing import Long, dumps
from app.server.handling import estimates
from app.server.handling.call import Call, CallRoute
from app.server.handling.estimates import Estimate
from app.server.schemas.bodies import exchanges
from app.server.schemas.responses import FitResponse
from decoders import Cost, FitRequest
from decoders.common.schema import parse

router = APIRouter(route_class=CallRoute, tags=["sampling and fitting"])

EXAMPLES = {
    "from labels": {
        "kind": "hmm",
        "emission": {"type": "categorical"},
        "sequences": [
            {
                "observations": ["dry", "dry", "damp", "soggy", "damp", "dry"],
                "labels": ["sunny", "sunny", "rainy", "rainy", "rainy", "sunny"],
            }
        ],
    },
    "without labels": {
        "kind": "hmm",
        "emission": {"type": "poisson"},
        "n_states": 2,
        "sequences": [{"observations": [2, 1, 3, 2, 14, 11, 16, 12, 1, 2, 0, 3]}],
    },
}


@router.post(
    "/fit", summary="Fit a model", openapi_extra=exchanges(FitRequest, FitResponse, EXAMPLES)
)
async def fit(call: Call) -> Response:
    """A model's document and a report. The model is not registered.

    After `STATEPATH_FIT_SECONDS` the best model so far is returned, and the report says so.
    """
    service, fields = call.service, await call.json()

    def admit(cost: Cost) -> None:
        Estimate(0, cost.operations, cost.bytes).check(service.settings)
        call.ticket.reserve(cost.bytes)

    def work() -> list[bytes]:
        estimates.of_fit(parse(FitRequest, fields)).check(service.settings)
        seconds = service.settings.fit_seconds
        fit = decoders.fit(**fields, seconds=seconds, admit=admit, limits=service.limits, threads=1)
        return dumps({"model": Long([fit.model.json]), "report": fit.report.model_dump()})

    return call.respond(await call.ticket.run(work, large=True))

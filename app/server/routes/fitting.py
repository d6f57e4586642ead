"""Learning a model from sequences."""

from fastapi import APIRouter
from starlette.responses import Response

from app.encoding.writing import Long
from app.server.handling.call import Call, CallRoute
from app.server.schemas.bodies import exchanges
from app.server.schemas.responses import FitResponse
from decoders import FitRequest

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
    "a table of mixed columns": {
        "kind": "hmm",
        "n_states": [1, 2],
        "emission": {
            "type": "independent",
            "parts": [
                {"type": "gamma", "features": ["step"]},
                {"type": "von_mises", "features": ["angle"]},
            ],
        },
        "sequences": [
            {
                "observations": {
                    "columns": {
                        "step": [0.2, 0.4, 0.1, 0.3, 5.1, 6.4, 4.2, 7.0, 0.3, 0.2, None, 0.5],
                        "angle": [2.9, -2.4, 1.8, 3.0, 0.1, -0.2, 0.3, 0.0, -2.8, 2.2, 2.6, -3.1],
                    }
                }
            }
        ],
    },
}


@router.post(
    "/fit", summary="Fit a model", openapi_extra=exchanges(FitRequest, FitResponse, EXAMPLES)
)
async def fit(call: Call) -> Response:
    """A model's document and a report. The model is not registered.

    After `STATEPATH_FIT_SECONDS` the best model so far is returned, and the report says so.
    """
    fields = await call.json()

    def work() -> object:
        fit = call.fit(fields)
        return {"model": Long([fit.model.json]), "report": fit.report.model_dump()}

    return await call.answer(work, large=True)

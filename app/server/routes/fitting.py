"""Learning a model from sequences."""

from fastapi import APIRouter
from starlette.responses import Response

from app.encoding.writing import Long
from app.server.handling.call import Call, CallRoute

router = APIRouter(route_class=CallRoute, tags=["sampling and fitting"])


@router.post("/fit", summary="Fit a model")
async def fit(call: Call) -> Response:
    """A model's document and a report. The model is not registered.

    After `STATEPATH_FIT_SECONDS` the best model so far is returned, and the report says so.
    """
    fields = await call.json()

    def work() -> object:
        fit = call.fit(fields)
        return {"model": Long([fit.model.json]), "report": fit.report.model_dump()}

    return await call.answer(work, large=True)

"""Probes and metrics."""

import asyncio

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import JSONResponse, Response

from app.server.handling.call import Call, CallRoute
from app.server.runtime import metrics
from decoders.common.service_errors import StoreUnavailable

PING_SECONDS = 0.5  # A probe must be answered even while the database hangs.

router = APIRouter(route_class=CallRoute, tags=["operations"])


@router.get("/health/live", summary="Liveness probe")
async def live(call: Call) -> Response:
    """The worker answers."""
    return JSONResponse({"status": "live"})


@router.get("/health/ready", summary="Readiness probe")
async def ready(call: Call) -> Response:
    """The kernels are loaded. It stays 200 without the database, as inline models still decode."""
    try:
        await asyncio.wait_for(call.ask(call.service.registry.ping), PING_SECONDS)
    except (StoreUnavailable, TimeoutError):
        return JSONResponse({"status": "ready", "store": "unavailable"})
    return JSONResponse({"status": "ready", "store": "available"})


@router.get("/metrics", summary="Prometheus metrics")
async def prometheus_metrics(call: Call) -> Response:
    """Requests, latency, steps decoded, the queue and the cache, summed over all workers."""
    call.service.records.publish()
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

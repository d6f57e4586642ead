"""The application factory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp

import decoders
from app.allocator import keep_freed_memory
from app.server import openapi
from app.server.gateway import Gateway
from app.server.handling.service import Service
from app.server.routes import (
    decoding,
    documentation,
    files,
    fitting,
    models,
    operations,
    pages,
    sampling,
)
from app.server.runtime import metrics
from app.server.wire.transport import problem_response
from decoders.common.service_errors import MethodNotAllowed, NotFound
from decoders.errors import InvalidRequest, quoted

# Beside those that a page may always read.
EXPOSED_HEADERS = ["ETag", "Location", "Retry-After", "Statepath-Notes", "X-Request-ID"]

ROUTERS = (
    decoding.router,
    sampling.router,
    fitting.router,
    models.router,
    files.router,
    operations.router,
)
ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]


def create_app(service: Service) -> ASGIApp:
    """Opens the registry and loads every kernel, so that no request waits for the compiler."""
    service.registry.open()
    keep_freed_memory()
    decoders.warm_up()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(metrics.follow_cache(service.registry.cache.statistics))
        yield
        following.cancel()
        service.close()

    app = FastAPI(
        routes=[*ROUTES, *documentation.routes, *pages.routes],
        exception_handlers={
            HTTPException: _no_route,
            RequestValidationError: _bad_parameter,
            Exception: _to_gateway,
        },
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,  # Behind a path prefix, the redirection would lose it.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = cache(partial(openapi.describe, ROUTES, service))  # type: ignore[method-assign]
    gateway = Gateway(app, service, ROUTES)
    if origins := service.settings.allowed_origins:
        return CORSMiddleware(gateway, origins, ["*"], ["*"], expose_headers=EXPOSED_HEADERS)
    return gateway


async def _to_gateway(_: Request, error: Exception) -> Response:
    """The gateway answers every error, so Starlette must not send its own 500 first."""
    raise error


async def _no_route(request: Request, error: HTTPException) -> Response:
    path = quoted(request.scope["path"])
    if error.status_code != 405:
        raise NotFound(f"There is nothing at {path}. /docs lists the routes.")
    allowed = ", ".join(
        method for method in ("DELETE", "GET", "POST", "PUT") if _takes(request, method)
    )
    response = problem_response(MethodNotAllowed(f"{path} takes {allowed}."))
    response.headers["Allow"] = allowed
    return response


def _takes(request: Request, method: str) -> bool:
    scope = {**request.scope, "method": method}
    return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)


async def _bad_parameter(_: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    raise InvalidRequest(f"The parameter {quoted(fault['loc'][-1])}: {fault['msg']}.")

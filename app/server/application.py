"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp

from app.allocator import keep_freed_memory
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
from app.server.runtime.kernels import warm_up
from app.server.wire.transport import problem_response
from decoders.common.service_errors import MethodNotAllowed, NotFound
from decoders.errors import quoted

# Beside those that a page may always read.
EXPOSED_HEADERS = ["ETag", "Location", "Retry-After", "Statepath-Notes", "X-Request-ID"]

API = (decoding, sampling, fitting, models, files, operations)
ROUTES = [route for module in API for route in module.router.routes]


def create_app(service: Service) -> ASGIApp:
    """Opens the registry and loads every kernel, so that no request waits for the compiler."""
    service.registry.open()
    keep_freed_memory()
    warm_up()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPI(
        routes=[*ROUTES, Route("/openapi.json", _openapi), *documentation.routes, *pages.routes],
        exception_handlers={HTTPException: _no_route, Exception: _to_gateway},
        lifespan=lifespan,
        openapi_url=None,  # FastAPI's own route would make the document on the event loop.
        redirect_slashes=False,  # Behind a path prefix, the redirection would lose it.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    gateway = Gateway(app, service, ROUTES)
    if origins := service.settings.allowed_origins:
        return CORSMiddleware(gateway, origins, ["*"], ["*"], expose_headers=EXPOSED_HEADERS)
    return gateway


def _openapi(request: Request) -> Response:
    from app.server.reference.document import describe

    return Response(describe(request.app, request.scope["service"]), media_type="application/json")


async def _to_gateway(_: Request, error: Exception) -> Response:
    """The gateway answers every error, so Starlette must not send its own 500 first."""
    raise error


async def _no_route(request: Request, error: HTTPException) -> Response:
    path = quoted(request.scope["path"])
    if error.status_code != 405:
        raise NotFound(f"There is nothing at {path}. /docs lists the routes.")
    methods = [method for method in ("DELETE", "GET", "POST", "PUT") if _takes(request, method)]
    allowed = ", ".join(methods)
    response = problem_response(MethodNotAllowed(f"{path} takes {allowed}."))
    response.headers["Allow"] = allowed
    return response


def _takes(request: Request, method: str) -> bool:
    """A path that no route has lies in a folder of static files."""
    scope = {**request.scope, "method": method}
    matches = {route.matches(scope)[0] for route in ROUTES} - {Match.NONE}
    return Match.FULL in matches if matches else method == "GET"

"""What every request passes through: its id, access, errors as problems, metrics and the log."""

import random
import re
import time
from collections.abc import Iterable

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.server.handling.admission import Ticket
from app.server.handling.call import CallRoute
from app.server.handling.service import Service
from app.server.runtime.logs import log
from app.server.wire.transport import problem_response
from decoders.common.service_errors import InternalError
from decoders.errors import StatepathError

CLIENT_GONE = 499  # As nginx logs it.
REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")


class Gateway:
    """It stands outside FastAPI, and leaves the service, a ticket and the headers in the scope."""

    def __init__(self, app: ASGIApp, service: Service, routes: Iterable[CallRoute]) -> None:
        self._app = app
        self._service = service
        self._shortcuts = {
            (method, route.path): route for route in routes for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began = time.perf_counter()
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        if not REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)
        ticket = Ticket(self._service.pool, receive)
        scope.update(service=self._service, ticket=ticket, header_values=headers)
        status, code = CLIENT_GONE, None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                ticket.release_thread()
            await send(message)

        try:
            self._service.access.check(scope["method"], scope["path"], headers)
            if route := self._shortcuts.get((scope["method"], scope["path"])):
                scope["route"] = route
            await (route.handle if route else self._app)(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception as error:
            if status != CLIENT_GONE:  # An answer has begun, so Uvicorn can only hang up.
                raise
            refusal = error if isinstance(error, StatepathError) else _fault(request_id)
            code = refusal.code
            await problem_response(refusal)(scope, receive, send_with_id)
            del refusal  # Through its traceback, it would keep the request's data in a cycle.
        finally:
            ticket.close()
            self._service.records.add(scope, request_id, status, code, time.perf_counter() - began)


def _fault(request_id: bytes) -> InternalError:
    log.exception("fault", extra={"request_id": request_id.decode()})
    return InternalError(f"The service failed. Its log has more under {request_id.decode()}.")

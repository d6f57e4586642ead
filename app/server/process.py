"""The service as a process: its settings checked, then Uvicorn with one worker or several."""

import gc
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from types import FrameType
from typing import TYPE_CHECKING

import uvicorn
from pydantic import ValidationError
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE

from app.server.runtime.logs import log, log_config
from app.server.runtime.settings import Settings, registry_key

if TYPE_CHECKING:
    from app.server.handling.admission import Pool

SHUTDOWN_SECONDS = 120


def run(**options: str | int | None) -> None:
    """Serve until told to stop. `options` take the place of the settings of the same names."""
    # Workers are new processes, which learn their settings from the environment.
    os.environ.update(
        {f"STATEPATH_{name.upper()}": str(v) for name, v in options.items() if v is not None}
    )
    settings = _checked_settings()
    if settings.registry_key_file and not settings.has_keys:
        try:
            registry_key(settings.registry_key_file)  # Made once, before the workers read it.
        except OSError as error:
            sys.exit(f"error: STATEPATH_REGISTRY_KEY_FILE: {error}.")
    with ExitStack() as stack:
        if settings.workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="statepath-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http="app.server.wire.protocol:HttpProtocol",
            ws="none",
            lifespan="on",
            log_config=log_config(settings.log_level),
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # Outlast a proxy's idle connections, so that it closes first.
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=30,  # The compiler holds the GIL.
        )


def worker() -> ASGIApp:
    """The application, in a process that is tuned for it."""
    gc.disable()  # Starting up makes many objects and little garbage.
    from app.server.application import create_app
    from app.server.handling.service import Service
    from decoders.common.service_errors import StoreRefused

    try:
        app = create_app(service := Service(Settings()))
    except StoreRefused as error:
        log.error(error.detail)
        sys.exit(STARTUP_FAILURE)
    except Exception:  # With any other exit code, Uvicorn would start the worker again for ever.
        log.exception("The service could not start.")
        sys.exit(STARTUP_FAILURE)
    # The event loop waits while the collector runs, and each time that it asks a job for the GIL.
    gc.freeze()
    gc.set_threshold(20_000, 5, 100)
    gc.enable()
    # Below a job's pieces of work: each brief release of the GIL restarts the wait to demand it.
    sys.setswitchinterval(0.0001)
    _stop_work_on_ctrl_c(service.pool)
    return app


def _stop_work_on_ctrl_c(pool: "Pool") -> None:
    """SIGTERM lets the requests in flight finish. Whoever presses Ctrl-C does not want to wait."""
    shut_down = signal.getsignal(signal.SIGINT)  # Uvicorn's handler

    def interrupt(number: int, frame: FrameType | None) -> None:
        pool.interrupted = True
        if callable(shut_down):
            shut_down(number, frame)

    signal.signal(signal.SIGINT, interrupt)


def _checked_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        faults = [
            f"error: STATEPATH_{str(e['loc'][0]).upper()}: {e['msg']}."
            for e in error.errors()
            if e["type"] != "default_factory_not_called"
        ]
        sys.exit("\n".join(faults))
    if not (settings.on_loopback or settings.has_keys or settings.allow_anonymous):
        sys.exit(
            f"error: Without a key, anyone who can reach {settings.host} could use this service "
            "and change its models. Set STATEPATH_API_KEYS to a long random secret, or, if "
            "something else keeps strangers out, STATEPATH_ALLOW_ANONYMOUS=true."
        )
    return settings

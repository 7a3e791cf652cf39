"""Runs MONAI Label's server for one round, restricted to the requests of labeling."""

import io
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout, suppress
from ipaddress import ip_address
from pathlib import Path
from types import ModuleType

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from monailabel.config import settings

from data_prep.errors import InputError
from monai_ssl.serving.datastore import RoundDatastore

# The other routes train, download models, read logs, or forward requests to a DICOMweb host.
ROUTES = (
    ("GET", "/info/"),
    ("POST", "/activelearning/suggest"),
    ("GET", "/datastore/image"),
    ("POST", "/infer/draft"),
    ("PUT", "/datastore/label"),
)


def load_server() -> FastAPI:
    """Return MONAI Label's server, after configuring and importing it."""
    if settings.MONAI_LABEL_AUTH_ENABLE:
        raise InputError("MONAI_LABEL_AUTH_ENABLE is set, but `serve` has no login. Unset it, and use an SSH tunnel.")
    settings.MONAI_LABEL_API_STR = ""
    settings.MONAI_LABEL_SESSIONS = False  # Sessions keep uploaded scans in the home directory.
    # Only the DICOMweb datastore uses pydicom-seg, which cannot be imported with pydicom 3.
    sys.modules.setdefault("pydicom_seg", ModuleType("pydicom_seg"))
    with redirect_stdout(io.StringIO()):  # It announces that it allows any origin, which does not apply here.
        from monailabel.app import app
    return app


def _create_error_response(status_code: int, message: object) -> Response:
    return JSONResponse({"detail": str(message)}, status_code)


def _restrict_server(server: FastAPI, address: str) -> FastAPI:
    """Return `server` behind a filter, since by default it lets any web page in the user's browser read the scans."""
    server.add_exception_handler(InputError, lambda request, error: _create_error_response(400, error))
    restricted_server = FastAPI(openapi_url=None)
    restricted_server.mount("/", server)

    @restricted_server.middleware("http")
    async def filter_request(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        # A page sends `Origin`, or else its own host name, which it may have pointed at the loopback address.
        is_foreign_host = ip_address(address).is_loopback and request.url.hostname not in (address, "localhost")
        if "origin" in request.headers or is_foreign_host:
            return _create_error_response(403, f"Connect to {address} from 3D Slicer, not from a web page.")
        if (request.method, request.scope["path"]) not in ROUTES:
            return _create_error_response(404, "This server has only a round's picks. Load a scan with Next Sample.")
        return await call_next(request)

    return restricted_server


def run_server(server: FastAPI, datastore: RoundDatastore, listener: socket.socket) -> None:
    """Serve a round until SIGINT.

    Args:
        server: The result of `load_server`.
        datastore: The round.
        listener: A listening socket.
    """
    from monailabel.interfaces.utils.app import apps, clear_cache

    from monai_ssl.serving.app import RoundApp

    # The lifespan would only start a cleanup thread that never ends, and any telemetry that the environment asks for.
    config = uvicorn.Config(_restrict_server(server, listener.getsockname()[0]), lifespan="off", log_config=None)
    with tempfile.TemporaryDirectory() as directory, suppress(KeyboardInterrupt):
        # The routes look the app up under this key, and would otherwise load it from a main.py.
        apps[settings.MONAI_LABEL_APP_DIR + settings.MONAI_LABEL_STUDIES] = RoundApp(datastore, Path(directory))
        try:
            uvicorn.Server(config).run([listener])
        finally:
            clear_cache()

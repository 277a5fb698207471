"""Serving the page, and answering its questions in threads, each with its progress and a way to stop it."""

import logging
import secrets
import socket
import threading
from dataclasses import dataclass, field
from typing import Any, Protocol

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from .._errors import Error, InputError, StoppedError
from .._formats.cases import MAX_TABLE_BYTES
from .._limits import watching
from .guard import Guard

_MOST_JOBS = 16
_EVERY_ADDRESS = "0.0.0.0", "::", ""

Query = list[tuple[str, str]]


class Site(Protocol):
    def page(self) -> str: ...

    def answer(self, part: str, query: Query, upload: bytes) -> dict[str, Any]: ...


@dataclass
class _Job:
    stop: threading.Event = field(default_factory=threading.Event)
    stage: str = "starting"
    fraction: float | None = None

    def tell(self, stage: str, fraction: float | None) -> None:
        self.stage, self.fraction = stage, fraction


class Server:
    def __init__(self, site: Site, host: str, port: int) -> None:
        self._site, self._jobs, token = site, dict[str, _Job](), secrets.token_urlsafe(24)
        try:
            family, *_, address = socket.getaddrinfo(
                host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
            )[0]
            listener = socket.create_server(address[:2], family=family)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot listen at {host}, port {port}: {error}; port 0 picks a free one") from None
        name = socket.gethostname() if host in _EVERY_ADDRESS else host
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/?token={token}"
        routes = [
            Route("/", self._page),
            Route("/ask/{part}", self._ask, methods=["POST"]),
            Route("/progress", self._progress),
            Route("/cancel", self._cancel, methods=["POST"]),
        ]
        app = Guard(Starlette(routes=routes), token, [name, "localhost"])
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)

    def stop(self) -> None:
        self._server.should_exit = True
        for job in list(self._jobs.values()):
            job.stop.set()
        self._thread.join()

    async def _page(self, request: Request) -> Response:
        return HTMLResponse(self._site.page())

    async def _ask(self, request: Request) -> Response:
        name = request.query_params.get("job") or secrets.token_hex()
        if len(self._jobs) >= _MOST_JOBS or name in self._jobs:
            return _problem("Too many questions are being worked on. Wait for one to finish, or cancel it.", 429)
        job = self._jobs[name] = _Job()
        try:
            upload = bytearray()
            async for chunk in request.stream():
                upload += chunk
                if len(upload) > MAX_TABLE_BYTES:
                    return _problem(f"The file is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB.", 413)
            query = request.query_params.multi_items()
            return await run_in_threadpool(self._answer, job, request.path_params["part"], query, bytes(upload))
        except ClientDisconnect:
            return Response(status_code=400)
        finally:
            del self._jobs[name]

    def _answer(self, job: _Job, part: str, query: Query, upload: bytes) -> Response:
        try:
            with watching(on_progress=job.tell, stop=job.stop):
                return JSONResponse(self._site.answer(part, query, upload))
        except StoppedError:
            return _problem("Cancelled.")
        except Error as error:
            return _problem(f"This could not be answered: {error}.")
        except Exception:
            logging.getLogger(__name__).exception("a question failed")
            return _problem(
                "This could not be answered, because of a fault in factored-mse. Its terminal has more.", 500
            )

    async def _progress(self, request: Request) -> Response:
        job = self._jobs.get(request.query_params.get("job", ""))
        return JSONResponse({"stage": job.stage, "fraction": job.fraction} if job else {})

    async def _cancel(self, request: Request) -> Response:
        if job := self._jobs.get(request.query_params.get("job", "")):
            job.stop.set()
        return JSONResponse({"found": job is not None})


def _problem(words: str, status: int = 200) -> Response:
    """A question that has no answer is no fault of the request."""
    return JSONResponse({"error": words}, status)

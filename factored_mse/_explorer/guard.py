"""Only someone who has the address may ask: every request needs its token, and a Host that is ours."""

import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str]) -> None:
        """Besides the `hosts`, the address at which a request arrives is ours."""
        self._app, self._token, self._hosts = app, token.encode(), {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: HTTPConnection) -> ASGIApp | None:
        if _host_in(request.headers.get("host", "")) not in {*self._hosts, request.scope["server"][0]}:
            return PlainTextResponse("This server does not go by that name. Open the address that it printed.", 400)
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token):
            return PlainTextResponse("The token is missing or wrong. Open the whole address that was printed.", 403)
        return None


def _host_in(header: str) -> str | None:
    try:
        return None if set(header) & set("@/\\?#") else urlsplit(f"//{header}").hostname
    except ValueError:
        return None

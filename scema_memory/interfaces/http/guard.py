"""What every request passes first: its Host, its Origin, its token and its size."""

from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scema_memory.errors import NotAllowedError
from scema_memory.interfaces.http.tokens import Grant
from scema_memory.model.values import digest
from scema_memory.remote.protocol import MAX_BODY, TOO_LARGE

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def problem(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)


class Guard:
    """`public` paths hold no memory, and need no token."""

    def __init__(
        self,
        app: ASGIApp,
        grant_of: Callable[[bytes], Grant],
        hosts: Iterable[str],
        public: Iterable[str],
    ) -> None:
        self._app, self._grant_of, self._public = app, grant_of, set(public)
        self._hosts = {*_LOOPBACK, *(_hostname(host) or host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY:
                raise HTTPException(413, TOO_LARGE)
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, bounded, hardened)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if _hostname(host) not in self._hosts:
            return problem(403, "unknown Host; start the service with --allow-host NAME")
        if not self._is_own_page(headers, host):
            return problem(403, "requests from another origin are refused")
        if scope["path"] not in self._public:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            token = token.strip() if scheme.lower() == "bearer" else ""
            try:
                scope["grant"] = self._grant_of(token.encode("latin-1"))
            except NotAllowedError as refusal:
                return problem(401, str(refusal), {"WWW-Authenticate": "Bearer"})
            scope["caller"] = digest(token)
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return problem(413, TOO_LARGE)
        return None

    def _is_own_page(self, headers: Headers, host: str) -> bool:
        """Behind a proxy the Host may differ, so the browser's word or an allowed name counts."""
        if "origin" not in headers or headers.get("sec-fetch-site") == "same-origin":
            return True
        origin = headers["origin"].lower().partition("://")[2]
        return origin == host or _hostname(origin) in self._hosts.difference(_LOOPBACK)


def _hostname(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None

"""The routes: `POST /v1/<verb>`, MCP at `/mcp`, what operators look at, and the inspector."""

import mimetypes
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib import resources

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from scema_memory.errors import InvalidInputError, NotAllowedError, ScemaError
from scema_memory.interfaces.http.calls import Calls
from scema_memory.interfaces.http.description import description
from scema_memory.interfaces.http.guard import Guard, problem
from scema_memory.interfaces.http.health import Doctor
from scema_memory.interfaces.http.journal import Journal, Observer
from scema_memory.interfaces.http.metrics import Metrics
from scema_memory.interfaces.http.operations import OPERATIONS
from scema_memory.interfaces.http.reach import parameters_of, reach_of
from scema_memory.interfaces.http.tokens import Grant, grant_of
from scema_memory.interfaces.http.tools import Tools
from scema_memory.interfaces.http.turns import Limits
from scema_memory.log.revocations import Revocations
from scema_memory.remote.protocol import ERROR_HEADER, STATUSES, About
from scema_memory.store.memory_store import MemoryStore

_USUAL_LIMITS = Limits()


def create_app(
    store: MemoryStore,
    secret: str,
    hosts: Iterable[str] = (),
    limits: Limits = _USUAL_LIMITS,
    *,
    with_workers: bool = False,
) -> Starlette:
    calls, journal = Calls(store, secret, limits, with_workers), Journal()
    metrics, tools = Metrics(store, lambda: calls.turns.calls), Tools(calls)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with journal, closing(calls):
            async with tools.sessions.run():
                yield

    public = [*_health_routes(Doctor(store, calls.turns)), *_inspector_routes()]
    routes = [
        Route("/v1/about", partial(_about, store), methods=["POST"]),
        Route("/v1/{name}", _Operations(calls), methods=["POST"]),
        Route("/mcp", tools),
        Route("/metrics", partial(_metrics, metrics, calls)),
        Route("/openapi.json", lambda _: _json(description())),
        *public,
    ]
    paths = {route.path for route in routes} | {f"/v1/{name}" for name in OPERATIONS}
    granting = partial(grant_of, secret, revoked=Revocations(store.root / "memory"))
    return Starlette(
        routes=routes,
        middleware=[
            Middleware(Observer, journal, metrics, paths),
            Middleware(Guard, granting, hosts, [route.path for route in public]),
        ],
        exception_handlers=dict.fromkeys(
            (ScemaError, HTTPException, ClientDisconnect), _as_problem
        ),
        lifespan=lifespan,
    )


class _Operations:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (operation := OPERATIONS.get(scope["path_params"]["name"])):
            raise HTTPException(404, "there is no such verb; /openapi.json lists them")
        await self._calls.serve(operation, scope, receive, send)


async def _about(store: MemoryStore, request: Request) -> Response:
    grant: Grant = request.scope["grant"]
    parameters_of(request)
    if b"".join((await request.body()).split()) not in (b"", b"{}"):
        raise InvalidInputError("about takes no arguments")
    namespace = reach_of(request, "read", store.namespace).namespace
    zone = str(store.timezone) if store.timezone else None
    allows = bool(grant.namespace), grant.read_only, list(grant.also_read), grant.expires_at
    about = About(namespace, *allows, store.decay, zone, store.now())
    return _json(to_json(about))


async def _metrics(metrics: Metrics, calls: Calls, request: Request) -> Response:
    if request.query_params:
        raise InvalidInputError("/metrics takes no query parameters")
    if request.scope["grant"].namespace:
        raise NotAllowedError("the metrics are of all namespaces, and this token is limited to one")
    return Response(await calls.turns.in_thread(metrics.text), media_type=CONTENT_TYPE_LATEST)


def _health_routes(doctor: Doctor) -> list[Route]:
    async def can_recall(_: Request) -> Response:
        health = await doctor.health()
        return JSONResponse(health._asdict(), 200 if health.status == "ok" else 503)

    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "alive"})

    return [Route("/healthz", can_recall), Route("/livez", alive)]


def _inspector_routes() -> list[Route]:
    def route(name: str, content: bytes) -> Route:
        async def send(_: Request) -> Response:
            return Response(content, media_type=mimetypes.guess_type(name)[0])

        return Route(f"/{name}".removesuffix("index.html"), send)

    files = (resources.files(__package__) / "inspector").iterdir()
    return [route(file.name, file.read_bytes()) for file in files]


def _json(content: bytes) -> Response:
    return Response(content, media_type="application/json")


async def _as_problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return problem(400, "the body broke off")
    kind = next(kind for kind in STATUSES if isinstance(error, kind))
    return problem(STATUSES[kind], str(error), {ERROR_HEADER: kind.__name__})

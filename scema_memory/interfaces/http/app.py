"""The routes: `POST /v1/<verb>` for each verb of the library, MCP at `/mcp`, and the inspector."""

import io
import mimetypes
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from importlib import metadata, resources
from itertools import islice
from typing import Any, Literal, get_args, get_type_hints

from fastapi import FastAPI, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from scema_memory import errors
from scema_memory.interfaces import mcp
from scema_memory.interfaces.http import requests as bodies
from scema_memory.interfaces.http.guard import MAX_BODY, Guard, problem
from scema_memory.interfaces.http.tokens import Grant
from scema_memory.model.curve import confidence_curve
from scema_memory.store.bulk import Written
from scema_memory.store.memory_store import MemoryStore

Need = Literal["read", "write", "all"]
"""`all` is a token that is limited in no way."""

_VERBS: dict[Need, dict[str, type[bodies.Nothing]]] = {
    "read": {
        "recall": bodies.Recall,
        "context": bodies.Context,
        "get": bodies.Get,
        "history": bodies.History,
        "records": bodies.Records,
        "relations": bodies.Relations,
        "calibration": bodies.AsOf,
        "branches": bodies.Branches,
        "namespaces": bodies.Paged,
        "stats": bodies.Nothing,
    },
    "write": {
        "remember": bodies.Remember,
        "remember_many": bodies.RememberMany,
        "believe": bodies.Believe,
        "learn": bodies.Learn,
        "decline": bodies.Decline,
        "resolve": bodies.Resolve,
        "support": bodies.Weigh,
        "contradict": bodies.Weigh,
        "reinforce": bodies.Reinforce,
        "update": bodies.Update,
        "set_ttl": bodies.SetTtl,
        "forget": bodies.ById,
        "relate": bodies.Relate,
        "unrelate": bodies.Unrelate,
        "erase": bodies.ById,
    },
    "all": {
        "erase_namespace": bodies.EraseNamespace,
        "sync": bodies.Nothing,
        "verify": bodies.Nothing,
        "rebuild": bodies.Rebuild,
    },
}
_STATUSES = {
    errors.NotFoundError: 404,
    errors.InvalidInputError: 422,
    errors.IndexUnavailableError: 503,
    errors.StorageError: 507,
}
_FILE = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Problem(BaseModel):
    error: str


class Health(BaseModel):
    status: Literal["ok", "index unavailable"]
    lag: int | None


def create_app(store: MemoryStore, secret: str, hosts: Iterable[str] = ()) -> FastAPI:
    def access(request: Request) -> mcp.Access:
        grant: Grant = request.scope["grant"]
        return mcp.Access(store.scoped(grant.namespace or store.namespace), grant.read_only)

    sessions = StreamableHTTPSessionManager(
        mcp.server(access), json_response=True, stateless=True, max_request_body_size=MAX_BODY
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with sessions.run():
            yield

    app = FastAPI(
        title="scema-memory",
        version=metadata.version("scema-memory"),
        lifespan=lifespan,
        docs_url=None,  # both pages load scripts from elsewhere
        redoc_url=None,
    )
    app.router.add_route("/mcp", StreamableHTTPASGIApp(sessions), include_in_schema=False)  # type: ignore[arg-type]
    for need, verbs in _VERBS.items():
        for verb, body in verbs.items():
            _add_verb(app, store, verb, body, need)
    _add_others(app, store)
    for kind in (errors.ScemaError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _as_problem)
    app.add_middleware(Guard, secret=secret, hosts=hosts, public=["/healthz", *_add_page(app)])
    return app


def _handle(store: MemoryStore, request: Request, namespace: str | None, need: Need) -> MemoryStore:
    grant: Grant = request.scope["grant"]
    if grant.read_only and need != "read":
        raise HTTPException(403, "this token allows reading only")
    if grant.namespace and (need == "all" or namespace not in (None, grant.namespace)):
        raise HTTPException(403, f"this token is limited to the namespace {grant.namespace!r}")
    confined = grant.namespace or (None if need == "all" else namespace)
    return store if confined is None else store.scoped(confined)


def _post(app: FastAPI, verb: str, **described: Any) -> Callable[[Callable[..., Any]], object]:
    statuses = (400, 401, 403, 413, *_STATUSES.values())
    return app.post(
        f"/v1/{verb}",
        operation_id=verb,
        summary=verb,
        dependencies=[Security(HTTPBearer(auto_error=False))],  # for the description; Guard checks
        responses={status: {"model": Problem} for status in statuses} | described.pop("more", {}),
        **described,
    )


def _json(result: object) -> Response:
    return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")


def _add_verb(
    app: FastAPI, store: MemoryStore, verb: str, body: type[bodies.Nothing], need: Need
) -> None:
    method, paged = getattr(MemoryStore, verb), issubclass(body, bodies.Paged)
    returns = get_type_hints(method)["return"]
    answer = list[get_args(returns)[0]] if paged else returns  # type: ignore[misc]

    @_post(app, verb, response_model=answer, description=method.__doc__)
    def endpoint(request: Request, arguments: body, namespace: str | None = None) -> Response:  # type: ignore[valid-type]
        given: Any = arguments
        named = given.model_dump(exclude_unset=True, exclude={"k", "offset"} if paged else None)
        result = method(_handle(store, request, namespace, need), **named)
        return _json(
            list(islice(result, given.offset, given.offset + given.k)) if paged else result
        )


def _add_others(app: FastAPI, store: MemoryStore) -> None:
    """Those that take or give a file, and two that the library has no verb for."""
    lines: dict[int, Any] = {200: {"content": {"application/x-ndjson": {}}}}

    @_post(app, "export", response_class=StreamingResponse, more=lines)
    def export(request: Request, namespace: str | None = None) -> Response:
        """Every line of the namespace, history included, as JSON Lines."""
        exported = _handle(store, request, namespace, "read").export()
        pages = iter(lambda: b"".join(islice(exported, 100)), b"")
        return StreamingResponse(pages, media_type="application/x-ndjson")

    @_post(app, "import", response_model=Written, openapi_extra=_FILE)
    async def import_(request: Request, namespace: str | None = None) -> Response:
        """Any file that the command line imports."""
        handle = _handle(store, request, namespace, "write")
        return _json(await run_in_threadpool(handle.import_file, io.BytesIO(await request.body())))

    @_post(app, "snapshot", response_model=dict)
    def snapshot(request: Request, of: bodies.OfKind, namespace: str | None = None) -> Response:
        """The namespace's live state, for `restore`."""
        data = _handle(store, request, namespace, "read").snapshot(of.kind)
        return Response(data, media_type="application/json")

    @_post(app, "restore", openapi_extra=_FILE)
    async def restore(request: Request, namespace: str | None = None) -> int:
        """Make the live state equal to a snapshot's. Returns the lines appended."""
        handle = _handle(store, request, namespace, "write")
        return await run_in_threadpool(handle.restore, await request.body())

    @_post(app, "curve")
    def curve(request: Request, of: bodies.Get, namespace: str | None = None) -> list[list[float]]:
        """A memory's decayed confidence as [time, confidence] pairs, and on into the future."""
        handle = _handle(store, request, namespace, "read")
        record = handle.get(of.id, as_of=of.as_of)
        return confidence_curve(handle.history(of.id), handle.decay[record.kind], handle.now())

    @app.get("/healthz", responses={503: {"model": Health}, 403: {"model": Problem}})
    def healthz(response: Response) -> Health:
        """The lines of the log that the index has not seen. It needs no token."""
        if (lag := store.lag()) is None:
            response.status_code = 503
        return Health(status="index unavailable" if lag is None else "ok", lag=lag)


def _add_page(app: FastAPI) -> list[str]:
    def serve(path: str, name: str, content: bytes) -> str:
        async def send(_: Request) -> Response:
            return Response(content, media_type=mimetypes.guess_type(name)[0])

        app.router.add_route(path, send, include_in_schema=False)
        return path

    files = (resources.files(__package__) / "inspector").iterdir()
    return [serve(f"/{f.name}".removesuffix("index.html"), f.name, f.read_bytes()) for f in files]


def _as_problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return problem(422, f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}")
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    return problem(status, str(error))

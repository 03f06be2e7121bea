"""The routes: `POST /v1/<verb>` for each verb of the library, MCP at `/mcp`, and the inspector."""

import io
import mimetypes
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import cache
from importlib import metadata, resources
from itertools import islice
from typing import Annotated, Any, Literal, get_args

from fastapi import FastAPI, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from scema_memory import errors
from scema_memory.interfaces import mcp
from scema_memory.interfaces.http.guard import MAX_BODY, Guard, problem
from scema_memory.interfaces.http.tokens import Grant
from scema_memory.model.curve import Curve, confidence_curve
from scema_memory.store.declaration import VERBS, Access, Argument, as_type
from scema_memory.store.memory_store import MemoryStore
from scema_memory.writing.bulk import Written

MAX_PAGE = 200
_PAGING = {
    "k": Argument(Annotated[int, Field(ge=0, le=MAX_PAGE)], "How many."),
    "offset": Argument(Annotated[int, Field(ge=0, le=100_000)], "How many to pass over."),
}
_DEFAULT_PAGE = 50
_WITH_FILES = ("export", "import_file", "snapshot", "restore")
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
    for name in VERBS:
        if name not in _WITH_FILES:
            _add_verb(app, store, name)
    _add_others(app, store)
    for kind in (errors.ScemaError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _as_problem)
    app.add_middleware(Guard, secret=secret, hosts=hosts, public=["/healthz", *_add_page(app)])
    return app


def _handle(
    store: MemoryStore, request: Request, namespace: str | None, need: Access
) -> MemoryStore:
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


@cache
def _body(name: str) -> Any:
    """A verb's arguments as JSON, with the service's own limits."""
    arguments = VERBS[name].data_arguments
    arguments |= {key: _PAGING[key] for key in _PAGING if key in arguments or _is_paged(name)}
    if name == "remember_many":
        rows = Annotated[list[_body("remember")], Field(max_length=10_000)]  # type: ignore[misc,valid-type]
        arguments["rows"] = Argument(rows, "Each as for `remember`.", required=True)
    arguments.pop("model", None)  # which model to load is not a client's choice
    return as_type(f"{name}_arguments", arguments, strict=True)


def _is_paged(name: str) -> bool:
    """Whether it reads a list whose length no argument bounds."""
    declaration = VERBS[name]
    lists = declaration.returns in (list, Iterator)
    return lists and declaration.access == "read" and "k" not in declaration.arguments


def _add_verb(app: FastAPI, store: MemoryStore, name: str) -> None:
    declaration, body, paged = VERBS[name], _body(name), _is_paged(name)
    returns = declaration.signature.return_annotation
    answer = list[get_args(returns)[0]] if paged else returns  # type: ignore[misc]

    @_post(app, name, response_model=answer, description=declaration.description)
    def endpoint(request: Request, arguments: body, namespace: str | None = None) -> Response:  # type: ignore[valid-type]
        given: dict[str, Any] = arguments
        method = getattr(_handle(store, request, namespace, declaration.access), name)
        if not paged:
            return _json(declaration.call(method, given))
        start, size = given.pop("offset", 0), given.pop("k", _DEFAULT_PAGE)
        return _json(list(islice(method(**given), start, start + size)))


def _add_others(app: FastAPI, store: MemoryStore) -> None:
    """Those that take or give a file, and two that the library has no verb for."""
    of_kind, by_id = _body("snapshot"), _body("get")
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
    def snapshot(request: Request, of: of_kind, namespace: str | None = None) -> Response:  # type: ignore[valid-type]
        """The namespace's live state, for `restore`."""
        data = _handle(store, request, namespace, "read").snapshot(**of)
        return Response(data, media_type="application/json")

    @_post(app, "restore", openapi_extra=_FILE)
    async def restore(request: Request, namespace: str | None = None, replace: bool = False) -> int:
        """Make the live state equal to a snapshot's. Returns the lines appended."""
        handle = _handle(store, request, namespace, "write")
        return await run_in_threadpool(handle.restore, await request.body(), replace=replace)

    @_post(app, "curve")
    def curve(request: Request, of: by_id, namespace: str | None = None) -> Curve:  # type: ignore[valid-type]
        """A memory's decayed confidence as [time, confidence] pairs, and on into the future."""
        handle = _handle(store, request, namespace, "read")
        record = handle.get(**of)
        return confidence_curve(handle.history(record.id), handle.decay[record.kind], handle.now())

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

"""The operations in the words of OpenAPI."""

from functools import cache
from importlib import metadata
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from scema_memory.interfaces.http.operations import OPERATIONS, Operation
from scema_memory.remote.protocol import STATUSES, About

Json = dict[str, Any]
_TEXT = {"type": "string"}
_PROBLEM = {"type": "object", "properties": {"error": _TEXT}, "required": ["error"]}
_FAILURES = sorted({400, 401, 408, 409, 413, 429, *STATUSES.values()})
_REACH = {"namespace": _TEXT, "also_read": {"type": "array", "items": _TEXT}}
_ABOUT = Operation("about", About.__doc__ or "", "read", {}, About, lambda: None)


@cache
def description() -> bytes:
    operations = [*OPERATIONS.values(), _ABOUT]
    schemas, shared = TypeAdapter.json_schemas(
        [
            *((one.name, "validation", one.checker) for one in operations),
            *((one.name, "serialization", TypeAdapter(one.returns)) for one in operations),
        ],
        ref_template="#/components/schemas/{model}",
    )
    paths = {
        f"/v1/{one.name}": {
            "post": _described(
                one, schemas[one.name, "validation"], schemas[one.name, "serialization"]
            )
        }
        for one in operations
    }
    bearer = {"bearer": {"type": "http", "scheme": "bearer"}}
    return to_json(
        {
            "openapi": "3.1.0",
            "info": {"title": "scema-memory", "version": metadata.version("scema-memory")},
            "paths": paths,
            "security": [{"bearer": []}],
            "components": {"schemas": shared["$defs"], "securitySchemes": bearer},
        }
    )


def _described(operation: Operation, takes: Json, gives: Json) -> Json:
    parameters, body = _REACH, _json(takes)
    if operation.takes_file:
        parameters = _REACH | operation.checker.json_schema()["properties"]
        body = {"application/octet-stream": {"schema": _TEXT | {"format": "binary"}}}
    answer = {"application/x-ndjson": {}} if operation.name == "export" else _json(gives)
    failure = {"description": "An error", "content": _json(_PROBLEM)}
    return {
        "operationId": operation.name,
        "summary": operation.name,
        "description": operation.description,
        "parameters": [{"name": n, "in": "query", "schema": s} for n, s in parameters.items()],
        "requestBody": {"content": body},
        "responses": {"200": {"description": "The result", "content": answer}}
        | {str(status): failure for status in _FAILURES},
    }


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}

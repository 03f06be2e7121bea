"""What `POST /v1/<name>` does: each verb of the library, with the service's limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Annotated, Any, get_args

from pydantic import Discriminator, Field, Tag, TypeAdapter
from pydantic_core import to_json

from scema_memory.errors import validating
from scema_memory.exchange.importing import Upload
from scema_memory.interfaces.http.portrait import Portrait, curve, portrait
from scema_memory.model.curve import Curve
from scema_memory.model.records import MemoryRecord
from scema_memory.remote.protocol import LONG, MAX_PAGE, is_paged
from scema_memory.store.declaration import VERBS, Access, Argument, as_type
from scema_memory.store.memory_store import MemoryStore

_DEFAULT_PAGE, _MOST_ROWS = 50, 10_000
_Size = Annotated[int, Field(ge=0, le=MAX_PAGE)]
_PAGING = {
    "k": Argument(_Size, "How many."),
    "offset": Argument(Annotated[int, Field(ge=0, le=100_000)], "How many to pass over."),
}


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    access: Access
    arguments: dict[str, Argument]
    returns: Any
    run: Callable[..., Any]
    """Takes the handle, and the arguments by name."""
    long: bool = False
    takes_file: bool = False
    """The body is then the argument `data`, and the others are in the query."""

    @cached_property
    def checker(self) -> TypeAdapter[Any]:
        strict = not self.takes_file
        return TypeAdapter(as_type(f"{self.name}_arguments", self.arguments, strict=strict))

    def checked(self, query: dict[str, str], body: bytes) -> dict[str, Any]:
        with validating():
            if self.takes_file:
                return {**self.checker.validate_python(query), "data": body}
            return dict(self.checker.validate_json(body or b"{}"))


def answer(name: str, query: dict[str, str], body: bytes, store: MemoryStore) -> bytes:
    """From bytes to bytes, so that all of the work can be done in another process."""
    operation = OPERATIONS[name]
    result = operation.run(store, **operation.checked(query, body))
    return result if isinstance(result, bytes) else to_json(result, inf_nan_mode="null")


def _call(verb: str, store: MemoryStore, /, **arguments: Any) -> Any:
    return VERBS[verb].call(getattr(store, verb), arguments)


def _page(
    verb: str, store: MemoryStore, /, k: int | None = _DEFAULT_PAGE, offset: int = 0, **more: Any
) -> list[Any]:
    return list(islice(_call(verb, store, **more), offset, None if k is None else offset + k))


def _import(store: MemoryStore, data: bytes, path: str = "", **how: Any) -> object:
    """The service's own process does the indexing."""
    return store.import_file(Upload(data, path), format=how.get("format"), index=False)


def _derived(verb: str) -> Operation:
    declaration = VERBS[verb]
    arguments, returns = declaration.data_arguments, declaration.signature.return_annotation
    arguments |= {key: _PAGING[key] for key in _PAGING if key in arguments or is_paged(verb)}
    arguments.pop("model", None)  # which model to load is not a client's choice
    if is_paged(verb):
        returns = list[get_args(returns)[0]]  # type: ignore[misc]
        if declaration.returns is not Iterator:
            arguments["k"] = Argument(_Size | None, "How many; null gives all.")
    run, name = partial(_page if is_paged(verb) else _call, verb), verb.removesuffix("_file")
    described = name, declaration.description, declaration.access
    return Operation(*described, arguments, returns, run, verb in LONG)


def _adapted(name: str, more: dict[str, Argument], **changes: Any) -> None:
    derived = OPERATIONS[name]
    OPERATIONS[name] = replace(derived, arguments=derived.arguments | more, **changes)


def _rows() -> Argument:
    episode = as_type("row", VERBS["remember"].data_arguments, strict=True)
    either: Any = Annotated[episode, Tag("episode")] | Annotated[MemoryRecord, Tag("record")]
    row: Any = Annotated[either, Discriminator(_sort_of_row)]
    rows = Annotated[list[row], Field(max_length=_MOST_ROWS)]
    return Argument(rows, "Each as for `remember`, or a whole record.", required=True)


def _sort_of_row(row: object) -> str:
    return "record" if isinstance(row, dict) and "body" in row else "episode"


OPERATIONS = {operation.name: operation for operation in map(_derived, VERBS)}
_adapted("remember_many", {"rows": _rows()})
_adapted("export", {"all_namespaces": Argument(bool, "The whole store.")})
_adapted("snapshot", {}, returns=dict)
_adapted("restore", {}, takes_file=True)
_adapted(
    "import",
    {
        "path": Argument(str, "Where the file lies with you. Notes are known again by it."),
        "index": Argument(bool, "If false, answer before the rows are embedded."),
    },
    takes_file=True,
    run=_import,
)
for _name, _run, _returns in (("curve", curve, Curve), ("portrait", portrait, Portrait)):
    _by_id = OPERATIONS["get"].arguments
    OPERATIONS[_name] = Operation(_name, _run.__doc__ or "", "read", _by_id, _returns, _run)

"""`RemoteStore`: the verbs, carried out by a service.

Each is derived from its declaration. Those written out here take a file or a function, or give
more than one answer of the service holds.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import tzinfo
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter, ValidationError

from scema_memory.errors import InvalidInputError, ServiceUnavailableError, validating
from scema_memory.exchange.importing import upload_of
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Kind, check_name
from scema_memory.recall.context import Context, Packer
from scema_memory.recall.hits import Hit
from scema_memory.remote.arguments import encoded
from scema_memory.remote.protocol import LONG, MAX_BODY, MAX_PAGE, About, is_paged
from scema_memory.store.declaration import VERBS, Declaration
from scema_memory.store.store import Store
from scema_memory.store.verbs.reading import check_depth
from scema_memory.text.times import offset_of
from scema_memory.writing.bulk import Written
from scema_memory.writing.drafts import new_id

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

Arguments = dict[str, Any]
_LONG_BODY = 1 << 20  # bytes; a call with more may take any time


class RemoteStore(Store):
    """Long-term memory behind `scema-memory serve`, with the verbs of `MemoryStore`.

    It is safe to use from many threads. It connects at the first call.

    :param url: The service's address.
    :param token: By default, `SCEMA_TOKEN`.
    :param namespace: By default `SCEMA_NAMESPACE`, else the token's, else the service's.
    :param timeout: The seconds for which a call waits and tries again.
    :param ca_file: The certificate of a private CA, for an https address.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        namespace: str | None = None,
        timeout: float = 30,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        from scema_memory.remote.connection import Connection  # urllib3 is slow to import

        token = (token or os.environ.get("SCEMA_TOKEN", "")).strip()
        self._connection = Connection(url, token, timeout, Path(ca_file) if ca_file else None)
        with validating():
            self._namespace = os.environ.get("SCEMA_NAMESPACE", "")
            if namespace is not None:
                self._namespace = check_name(namespace, "namespace")

    @property
    def url(self) -> str:
        """The service's address."""
        return self._connection.url

    @property
    def about(self) -> About:
        """What the token allows, and the service's settings."""
        return self._about_and_when[0]

    @property
    def namespace(self) -> str:
        return self._namespace or self.about.namespace

    @property
    def decay(self) -> dict[Kind, float]:
        return dict(self.about.decay)

    @property
    def timezone(self) -> tzinfo | None:
        return ZoneInfo(name) if (name := self.about.timezone) else None

    def now(self) -> float:
        about, asked_at = self._about_and_when
        return about.now + time.time() - asked_at

    def close(self, *, exiting: bool = False) -> None:
        if not self._parent:
            self._connection.close()

    def __repr__(self) -> str:
        return f"RemoteStore({self.url!r}, namespace={self._namespace or None!r})"

    @cached_property
    def _about_and_when(self) -> tuple[About, float]:
        return self._read(About, self._connection.post("about", {}, b"")), time.time()

    def _send(self, verb: str, body: bytes, query: Arguments, **how: bool) -> BaseHTTPResponse:
        if self._namespace and (self._parent or verb != "namespaces"):
            query = query | {"namespace": self._namespace, "also_read": self._also_read}
        how["writes"] = VERBS[verb].access != "read"
        long = verb in LONG or len(body) > _LONG_BODY
        return self._connection.post(verb.removesuffix("_file"), query, body, long=long, **how)

    def _read(self, expected: Any, response: BaseHTTPResponse) -> Any:
        try:
            return _reader(expected).validate_json(response.data, context="checked")
        except ValidationError:
            raise ServiceUnavailableError(f"{self.url} does not answer as our service") from None

    def _call(self, verb: str, arguments: Arguments, **how: bool) -> Any:
        returns = VERBS[verb].signature.return_annotation
        expected = list[get_args(returns)[0]] if is_paged(verb) else returns  # type: ignore[misc]
        return self._read(expected, self._send(verb, encoded(arguments), {}, **how))

    def _whole_list(self, verb: str, arguments: Arguments) -> Any:
        return self._call(verb, arguments | {"k": None})

    def _creating(self, verb: str, arguments: Arguments) -> Any:
        """With an id a repeat adds nothing, and so it is safe even after the service restarts."""
        named = arguments | {"id": arguments.get("id") or new_id()}
        return self._call(
            verb, named, repeatable=not (arguments.get("once") or arguments.get("id"))
        )

    def _beyond_the_namespace(self, verb: str, arguments: Arguments) -> Any:
        if arguments.get("name") != self._namespace:
            self._require_unscoped(verb.replace("_namespace", " another namespace"))
        return self._call(verb, arguments)

    def _recall(self, verb: str, arguments: Arguments) -> list[Hit]:
        k, offset = arguments.get("k", 10), arguments.get("offset", 0)
        if searching := arguments.get("query") is not None:
            check_depth(None if k is None else k + offset)
        hits: list[Hit] = []
        while True:
            size = MAX_PAGE if k is None else min(MAX_PAGE, k - len(hits))
            hits += (page := self._call(verb, arguments | {"k": size}))
            if len(page) < size or len(hits) == k:
                return hits
            arguments["offset"] = offset + len(hits) if searching else 0
            arguments["after"] = hits[-1].cursor

    def _records(self, verb: str, arguments: Arguments) -> Iterator[MemoryRecord]:
        while page := self._call(verb, arguments | {"k": MAX_PAGE}):
            yield from page
            arguments["after"] = page[-1].id

    def _packed(self, verb: str, arguments: Arguments) -> Context:
        """The caller's counter cannot be sent, so the block is packed again here."""
        if not (count_tokens := arguments.pop("count_tokens", None)):
            return cast(Context, self._call(verb, arguments))
        zone = offset_of(arguments.get("now")) or self.timezone
        packer = Packer(arguments.get("max_tokens", 2000), count_tokens, self.namespace, zone)
        if verb == "context":
            arguments["max_tokens"] = sys.maxsize // 4
        block = self._call(verb, arguments)
        return packer.pack(block.hits, block.omitted, excerpts=verb == "brief")

    def _export(self, verb: str, arguments: Arguments) -> Iterator[bytes]:
        body = encoded(arguments)
        if not arguments.get("all_namespaces"):
            return self._connection.lines(self._send(verb, body, {}, streamed=True))
        self._require_unscoped("export all namespaces")
        whole = self._connection.post(verb, {}, body, long=True, streamed=True)
        return self._connection.lines(whole)

    def _import(self, verb: str, arguments: Arguments) -> Any:
        upload = upload_of(arguments["file"], MAX_BODY)
        query = {"path": upload.path, "index": arguments.get("index", True)}
        query |= {"format": format} if (format := arguments.get("format")) else {}
        return self._read(Written, self._send(verb, upload.getvalue(), query))

    def _snapshot(self, verb: str, arguments: Arguments) -> bytes:
        return self._send(verb, encoded(arguments), {}).data

    def _restore(self, verb: str, arguments: Arguments) -> Any:
        data = arguments.pop("data")
        if not isinstance(data, bytes | bytearray | str):
            raise InvalidInputError(f"not a snapshot: a {type(data).__name__}")
        body = data.encode(errors="replace") if isinstance(data, str) else bytes(data)
        return self._read(int, self._send(verb, body, arguments))


@cache
def _reader(expected: Any) -> TypeAdapter[Any]:
    return TypeAdapter(expected)


_SENDERS: dict[str, Callable[[RemoteStore, str, Arguments], Any]] = {
    **dict.fromkeys(filter(is_paged, VERBS), RemoteStore._whole_list),
    **dict.fromkeys(("remember", "believe", "learn"), RemoteStore._creating),
    **dict.fromkeys(("context", "brief"), RemoteStore._packed),
    **dict.fromkeys(
        ("verify", "rebuild", "revoke", "erase_namespace"), RemoteStore._beyond_the_namespace
    ),
    "recall": RemoteStore._recall,
    "records": RemoteStore._records,
    "export": RemoteStore._export,
    "import_file": RemoteStore._import,
    "snapshot": RemoteStore._snapshot,
    "restore": RemoteStore._restore,
}


def _remote(name: str, declaration: Declaration) -> Callable[..., Any]:
    send = _SENDERS.get(name, RemoteStore._call)

    @wraps(declaration.function)
    def call(self: RemoteStore, /, *positional: Any, **named: Any) -> Any:
        return send(self, name, declaration.checked(positional, named))

    return call


for _name, _declaration in VERBS.items():
    setattr(RemoteStore, _name, _remote(_name, _declaration))

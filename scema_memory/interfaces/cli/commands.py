"""The commands that need more than a call to the verb of the same name."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.importing import opened
from scema_memory.exchange.snapshot import ForeignSnapshotError
from scema_memory.interfaces.cli import tokens
from scema_memory.interfaces.cli.progress import reporting
from scema_memory.interfaces.place import Place
from scema_memory.model.values import MAX_TEXT
from scema_memory.remote.store import RemoteStore
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.store import Store
from scema_memory.text.escapes import inert

_LONG_BACKLOG = 500  # lines; indexing them takes long enough to deserve a bar
PRINTED = object()
"""What a command returns when it has shown its result itself."""


def write_json(parts: Iterable[bytes], opening: bytes = b"", closing: bytes = b"") -> None:
    """One line of JSON, in UTF-8 whatever the locale."""
    out = sys.stdout.buffer
    out.write(opening)
    out.writelines(inert(part.decode()).encode() for part in parts)
    out.write(closing + b"\n")
    out.flush()


def _remember(store: Store, text: str, **details: Any) -> object:
    if text == "-":
        with validating("standard input"):
            data = sys.stdin.buffer.read(MAX_TEXT + 8)
            text = data.decode("utf-8-sig", "strict" if len(data) <= MAX_TEXT else "replace")
        text = text.rstrip("\r\n") if len(data) <= MAX_TEXT else text
    return store.remember(text, **details)


def _reinforce(store: Store, success: Sequence[bool] = (), **more: Any) -> object:
    if len(set(success)) != 1:
        raise InvalidInputError("give either --success or --failure")
    return store.reinforce(success=success[0], **more)


def _set_ttl(store: Store, id: str, seconds: Any) -> object:
    return store.set_ttl(id, None if seconds == "none" else seconds)


def _recall(store: Store, query: str | None = None, vector: Any = None, **more: Any) -> object:
    if query is not None and vector is not None:
        raise InvalidInputError("give a query or --vector, not both")
    asked = query if vector is None else vector
    if asked is not None and isinstance(store, MemoryStore) and (store.lag() or 0) > _LONG_BACKLOG:
        with reporting() as progress:
            store.sync(optimise=False, progress=progress)
    return store.recall(asked, **more)


def _observe(store: Store, messages: str = "-", **details: Any) -> object:
    with opened(sys.stdin.buffer if messages == "-" else messages) as file, validating("messages"):
        given = from_json(file.read().decode("utf-8-sig"))
    return store.observe(given, **details)


def _import(store: Store, file: str, dry_run: bool = False, **how: Any) -> object:
    source = sys.stdin.buffer if file == "-" else file
    with reporting() as progress:
        if dry_run:
            with _copy_of(store) as copy:
                return copy.import_file(source, index=False, progress=progress, **how)
        written = store.import_file(source, progress=progress, **how)
        if written.added and isinstance(store, MemoryStore) and store.lag() == 0:
            store.sync(progress=progress)
    return written


@contextmanager
def _copy_of(store: Store) -> Iterator[MemoryStore]:
    if not isinstance(store, MemoryStore):
        raise InvalidInputError("--dry-run needs the store's folder, and does not work over --url")
    with tempfile.TemporaryDirectory() as folder:
        with suppress(FileNotFoundError):
            shutil.copytree(store.root / "memory", Path(folder, "memory"))
        with suppress(FileNotFoundError):
            shutil.copy(store.root / "memory.toml", folder)
        with MemoryStore(folder, namespace=store.namespace) as copy:
            yield copy


def _export(store: Store, place: Place) -> object:
    named = place.namespace or (isinstance(store, RemoteStore) and store.about.limited)
    if named and len(store.namespaces()) > 1:
        print(f"exporting only the namespace {inert(repr(store.namespace))}", file=sys.stderr)
    for line in store.export(all_namespaces=not named):
        sys.stdout.buffer.write(inert(line[:-1].decode()).encode() + b"\n")
    sys.stdout.flush()
    return PRINTED


def _snapshot(store: Store, **kind: Any) -> object:
    write_json([store.snapshot(**kind)])
    return PRINTED


def _restore(store: Store, file: str, replace: bool = False) -> object:
    with opened(sys.stdin.buffer if file == "-" else file) as source:
        data = source.read()
    try:
        return {"lines_appended": store.restore(data, replace=replace)}
    except ForeignSnapshotError as error:
        _confirm(f"{str(error).rpartition(';')[0]}. Go on?", "restored")
        return {"lines_appended": store.restore(data, replace=True)}


def _confirm(question: str, done: str) -> None:
    print(f"{inert(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidInputError(f"nothing was {done}; answer y, or pass --yes")


def _erase(store: Store, id: str, ids: Sequence[str] = (), yes: bool = False) -> object:
    if not yes:
        what = f"{1 + len(ids)} memories and their" if ids else f"the memory {id!r} and its"
        _confirm(f"Erase {what} history for good?", "erased")
    return store.erase(id, *ids)


def _erase_namespace(store: Store, name: str, yes: bool = False) -> object:
    if not yes:
        _confirm(f"Erase everything in the namespace {name!r} for good?", "erased")
    return store.erase_namespace(name)


def _sync(store: Store, **how: Any) -> object:
    with reporting() as progress:
        store.sync(progress=progress, **how)
    return store.stats()


def _verify(store: Store) -> object:
    with reporting() as progress:
        return store.verify(progress=progress)


def _rebuild(store: Store, **how: Any) -> object:
    with reporting() as progress:
        report = store.rebuild(progress=progress, **how)
        if not report.dry_run and any(report.points.values()):
            store.sync(progress=progress)
    return report


def _mcp(store: Store, read_only: bool = False, also_read: Sequence[str] = ()) -> object:
    from scema_memory.interfaces.mcp import serve_stdio

    read_only |= isinstance(store, RemoteStore) and store.about.read_only
    serve_stdio(store, read_only=read_only, also_read=also_read)
    return PRINTED


def _connect(
    store: Store, agent: str, place: Place, write: bool = False, remove: bool = False
) -> object:
    from scema_memory.interfaces.agents.connect import connect

    told = connect(agent, place._replace(namespace=place.chosen_namespace(store)), write, remove)
    print(*map(inert, told.split("\n")), sep="\n")
    return PRINTED


def _serve(store: MemoryStore, **where: Any) -> object:
    from scema_memory.interfaces.http.serve import serve

    serve(store, **where)
    return PRINTED


SPECIAL: dict[str, Callable[..., Any]] = {
    "remember": _remember,
    "reinforce": _reinforce,
    "set-ttl": _set_ttl,
    "recall": _recall,
    "observe": _observe,
    "import": _import,
    "export": _export,
    "snapshot": _snapshot,
    "restore": _restore,
    "erase": _erase,
    "erase-namespace": _erase_namespace,
    "sync": _sync,
    "verify": _verify,
    "rebuild": _rebuild,
    "mcp": _mcp,
    "connect": _connect,
    "serve": _serve,
    "token": tokens.token,
    "revoke": tokens.revoke,
}

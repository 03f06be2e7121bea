"""Runs one verb. Results go to stdout; progress and errors go to stderr."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

from pydantic_core import to_json

from scema_memory.errors import InvalidInputError, NotFoundError, ScemaError
from scema_memory.interfaces.cli.arguments import COMMANDS, METHODS, parse
from scema_memory.interfaces.cli.commands import PRINTED, SPECIAL, write_json
from scema_memory.interfaces.place import place_of
from scema_memory.store.declaration import VERBS
from scema_memory.store.memory_store import MemoryStore
from scema_memory.text.escapes import inert

# Without a store, their empty answer would look like success.
_NEED_A_STORE = ("export", "snapshot", "verify", "rebuild", "revoke")
_WITHOUT_A_SERVICE = ("serve", "token", "demo")


def main(argv: Sequence[str] | None = None) -> int:
    # In an ASCII locale, UTF-8 arguments arrive as escaped bytes.
    words = [_utf8(word) for word in (sys.argv[1:] if argv is None else argv)]
    try:
        return _run(**parse(words))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (ScemaError, OSError) as error:
        print(f"scema-memory: {inert(str(error))}", file=sys.stderr)
        # To an agent, 2 from a hook means that the prompt is to be blocked.
        is_hook = next((word for word in words if word in COMMANDS), None) == "hook"
        return 2 if isinstance(error, InvalidInputError) and not is_hook else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _utf8(word: str) -> str:
    return word.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _run(
    command: str,
    root: str | None = None,
    url: str | None = None,
    namespace: str | None = None,
    json: bool = False,
    explain: bool = False,
    **arguments: Any,
) -> int:
    place = place_of(root, url, namespace)
    if command in _WITHOUT_A_SERVICE:
        if url:
            raise InvalidInputError(f"{command} works on this machine, and takes no --url")
        place = place._replace(url=None)
    if command == "demo":
        from scema_memory.interfaces.cli.demo import demo

        demo(as_json=json, **arguments)
        return 0
    if command == "hook":
        from scema_memory.interfaces.agents.hook import hook

        hook(place)
        return 0
    store = place.open()
    absent = isinstance(store, MemoryStore) and not (store.root / "memory").is_dir()
    if absent and command in _NEED_A_STORE:
        raise NotFoundError(f"there is no store at {place.folder}; check --root and SCEMA_ROOT")
    if command in ("export", "token", "connect"):  # these have their own default namespace
        arguments["place"] = place
    try:
        if command in SPECIAL:
            result = SPECIAL[command](store, **arguments)
        else:
            result = VERBS[name := METHODS[command]].call(getattr(store, name), arguments)
        if result is not PRINTED:
            _show(result, json, explain, None if json else store.timezone)
        return 1 if command == "verify" and not result.ok else 0
    finally:
        store.close(exiting=command in ("recall", "context", "import", "rebuild", "sync"))


def _show(result: object, as_json: bool, explain: bool, zone: tzinfo | None) -> None:
    if not as_json:
        from scema_memory.interfaces.cli.render import show

        show(result, explain=explain, zone=zone)
    elif isinstance(result, Iterator):
        write_json((b"," * bool(n) + to_json(item) for n, item in enumerate(result)), b"[", b"]")
    else:
        write_json([to_json(result)])

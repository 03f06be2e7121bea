"""Starts the service. It always has a token, and binds loopback unless told otherwise."""

import os
import secrets
import signal
import socket
import sys
import webbrowser
from collections.abc import Sequence

from scema_memory.errors import InvalidInputError, ScemaError, missing_extra
from scema_memory.interfaces.mcp import warming
from scema_memory.store.memory_store import MemoryStore


def serve(
    store: MemoryStore,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    allow_host: Sequence[str] = (),
    browse: bool = False,
) -> None:
    try:
        import uvicorn

        from scema_memory.interfaces.http.app import create_app
    except ImportError:
        raise ScemaError(missing_extra("serving", "serve")) from None
    given = os.environ.get("SCEMA_TOKEN", "").strip()
    secret = given or secrets.token_urlsafe(24)
    everywhere = host in ("0.0.0.0", "::")
    app = create_app(store, secret, [*allow_host, *([] if everywhere else [host])])
    listener = _listen(host, port)
    name = "127.0.0.1" if everywhere else f"[{host}]" if ":" in host else host
    # A fragment is never sent to a server, so it reaches no log. A token from outside is not shown.
    link = f"http://{name}:{listener.getsockname()[1]}/" + ("" if given else f"#token={secret}")
    print(f"Serving {store.root} at {link}", flush=True)
    if browse and sys.stdout.isatty():
        webbrowser.open(link)
    # uvicorn raises the signal again when it has stopped; this lets the store close after that.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, server_header=False, ws="none"
    )
    with warming(store):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InvalidInputError(f"cannot listen on {host}:{port}: {error}; try --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

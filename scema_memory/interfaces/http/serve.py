"""Starts the service. It always has a token, and binds loopback unless told otherwise."""

import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence

from scema_memory.errors import InvalidInputError, ScemaError, missing_extra
from scema_memory.interfaces.mcp import warming
from scema_memory.store.memory_store import MemoryStore

_SECONDS_FOR_CLIENTS, _SECONDS_TO_END = 5, 8
_SWITCH_INTERVAL = 0.001  # seconds; with Python's 5 ms, one busy thread delays a recall a lot


def serve(
    store: MemoryStore,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    allow_host: Sequence[str] = (),
    browse: bool = False,
    **limits: int,
) -> None:
    try:
        import uvicorn

        from scema_memory.interfaces.http.app import create_app
        from scema_memory.interfaces.http.turns import Limits
    except ImportError:
        raise ScemaError(missing_extra("serving", "serve")) from None
    given = os.environ.get("SCEMA_TOKEN", "").strip()
    secret = given or secrets.token_urlsafe(24)
    everywhere = host in ("0.0.0.0", "::")
    if min(limits.values(), default=1) < 1:
        raise InvalidInputError("--max-waiting and --max-rate are at least 1")
    hosts = [*allow_host, *([] if everywhere else [host])]
    app = create_app(store, secret, hosts, Limits(**limits), with_workers=True)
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
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SECONDS_FOR_CLIENTS,
    )

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            _exit_after(_SECONDS_TO_END)
            await super().shutdown(sockets)

    sys.setswitchinterval(_SWITCH_INTERVAL)
    with warming(store):
        Server(config).run([listener])


def _exit_after(seconds: float) -> None:
    """A call may be stuck in a thread. Ending in the middle of one loses nothing acknowledged."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InvalidInputError(f"cannot listen on {host}:{port}: {error}; try --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

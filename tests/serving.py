"""The service on loopback, in a thread of the test's own process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from scema_memory import RemoteStore
from scema_memory.interfaces.http.app import create_app

SECRET = "a secret for tests"


@contextmanager
def served(store, wrap=lambda app: app, port=0, **how):
    """Yields the address. `wrap` puts something between the clients and the service."""
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = wrap(create_app(store, SECRET, **how))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", interface="asgi3", ws="none"))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def remote_twin(store, url):
    """It shows its root, so that a test can look at the files."""
    remote = RemoteStore(url, token=SECRET, namespace=store.namespace)
    remote.root = store.root
    return remote

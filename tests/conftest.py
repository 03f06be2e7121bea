import os
import shutil
import threading
import time
import warnings
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from scema_memory import MemoryStore
from tests.qdrant_stand_in import StandIn
from tests.support import SAMPLES, Clock, Words

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

REAL_SERVER = os.environ.get("SCEMA_TEST_QDRANT_URL")
for name in [name for name in os.environ if name.startswith("SCEMA_")]:
    del os.environ[name]
os.environ["TZ"] = "UTC"
time.tzset()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def crate(root):
    return shutil.copytree(SAMPLES / "crate", root)


@pytest.fixture
def opened(root, clock):
    """Opens stores, by default on the test's root, clock and a quick model, and closes them."""
    with ExitStack() as stack:

        def open_store(path=root, **arguments):
            model = {} if "dimension" in arguments else {"model": Words()}
            return stack.enter_context(MemoryStore(path, **{"clock": clock} | model | arguments))

        yield open_store


@pytest.fixture
def store(opened):
    return opened()


@pytest.fixture
def real(opened):
    """A store on the default model."""
    return opened(model=None)


class _OneAtATime:
    """qdrant-client's local mode, which is not made for threads, kept open between stores."""

    def __init__(self):
        from qdrant_client import QdrantClient

        self._client, self._lock = QdrantClient(":memory:"), threading.Lock()

    def close(self):
        pass

    def __getattr__(self, name):
        def call(*arguments, **named):
            with self._lock, warnings.catch_warnings(action="ignore"):
                return getattr(self._client, name)(*arguments, **named)

        return call


@pytest.fixture(params=["edge", "local mode", *(["server"] if REAL_SERVER else [])])
def engine(request, monkeypatch):
    """Puts every store of the test on each engine in turn."""
    if request.param == "local mode":
        client = _OneAtATime()
        monkeypatch.setattr("scema_memory.index.server.connection.connect", lambda _: client)
        monkeypatch.setenv("SCEMA_QDRANT_URL", "http://local-mode.invalid")
    if request.param != "server":
        yield request.param
        return
    from scema_memory.index.server.collections import Server, ServerEngine

    made, draft = [], ServerEngine.draft

    def noted(self, kind):
        made.append((self.root, self.settings, (collection := draft(self, kind))._name))
        return collection

    monkeypatch.setattr(ServerEngine, "draft", noted)
    monkeypatch.setenv("SCEMA_QDRANT_URL", REAL_SERVER)
    yield request.param
    for root, chosen, name in made:
        with closing(Server(root, chosen)) as server:
            server.drop(name)


@pytest.fixture
def qdrant():
    with StandIn() as server:
        yield server

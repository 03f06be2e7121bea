import os
import shutil
import time
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from scema_memory import MemoryStore
from scema_memory.index.server.engine import ServerEngine
from tests.qdrant_stand_in import StandIn
from tests.support import SAMPLES, Clock, Words

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

REAL_SERVER = os.environ.get("SCEMA_TEST_QDRANT_URL")
ENGINES = ["edge", "stand-in", *(["server"] if REAL_SERVER else [])]
CLUSTER = {"QDRANT_SHARDS": "6", "QDRANT_REPLICAS": "2"} if "," in (REAL_SERVER or "") else {}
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


@pytest.fixture(params=ENGINES)
def engine(request, monkeypatch):
    """Puts every store of the test on each engine in turn."""
    if request.param == "stand-in":
        monkeypatch.setenv("SCEMA_QDRANT_URL", request.getfixturevalue("qdrant").url)
    if request.param != "server":
        yield request.param
        return
    made, create = [], ServerEngine._create

    def noted(self, *arguments):
        made.append((self, config := create(self, *arguments)))
        return config

    monkeypatch.setattr(ServerEngine, "_create", noted)
    monkeypatch.setenv("SCEMA_QDRANT_URL", REAL_SERVER)
    for name, value in CLUSTER.items():
        monkeypatch.setenv(f"SCEMA_{name}", value)
    yield request.param
    for server, config in made:
        server.drop(config["metadata"]["name"])


@pytest.fixture
def qdrant():
    with StandIn() as server:
        yield server

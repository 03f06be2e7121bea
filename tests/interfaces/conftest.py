import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from tests.support import command


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """`demo --serve` on a free port."""
    words = command(tmp_path_factory.mktemp("unused"), "demo", "--serve", "--port", "0")
    errors = tmp_path_factory.mktemp("service") / "stderr"
    with (
        errors.open("w") as stderr,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=stderr, env=os.environ) as child,
    ):
        try:
            links = (re.search(rb"(http://\S+)/#token=(\S+)", line) for line in child.stdout)
            url, token = (part.decode() for part in next(filter(None, links)).groups())
            yield SimpleNamespace(url=url, token=token)
        finally:
            child.terminate()
        assert token.encode() not in child.stdout.read() + errors.read_bytes()
        assert "Traceback" not in errors.read_text()

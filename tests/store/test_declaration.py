"""A verb is declared once, and every front follows."""

import json
import subprocess
import sys

import pytest

from scema_memory.interfaces.cli.arguments import METHODS
from scema_memory.interfaces.http.description import description
from scema_memory.store.declaration import VERBS
from tests.support import PROJECT


def test_every_verb_reaches_http_and_the_command_line_with_its_arguments_described():
    api = json.loads(description())
    assert {f"/v1/{name.removesuffix('_file')}" for name in VERBS} <= api["paths"].keys()
    assert VERBS.keys() - METHODS.values() == {"remember_many"}
    assert all(a.description for verb in VERBS.values() for a in verb.arguments.values())
    believe = api["components"]["schemas"]["believe_arguments"]
    assert (
        believe["required"] == ["claim"]
        and "expires" in believe["properties"]["ttl"]["description"]
    )


PROGRAM = """
from scema_memory import AsyncMemoryStore, MemoryStore

async def use(store: MemoryStore, awaited: AsyncMemoryStore) -> list[str]:
    texts = [store.get("a").text, (await awaited.get("a")).text]
    store.remember("x", tags=("a", "b"), at="2026-01-01")
    store.remember("x", colour="red")  # type: ignore[call-arg]
    await awaited.recall("x", k="many")  # type: ignore[arg-type]
    return texts + [record.text async for record in awaited.records()]
"""


def test_a_type_checker_sees_the_real_signatures(tmp_path):
    """In strict mode, an ignore that is not needed is an error too."""
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    checked = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr

"""The docs' examples run, and what the docs name exists."""

import json
import re
import shlex

import pytest

from scema_memory import MemoryStore
from scema_memory.interfaces.cli.arguments import COMMANDS
from scema_memory.interfaces.cli.main import main
from scema_memory.settings import Settings
from scema_memory.tools import TOOLS
from scripts import reference
from tests.serving import SECRET, served
from tests.support import PROJECT, logs

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text(name):
    return (PROJECT / "docs" / name).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with MemoryStore(tmp_path / "served") as store, served(store) as url:
        monkeypatch.setenv("SCEMA_TOKEN", SECRET)
        exec("\n".join(blocks(page, "python")).replace("http://127.0.0.1:8765", url), {})
    assert undated(capsys.readouterr().out) == undated("".join(blocks(page, "output")))


def undated(printed):
    return re.sub(r"\d{4}-\d\d-\d\d", "DAY", printed)


def test_console_examples_run(root, monkeypatch):
    monkeypatch.setenv("SCEMA_ROOT", str(root))
    lines = [line for page in PAGES for b in blocks(page, "console") for line in b.splitlines()]
    commands = [shlex.split(line)[2:] for line in lines if line.startswith("$ scema-memory")]
    assert commands and [main(words) for words in commands] == [0] * len(commands)


def test_the_sample_line_is_what_we_write(store):
    store.remember("The deploy failed", id="e1", outcome="failed", subject="rpc")
    [sample] = blocks(PROJECT / "docs/log-format.md", "json")
    assert json.loads(logs(store.root)["episodic.jsonl"]) == json.loads(sample)


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    for link in re.findall(r"\]\(([^)]+)\)", prose):
        target, _, anchor = link.partition("#")
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor


def test_every_verb_tool_and_setting_is_documented():
    settings = text("memories.md") + text("qdrant.md")
    assert [verb for verb in COMMANDS if f"`{verb}`" not in text("command-line.md")] == []
    assert [tool for tool in TOOLS if f"`{tool}`" not in text("agents.md")] == []
    assert [name for name in Settings.model_fields if f"`{name}`" not in settings] == []


def test_the_reference_is_what_the_source_says():
    assert text("reference.md") == reference.page(), "run python scripts/reference.py"

"""The hooks and `connect`, on events, transcripts and settings that are made here."""

import io
import json
import shlex
import subprocess
import time
import tomllib

import pytest

from scema_memory.interfaces.agents import hook
from scema_memory.interfaces.agents.project import namespace_of
from scema_memory.interfaces.cli.main import main
from tests.exchange.test_chats_and_notes import claude_code, lines


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    settings = "scema_memory.interfaces.agents.connect.user_config_path"
    monkeypatch.setattr(settings, lambda name: tmp_path / "home" / name)
    return tmp_path / "shop"


@pytest.fixture
def memory(opened, project):
    return opened(model=None, clock=time.time).scoped(namespace_of(project))


@pytest.fixture
def spawned(monkeypatch):
    monkeypatch.setattr(hook, "spawn", lambda *arguments, **_: found.append(arguments))
    return (found := [])


@pytest.fixture
def fire(root, project, monkeypatch, capsys, spawned):
    def event(name, **fields):
        fields = {"hook_event_name": name, "session_id": "s", "cwd": str(project / "src")} | fields
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(fields).encode())))
        assert main(["--root", str(root), "hook"]) == 0
        out = capsys.readouterr().out
        return json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""

    return event


def test_nothing_is_given_twice_until_the_conversation_is_compacted(memory, fire):
    memory.believe("Amounts are whole cents")
    assert "whole cents" in fire("SessionStart", source="startup")
    memory.remember("The invoice amounts were rounded wrongly")
    asked = {"prompt": "why are the invoice amounts off?"}
    given = fire("UserPromptSubmit", **asked)
    assert "rounded" in given and "whole cents" not in given
    assert fire("UserPromptSubmit", **asked) == fire("SessionStart", source="resume") == ""
    assert "rounded" in fire("UserPromptSubmit", session_id="other", **asked)
    assert "whole cents" in fire("SessionStart", source="compact")


def test_stopping_stores_the_new_turns_and_an_erased_one_stays_gone(memory, fire, project, spawned):
    path = project / "transcript.jsonl"
    whole = lines(claude_code("user", "we deploy on Tuesdays"), claude_code("assistant", "noted"))
    path.write_text(whole[:-9])
    assert fire("Stop", transcript_path=str(path)) == "" and spawned
    assert fire("UserPromptSubmit", prompt="when do we deploy?") == ""  # the agent still sees it
    assert "Tuesdays" in fire("UserPromptSubmit", session_id="other", prompt="when do we deploy?")
    memory.erase(next(memory.records()).id)
    path.write_text(whole)
    fire("Stop", transcript_path=str(path))
    assert [record.text for record in memory.records()] == ["noted"]


def test_a_backlog_is_left_to_another_process(memory, fire, spawned):
    memory.remember_many({"text": f"red fox {n}"} for n in range(300))
    assert fire("UserPromptSubmit", prompt="red fox") == "" and len(spawned) == 1
    assert memory.lag() == 300


def test_a_failure_or_a_held_lock_leaves_only_a_trace(memory, fire, root, project, monkeypatch):
    assert fire("Stop", transcript_path=str(project / "missing")) == fire("Notification") == ""
    monkeypatch.setattr(hook, "_SECONDS_TO_STORE", 1)
    (project / "t").write_text(lines(claude_code("user", "hi")))
    memory.remember("x")
    with hook.disk.FolderLock(root / "memory"):
        assert fire("Stop", transcript_path=str(project / "t")) == ""
    trace = (root / "hooks" / "errors.log").read_text()
    assert "missing" in trace and "gave up" in trace
    assert main(["hook", "--no-such-option"]) == 1


def test_a_worktree_shares_its_repositorys_namespace(project, tmp_path):
    (tree := tmp_path / "other" / "shop").mkdir(parents=True)
    assert namespace_of(tree) != namespace_of(project)
    (tree / ".git").write_text(f"gitdir: {project}/.git/worktrees/shop\n")
    assert namespace_of(tree) == namespace_of(project)


THEIRS = {"mcpServers": {"x": {"command": "x"}}, "hooks": {"Stop": [{"hooks": [{"command": "é"}]}]}}
TOML = '# mine\nmodel = "m"\n\n[mcp_servers.x]\ncommand = "x"\n'


@pytest.mark.parametrize("agent", ["claude-code", "claude-desktop", "codex", "cursor"])
def test_connecting_keeps_all_else_and_can_be_undone(root, project, tmp_path, agent):
    def run(*words):
        assert main(["--root", str(root), "connect", agent, *words]) == 0
        return {p: p.read_text() for p in tmp_path.rglob("*") if p.suffix in (".json", ".toml")}

    assert run() == {}
    for path in run("--write"):
        path.write_text(TOML if path.suffix == ".toml" else json.dumps(THEIRS))
    written = run("--write")
    assert run("--write") == written and all("scema_memory" in text for text in written.values())
    for path, text in run("--remove").items():
        if path.suffix == ".toml":
            assert text.strip() == TOML.strip() and tomllib.loads(written[path])["model"] == "m"
        else:
            assert json.loads(text) == THEIRS


def test_the_written_hook_runs_in_the_servers_namespace(root, project, memory):
    memory.believe("Amounts are whole cents")
    main(["--root", str(root), "connect", "claude-code", "--write"])
    server = json.loads((project / ".mcp.json").read_text())["mcpServers"]["scema-memory"]
    hooks = json.loads((project / ".claude/settings.local.json").read_text())["hooks"]
    command = shlex.split(hooks["SessionStart"][0]["hooks"][0]["command"])
    assert command[1:-1] == server["args"][:-1]
    done = subprocess.run(
        command, input=b'{"hook_event_name": "SessionStart"}', capture_output=True
    )
    assert b"whole cents" in done.stdout


def test_settings_that_cannot_be_read_are_left_alone(root, project):
    (project / ".claude").mkdir()
    (project / ".claude/settings.local.json").write_text("{broken")
    assert main(["--root", str(root), "connect", "claude-code", "--write"]) == 2
    assert not (project / ".mcp.json").exists()

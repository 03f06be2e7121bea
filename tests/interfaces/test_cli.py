import json
import os
import subprocess
import time
from importlib.metadata import version

import pytest

from scema_memory.interfaces.cli.main import main
from scema_memory.interfaces.http.tokens import grant_of
from scema_memory.log.revocations import Revocations
from tests.support import SAMPLES, cli, cli_json, command, logs


@pytest.fixture
def run(root, capfd):
    def run(*words, status=0):
        assert main(["--root", str(root), *map(str, words)]) == status
        out, err = capfd.readouterr()
        return json.loads(out) if "--json" in words else err if status else out

    return run


SESSION = [
    (["remember", "deploy failed", "--id", "e", "--outcome", "failed", "--tag", "t"], "failed"),
    (["believe", "the gateway is slow", "--id", "b", "--metadata", '{"n": 2}'], "1 for"),
    (["support", "b", "--evidence", "trace"], "2 for"),
    (["contradict", "b"], "contested"),
    (["learn", "roll back", "freeze", "redeploy", "--id", "p", "--confidence", "0.6"], "freeze"),
    (["reinforce", "p", "--success"], "0.7"),
    (["reinforce", "p", "--failure", "--strategy", "success-rate"], "0.55"),
    (["decline", "d", "h", "switch", "--projected", "0.3", "--reason", "cost"], "unresolved"),
    (["branches", "--open"], "switch"),
    (["resolve", "d", "h", "-0.5"], "realised -0.5"),
    (["calibration"], "0.8"),
    (["update", "e", "--outcome", "abandoned"], "abandoned"),
    (["set-ttl", "e", "none"], "deploy failed"),
    (["relate", "e", "p", "fixed_by"], "fixed_by"),
    (["relations", "p", "--direction", "incoming"], "fixed_by"),
    (["recall", "why did the deploy fail?", "-k", "1", "--related", "--explain"], "roll back"),
    (["recall", "--all", "--where", '{"n": {"$gt": 1}}'], "gateway"),
    (["context", "slow gateway"], "<memories>"),
    (["get", "b"], "trace"),
    (["history", "p"], "reinforcement"),
    (["records", "--kind", "semantic"], "gateway"),
    (["forget", "b"], "gateway"),
    (["erase", "b", "--yes"], "memories"),
    (["namespaces"], "default"),
    (["sync"], "lag"),
    (["stats"], "all-MiniLM-L6-v2"),
    (["rebuild"], "embedded"),
    (["verify"], "ok"),
]


@pytest.mark.parametrize("as_json", [False, True])
def test_every_verb_answers_for_people_and_as_json(run, as_json):
    for words, expected in SESSION:
        said = json.dumps(run(*words, "--json")) if as_json else run(*words)
        assert expected in said, words


def test_recall_prints_an_array_of_hits(run):
    run("remember", "alpha", "--id", "a")
    [hit] = run("recall", "alpha", "--json")
    assert {"id", "kind", "text", "record", "score", "relevance", "confidence"} <= hit.keys()


@pytest.mark.parametrize(
    "words",
    [
        ["remember", ""],
        ["remember", "x", "--at", "01/02/2026"],
        ["remember", "x", "--metadata", "{"],
        ["recall", "--colour", "red"],
        ["import", "no-such-file"],
        ["learn", "x", "y", "--confidence", "2"],
    ],
)
def test_bad_input_gives_one_plain_message(run, root, words):
    message = run(*words, status=2)
    assert message.startswith("scema-memory: ") and message.count("\n") == 1
    assert not root.exists()


def test_stored_text_cannot_drive_the_terminal(run):
    nasty = "[bold]x\x1b]0;title\x07\x9b2J\r"
    run("decline", nasty, nasty, nasty, "--projected", "1", "--reason", nasty, "--id", nasty)
    for words in (["recall"], ["get", nasty], ["history", nasty], ["calibration"], ["branches"]):
        assert "[bold]" in (said := run(*words)) and not set(said) & set("\x1b\x07\x9b\r")
    assert "\x9b" not in run("export") + run("snapshot") + run("records")


def test_erasing_asks_first(root):
    cli(root, "remember", "x", "--id", "a")
    for answer in (b"", b"n\n"):
        assert (
            cli(root, "erase", "a", input=answer).returncode == 2 and logs(root)["episodic.jsonl"]
        )
    assert cli(root, "erase-namespace", "default", input=b"y\n").returncode == 0
    assert logs(root) == {"episodic.jsonl": b""}


@pytest.mark.parametrize("verb", ["import", "restore"])
def test_a_missing_file_is_bad_input(root, verb):
    done = cli(root, verb, "missing.json")
    assert done.returncode == 2 and b"cannot read 'missing.json'" in done.stderr


def test_export_and_snapshot_travel_through_pipes(root, tmp_path):
    assert cli_json(root, "import", SAMPLES / "mem0.json")["namespaces"] == {"u1": 1, "u2": 1}
    assert cli_json(tmp_path / "b", "import", "-", input=cli(root, "export").stdout)["added"] == 2
    assert cli(root, "--namespace", "u1", "export").stdout.count(b"\n") == 1
    snapshot = cli(root, "snapshot", "--namespace", "u1").stdout
    assert cli_json(root, "restore", "-", input=snapshot) == {"lines_appended": 1}


def test_zone_and_locale_change_no_byte(tmp_path):
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "TZ": "Asia/Kolkata"}
    results = []
    for name, env in (("a", {"TZ": "UTC"}), ("b", plain)):
        words = ("remember", "café 数据", "--id", "a", "--at", "2026-01-01T00:00")
        assert cli(tmp_path / name, *words, env=env).returncode == 0
        found = cli(tmp_path / name, "recall", "数据", "--now", "2026-02-01", "--json", env=env)
        results.append((logs(tmp_path / name), found.stdout))
    assert results[0] == results[1] and "café".encode() in results[1][1]


def test_the_root_is_the_variable_then_the_local_folder_then_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / "data")
    main(["remember", "1"])
    os.mkdir(".scema")
    main(["remember", "2"])
    monkeypatch.setenv("SCEMA_ROOT", "named")
    main(["remember", "3"])
    texts = [
        json.loads(logs(r)["episodic.jsonl"])["body"]["what"] for r in ("data", ".scema", "named")
    ]
    assert texts == ["1", "2", "3"]


def test_the_demo_shows_recall_decay_and_a_rebuild(root):
    told = cli_json(root, "demo", env={"SCEMA_QDRANT_URL": "http://not-for-the-demo.invalid"})
    assert told["recall"][0]["id"] == told["decay"][0]["id"] == "outage-212"
    assert told["decay"][0]["confidence"] < told["recall"][0]["confidence"]
    assert told["rebuild"] == {"points": 13, "embedded_again": 0, "same_answers": True}
    assert not root.exists()


def test_a_token_is_limited_to_the_namespace_however_that_is_set(run, root, monkeypatch):
    monkeypatch.setenv("SCEMA_TOKEN", "secret")

    def limit(*words):
        return grant_of(
            "secret", run("token", *words).strip().encode(), Revocations(root)
        ).namespace

    assert (limit("--namespace", "alice"), limit()) == ("alice", None)
    monkeypatch.setenv("SCEMA_NAMESPACE", "alice")
    assert limit() == "alice"


def test_a_backup_is_whole_whatever_the_default_namespace(run, root):
    for name in "ab":
        run("remember", "x", "--namespace", name)
    (root / "memory.toml").write_text('namespace = "a"')
    assert run("export").count("\n") == 2


@pytest.mark.parametrize("verb", ["export", "verify", "snapshot", "rebuild"])
def test_a_mistyped_root_is_not_an_empty_store(run, verb):
    assert "no store at" in run(verb, status=1)


def test_a_year_is_not_a_second_of_1970(run):
    assert "could be a date" in run("remember", "x", "--at", "2026", status=2)
    for at in ("20260101", "1767225600", "1 Jan 2026"):
        assert run("remember", "x", "--at", at, "--json")["at"] == 1767225600


def test_restoring_over_another_namespace_asks_first(run, root, tmp_path):
    for name in ("alice", "bob"):
        run("remember", name, "--namespace", name)
    (tmp_path / "hers").write_text(run("snapshot", "--namespace", "alice"))
    words, before = ("restore", tmp_path / "hers", "--namespace", "bob"), logs(root)
    assert cli(root, *words, input=b"n\n").returncode == 2 and logs(root) == before
    assert cli_json(root, *words, input=b"y\n") == {"lines_appended": 2}


def test_the_version(root):
    assert cli(root, "--version").stdout.split() == [
        b"scema-memory",
        version("scema-memory").encode(),
    ]


@pytest.mark.parametrize("delay", [0.9, 1.2, 1.5])
def test_mcp_exits_cleanly_when_its_client_leaves_while_it_warms_up(run, root, delay):
    run("remember", "x")
    with subprocess.Popen(command(root, "mcp"), stdin=subprocess.PIPE) as server:
        time.sleep(delay)
    assert server.returncode == 0

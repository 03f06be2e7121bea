"""An acknowledged write is there once and in order; any other is whole or absent."""

import errno
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scema_memory import MemoryStore, StorageError, UpgradeNeededError
from tests.support import START, ids, logs, python


def line(id, what="text", **more):
    fields = {"id": id, "kind": "episodic", "at": START, "body": {"body": "episode", "what": what}}
    return json.dumps(fields | more, ensure_ascii=False).encode()


@pytest.fixture
def log(root):
    (root / "memory").mkdir(parents=True)
    return root / "memory/episodic.jsonl"


def test_the_last_line_cut_at_every_byte(log, opened):
    first, last = line("a") + b"\n", line("b", "é→😀") + b"\n"
    store = opened()
    for cut in range(len(last) + 1):
        log.write_bytes(first + last[:cut])
        whole = cut >= len(last) - 1
        assert store.stats().corrupt_lines == int(cut > 0 and not whole)
        store.remember("after", id="c")
        store.close()
        assert ids(store.records()) == (["a", "b", "c"] if whole else ["a", "c"])
        assert log.read_bytes().startswith(first + last[:cut])


def test_a_torn_line_that_another_program_finishes_counts(log, store):
    log.write_bytes(line("a")[:30])
    assert store.stats().corrupt_lines == 1
    with open(log, "ab") as file:
        file.write(line("a")[30:] + b"\n")
    assert (store.stats().corrupt_lines, ids(store.records())) == (0, ["a"])


def test_odd_but_good_lines_are_read_and_bad_ones_are_named(log, store):
    text = "one\u2028two\x85three"
    bad = [
        b"\xff\xfe",
        b"[]",
        line("x", at=10**30),
        line("y").replace(b'"at"', b'"metadata": {"n": 1e999}, "at"'),
        line("z", kind="semantic"),
        line("ghost", body={"body": "forgetting"}),
        b"\0" * 50,
    ]
    log.write_bytes(b"\r\n".join([b"\xef\xbb\xbf" + line("a", text), b"", line("b", new=1), *bad]))
    store.remember(text, id="c")
    assert [(r.id, r.text) for r in store.records()] == [("a", text), ("b", "text"), ("c", text)]
    report = store.verify()
    assert report.ok
    assert [(c.file, c.line) for c in report.corrupt] == [(str(log), n) for n in range(4, 11)]


@pytest.mark.parametrize("body", [{"body": "episode", "what": "x"}, {"body": "dream"}])
def test_a_newer_format_asks_for_an_upgrade(log, store, body):
    log.write_bytes(line("a", v=99, body=body) + b"\n")
    for verb in (store.recall, lambda: store.remember("x")):
        with pytest.raises(UpgradeNeededError, match="upgrade"):
            verb()


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
_FIELDS = [*json.loads(line("")), "ns", "seq", "nth", "revision", "session", "embedding", "past"]
_FIELDS += ["metadata", "expires_at", "confidence", "subject", "source", "tags", "supersedes"]
_MUTATED = st.builds(lambda k, v: line(**{"id": "m", k: v}), st.sampled_from(_FIELDS), _JSON)


@settings(max_examples=60)
@given(st.lists(st.binary() | _MUTATED, max_size=12))
def test_no_line_hides_a_good_one(tmp_path_factory, junk):
    root = tmp_path_factory.mktemp("fuzz")
    (root / "memory").mkdir()
    (root / "memory/episodic.jsonl").write_bytes(b"\n".join([line("first"), *junk, line("last")]))
    with MemoryStore(root, dimension=2) as store:
        store.remember("text", id="ours")
        assert {"first", "last", "ours"} <= set(ids(store.recall(k=None)))
        assert {"first", "last", "ours"} <= set(ids(store.recall("text", k=50)))


@pytest.mark.parametrize("call", ["write", "fsync"])
@pytest.mark.parametrize("failing", range(4))
def test_a_failed_write_or_sync_is_never_acknowledged(store, monkeypatch, call, failing):
    store.root.joinpath("memory").mkdir(parents=True)
    real, calls, acknowledged = getattr(os, call), iter(range(99)), []

    def flaky(*arguments):
        if next(calls) == failing:
            raise OSError(errno.EIO, "Input/output error")
        return real(*arguments)

    monkeypatch.delattr("fcntl.F_FULLFSYNC", raising=False)
    monkeypatch.setattr(os, call, flaky)
    for id in "abcde":
        try:
            acknowledged.append(store.remember("text", id=id).id)
        except StorageError as error:
            assert "Input/output" in str(error)
    assert len(acknowledged) == 4
    assert (ids(store.records()), store.stats().corrupt_lines) == (acknowledged, 0)


def test_a_full_disk_gives_a_clear_error_and_then_all_works_again(root):
    done = python(
        """
import resource, signal, sys
from scema_memory import MemoryStore, StorageError
from tests.support import Words
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
store = MemoryStore(sys.argv[1], model=Words())
store.remember("before", id="a")
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, -1))
for verb in (lambda: store.remember("x" * 2000), lambda: store.recall("before"), store.rebuild):
    try:
        verb()
    except StorageError as error:
        print("free space" in str(error))
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
store.remember("after", id="b")
print(*(hit.id for hit in store.recall("after")), store.verify().ok, store.stats().corrupt_lines)
""",
        root,
    )
    assert done.stdout.split() == ["True", "True", "True", "b", "a", "True", "0"], done.stderr


def test_a_read_only_root_can_be_recalled_and_refuses_writes(opened, root, monkeypatch):
    opened().remember("alpha", id="a")
    before = sorted(root.rglob("*"))
    with monkeypatch.context() as patched:  # permissions do not bind the superuser
        patched.setattr(os, "access", lambda path, mode: False)
        store = opened()
    assert ids(store.recall("alpha")) == ["a"]
    with pytest.raises(StorageError, match="read-only"):
        store.remember("beta")
    assert sorted(root.rglob("*")) == before


def test_a_clock_that_goes_backwards_reorders_nothing(store, clock):
    store.learn("p", [], id="p")
    store.remember("gone", id="e")
    store.set_ttl("e", 0)
    clock.now -= 1000
    store.reinforce("p", True)
    assert (store.get("p").last_used_at, ids(store.recall("p"))) == (START, ["p"])
    assert store.recall(as_of=START - 500) == []
    assert [json.loads(x)["seq"] for x in logs(store.root)["procedural.jsonl"].splitlines()] == [
        1,
        4,
    ]

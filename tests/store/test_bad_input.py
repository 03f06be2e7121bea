import pytest

from scema_memory import InvalidInputError, NotFoundError
from tests.support import logs, python

NAN, MIB = float("nan"), 1 << 20
LOOP = {}
LOOP["self"] = [LOOP, LOOP]


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda s: s.remember(""), "text is empty"),
        (lambda s: s.remember(5), "string"),
        (lambda s: s.remember("é" * (MIB // 2 + 1)), "limit"),
        (lambda s: s.remember("a\ud800"), "(?i)unicode"),
        (lambda s: s.remember("x", tags=["\ud800"]), "(?i)unicode"),
        (lambda s: s.remember("x", evidence=["\ud800"]), "(?i)unicode|surrogate"),
        (lambda s: s.remember("x", metadata={"k": "\ud800"}), "(?i)unicode"),
        (lambda s: s.remember("x", outcome="won"), "outcome.*won"),
        (lambda s: s.remember("x", tags="one"), "tags"),
        (lambda s: s.remember("x", colour="red"), "colour"),
        (lambda s: s.remember("x", id=""), "id"),
        (lambda s: s.remember("x", id="b"), "'b'.*semantic"),
        (lambda s: s.remember("x", at="01/02/2026"), "ISO 8601"),
        (lambda s: s.remember("x", at=1767225600000), "milliseconds"),
        (lambda s: s.remember("x", at=10**400), "Unix seconds"),
        (lambda s: s.remember("x", at=NAN), "at"),
        (lambda s: s.remember("x", ttl=-1), "ttl"),
        (lambda s: s.remember("x", ttl=float("inf")), "ttl"),
        (lambda s: s.remember("x", metadata={"k": NAN}), "metadata"),
        (lambda s: s.remember("x", metadata={"k": object()}), "metadata"),
        (lambda s: s.remember("x", metadata={"k": {1: 2}}), "keys must be strings"),
        (lambda s: s.remember("x", metadata={"k": "v" * 65_536}), "limit"),
        (lambda s: s.remember("x", metadata=nested(33)), "32 levels"),
        (lambda s: s.remember("x", metadata=LOOP), "limit"),
        (lambda s: s.remember("x", embedding=[1.0]), "dimension 1.* 256"),
        (lambda s: s.remember("x", embedding=[1e39] * 256, ttl=0), "finite"),
        (lambda s: s.remember("x", id="e", supersedes="e"), "itself"),
        (lambda s: s.believe("x", support=-1), "support"),
        (lambda s: s.learn("x", "one step"), "steps"),
        (lambda s: s.learn("x", [], confidence=1.1), "confidence.*1.1"),
        (lambda s: s.learn("x", [], confidence=NAN), "confidence"),
        (lambda s: s.decline("d", "h", "x", projected=NAN, reason="r"), "projected"),
        (lambda s: s.resolve("", "h", 1), "decision"),
        (lambda s: s.reinforce("b", True), "procedure.*'b'"),
        (lambda s: s.support("p"), "belief.*'p'"),
        (lambda s: s.update("b", outcome="failed"), "'outcome' cannot"),
        (lambda s: s.update("b", text=" "), "empty"),
        (lambda s: s.update("b", support=9), "support"),
        (lambda s: s.relate("b", "p", ""), "type"),
        (lambda s: s.get("\ud800"), "(?i)unicode"),
        (lambda s: s.recall(""), "query is empty"),
        (lambda s: s.recall("x", k=10_001), "10,000"),
        (lambda s: s.recall("x", k=None), "10,000"),
        (lambda s: s.recall(k=-1), "k"),
        (lambda s: s.recall(tag="t"), "tag"),
        (lambda s: s.recall(kinds=["belief"]), "belief"),
        (lambda s: s.recall(where={"a": {"$like": 1}}), r"\$like"),
        (lambda s: s.recall(where={"$or": []}), r"\$or"),
        (lambda s: s.recall(where={"a": {"$in": 1}}), "list"),
        (lambda s: s.restore(b"{}"), "snapshot"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(store, call, names):
    store.believe("b", id="b")
    store.learn("p", [], id="p")
    before = logs(store.root)
    with pytest.raises(InvalidInputError, match=names) as raised:
        call(store)
    assert len(str(raised.value)) < 500
    assert logs(store.root) == before


def test_an_unknown_id_is_named(store):
    store.believe("b", id="b")
    for call in (lambda: store.relate("b", "no", "t"), lambda: store.believe("x", supersedes="no")):
        with pytest.raises(NotFoundError, match="'no'"):
            call()
    assert len(store.history("b")) == store.stats().total == 1


@pytest.mark.parametrize(
    "settings", [{"decay": 2.1}, {"decay": {"dreams": 1}}, {"model": 3}, {"x": 1}]
)
def test_a_bad_setting_is_refused_at_once(opened, settings):
    with pytest.raises(InvalidInputError):
        opened(**settings)


def test_what_is_at_the_limits_is_kept_whole(store):
    text = "\x01" * (MIB - 7) + " needle"
    store.remember(text, id="big", metadata=nested(32))
    assert (store.recall("needle")[0].text, store.get("big").metadata) == (text, nested(32))


@pytest.mark.parametrize(
    "name", ["../../escape", "/etc/passwd", "a\0b", "' OR 1=1 --", "%", "名前"]
)
def test_an_id_or_namespace_is_only_ever_a_name(store, tmp_path, name):
    handle = store.scoped(name)
    handle.believe("alpha", id=name, tags=[name], session=name, subject=name)
    handle.support(name)
    store.believe("alpha", id="other")
    store.rebuild()
    [hit] = handle.recall("alpha", tags=[name], subject=name)
    assert (hit.id, hit.record.body.support) == (name, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["root"]


def test_a_giant_or_deep_line_costs_bounded_memory(root, tmp_path):
    """The process may use 200 MB beyond what it starts with; the giant line alone has 400."""
    (root / "memory").mkdir(parents=True)
    good = b'{"id":"e","kind":"episodic","at":1,"body":{"body":"episode","what":"kept"}}\n'
    with open(root / "memory/episodic.jsonl", "wb") as file:
        file.writelines([b'{"text":"', *[b"x" * MIB] * 400, b'"}\n', b"[" * MIB, b"\n", good])
    (tmp_path / "deep").write_bytes(b'{"text":"x","a":' + b"[" * MIB)
    done = python(
        """
import resource, sys
from scema_memory import InvalidInputError, MemoryStore
store = MemoryStore(sys.argv[1])
if sys.platform == "linux":
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
print(store.get("e").text, store.stats().corrupt_lines)
for file in (store.root / "memory/episodic.jsonl", sys.argv[2]):
    try:
        store.import_file(file)
    except InvalidInputError as error:
        print(error)
""",
        root,
        tmp_path / "deep",
    )
    (root / "memory/episodic.jsonl").unlink()
    assert done.stdout.splitlines() == [
        "kept 2",
        "line 1: the row is over the limit of 8,388,608 bytes",
        "line 1: nested too deeply",
    ], done.stderr

import io
import json

import pytest
from pydantic_core import to_json

from scema_memory import InvalidInputError
from tests.support import DAY, SAMPLES, START, ids, logs

MEM0 = json.loads((SAMPLES / "mem0.json").read_text())
GRAPH = [json.loads(line) for line in (SAMPLES / "mcp-memory.json").read_text().splitlines()]


def load(store, content):
    data = content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()
    written, before = store.import_file(io.BytesIO(data)), logs(store.root)
    assert store.import_file(io.BytesIO(data)).added == 0 and logs(store.root) == before
    return written


def test_export_then_import_loses_nothing(crate, store, opened, clock, tmp_path):
    alice = store.scoped("alice")
    alice.learn("p", ["s"], id="p", ttl=9 * DAY, embedding=[1.0] * 256, metadata={"a": [1]})
    alice.reinforce("p", True)
    alice.reinforce("p", True)
    alice.believe("old", id="old")
    alice.relate("p", "old", "t", {"n": 1})
    clock.now += DAY
    alice.believe("new", id="new", supersedes="old")
    alice.forget("new")
    exported = b"".join(store.export(all_namespaces=True))
    other = opened(tmp_path / "other")
    load(other, exported)
    assert load(store, exported).added == 0
    for as_of in (None, START):
        for name in ("default", "alice"):
            ours, theirs = store.scoped(name), other.scoped(name)
            assert ours.recall("p", k=99, as_of=as_of, related=True) == theirs.recall(
                "p", k=99, as_of=as_of, related=True
            )
            assert ours.calibration(as_of=as_of) == theirs.calibration(as_of=as_of)
    assert len(other.scoped("alice").history("new")) == 2
    assert b"alice" not in b"".join(store.export())


def test_hits_import_as_the_memories_that_they_show(store, opened, tmp_path):
    store.reinforce(store.learn("roll back", ["freeze"]).id, True)
    load(other := opened(tmp_path / "other"), to_json(store.recall("roll back")))
    assert list(other.records()) == list(store.records())


def test_a_crates_log_imports_with_its_repeated_ids_apart(store):
    whole = (SAMPLES / "crate/memory/episodic.jsonl").read_bytes().rpartition(b"\n")[0]
    assert load(store, whole).added == store.stats().total == 3


@pytest.mark.parametrize(
    "content", [MEM0, MEM0["results"], {"count": 2, "records": MEM0["results"]}]
)
def test_mem0s_export(store, content):
    load(store, content)
    [one], [two] = (list(store.scoped(name).records()) for name in ("u1", "u2"))
    assert (one.at, one.metadata) == (1773037800, {"topic": "travel", "hash": "0c5e1f"})
    assert (two.at, two.source, two.session) == (1775037600, "planner", "trip-7")
    assert one.text == two.text == "Prefers window seats on long flights"


@pytest.mark.parametrize(
    "content",
    [(SAMPLES / "mcp-memory.json").read_bytes(), {"relations": GRAPH[2:], "entities": GRAPH[:2]}],
)
def test_the_mcp_reference_servers_file(store, content):
    load(store, content)
    assert {(record.subject, record.text) for record in store.records()} == {
        *(("billing", text) for text in ("billing (service)", *GRAPH[0]["observations"])),
        *(("ledger", "ledger (service)"), ("mailer", "mailer")),
    }
    edges = store.relations("billing")
    assert [(edge.type, edge.to_id) for edge in edges] == [
        ("writes_to", "ledger"),
        ("calls", "mailer"),
    ]


def test_flat_rows_get_stable_ids_and_keep_unknown_fields(store, clock):
    data = b'\xef\xbb\xbf{"text":"ok"}\r\n\r\n{"text":"ok"}\r\n'
    data += b'{"ID":7,"Text":"x","mood":"calm","n":null,"at":""}'
    assert load(store, data).added == 3
    assert (store.get("7").metadata, store.stats().lag) == ({"mood": "calm", "n": None}, 0)
    store.forget("7")
    clock.now += DAY
    assert load(store, data + b'\n{"text":"more"}').added == 1
    assert "7" not in ids(store.records())


@pytest.mark.parametrize(
    "at",
    [
        START,
        START * 1000,
        START * 10**6,
        str(START),
        "2026-01-01",
        "2026-01-01 01:00:00+01:00",
        "2026/01/01",
        "1 Jan 2026",
        "January 1, 2026 00:00",
        "Thu, 01 Jan 2026 00:00:00 GMT",
    ],
)
def test_times_in_any_plain_form(store, at):
    load(store, [{"text": "x", "id": "a", "at": at}])
    assert store.get("a").at == START


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b'{"text":"x","at":"01/02/2026"}', "line 3: .*01/02/2026.*ISO 8601"),
        (b'{"text":"x","at":20260101}', "line 3: at: 20260101 could be a date"),
        (b'{"text":"x","at":46023}', "line 3: at: 46023"),
        (b'{"title":"x"}', 'line 3: the row has no "text".*title'),
        (b'{"text":"x","text":"y"}', "line 3: the key 'text' appears twice"),
        (b'{"text":"x","n":NaN}', "line 3: not valid JSON"),
        (b'{"text":"x","n":1e999}', "line 3: metadata"),
        (b'{"text":"half \\ud83d"}', "line 3: a lone surrogate"),
        (b'{"text":"x","supersedes":"nothing"}', "line 3: supersedes"),
        (b'{"text":"x"', "line [34]: not valid JSON"),
        (b"5", "line 3: expected an object"),
        (b'{"text":"caf\xe9"}', "not UTF-8"),
        (b'{"id":"x","kind":"semantic","at":1,"body":{"body":"forgetting"}}', "line 3: it changes"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_before_anything_is_written(store, row, message):
    with pytest.raises((InvalidInputError, LookupError), match=message):
        store.import_file(io.BytesIO(b'{"text":"fine"}\n\n' + row + b"\n"))
    assert not store.root.exists()


def test_a_scoped_handle_imports_into_no_other_namespace(store):
    with pytest.raises(InvalidInputError, match="line 3.*'u1'"):
        store.scoped("u2").import_file(SAMPLES / "mem0.json")
    assert not store.root.exists()


def test_an_array_on_one_long_line_is_read_across_blocks(store):
    rows = [{"text": f"é{n} " * 50, "n": n + 0.5, "on": True} for n in range(3000)]
    assert load(store, json.dumps(rows).encode()).added == 3000
    assert sorted(record.metadata["n"] for record in store.records()) == [r["n"] for r in rows]


def test_printed_records_neither_revive_nor_roll_back(store):
    store.remember("gone", id="g")
    store.learn("p", ["s"], id="p")
    printed = [record.model_dump(mode="json") for record in store.records()]
    store.forget("g")
    store.reinforce("p", True)
    assert load(store, printed).added == 0


def test_rows_that_repeat_an_id_end_at_the_last_and_a_zero_ttl_acts_once(store):
    store.remember("old", id="a")
    rows = [{"id": "st", "text": text} for text in ("up", "down", "up")]
    load(store, [*rows, {"id": "a", "text": "x", "ttl": 0}])
    store.remember("new", id="a")
    assert load(store, [{"id": "a", "text": "x", "ttl": 0}]).added == 0
    assert [record.text for record in store.records()] == ["new", "up"]


def test_crate_lines_from_several_files_are_never_merged_and_odd_ones_survive_export(
    store, opened, tmp_path
):
    def line(id, kind, body):
        return {"id": id, "kind": kind, "at": 1, "body": body}

    for what in ("first", "second", " "):
        load(store, line("e1", "episodic", {"body": "episode", "what": what}))
    load(store, line("e1", "semantic", {"body": "belief", "claim": "third"}))
    with open(store.root / "memory/semantic.jsonl", "a") as log:
        print(json.dumps(line("", "semantic", {"body": "belief", "claim": "no id"})), file=log)
    other = opened(tmp_path / "other")
    other.import_file(io.StringIO(b"".join(store.export()).decode()))
    assert len(list(store.records())) == 5 and list(other.records()) == list(store.records())


def everything(store):
    spaces = map(store.scoped, store.namespaces())
    return {s.namespace: sorted((h.text, h.record.at) for h in s.recall(k=None)) for s in spaces}


@pytest.mark.parametrize(
    "row",
    [
        lambda user: {"memory": "tea", "userId": user, "createdAt": "2025-01-01T00:00:00.000Z"},
        lambda user: {"text": "tea", "user_id": user, "metadata": {"created_at": "2025-01-01"}},
        lambda user: {"data": "tea", "User ID": user, "Created At": 1735689600000},
        lambda user: {"content": "tea", "metadata": {"user_id": user}, "date": "1 Jan 2025"},
    ],
)
def test_each_users_rows_go_to_their_namespace_with_their_date(store, row):
    load(store, {"count": 2, "data": [row("u1"), row("u2")]})
    assert everything(store) == {name: [("tea", START - 365 * DAY)] for name in ("u1", "u2")}


def test_what_mem0_has_ended_stays_hidden(store, clock):
    rows = {
        "live": {"session_id": "s"},
        "today": {"expiration_date": "2026-01-01"},
        "expired": {"expiration_date": "2025-12-31"},
        "replaced": {"replaced_by": "live"},
        "deleted": {"state": "deleted"},
    }
    load(store, [{"id": id, "memory": id} | more for id, more in rows.items()])
    assert sorted(ids(store.recall())) == ["live", "today"]
    assert (store.get("live").session, store.get("replaced").superseded_at) == ("s", START)
    clock.now += DAY
    assert ids(store.recall()) == ["live"]


def test_mem0s_relations_go_to_the_files_one_user(store):
    relations = [{"source": "ada", "relationship": "likes", "destination": "tea"}]
    with pytest.raises(InvalidInputError, match="several users"):
        load(store, MEM0 | {"relations": relations})
    load(store, {"results": MEM0["results"][:1], "relations": relations})
    assert [(edge.type, edge.to_id) for edge in store.scoped("u1").relations("ada")] == [
        ("likes", "tea")
    ]


def test_other_mcp_servers_headers_and_observations(store):
    observations = [{"text": "runs nightly", "timestamp": "2025-01-01"}, "", "is slow"]
    entity = {"type": "entity", "name": "job", "entityType": "cron", "observations": observations}
    load(store, [{"type": "_aim", "source": "mcp-knowledge-graph"}, entity])
    assert everything(store)["default"] == [
        *(("is slow", START), ("job (cron)", START), ("runs nightly", START - 365 * DAY))
    ]


def test_a_second_chat_keeps_the_turns_that_it_shares_with_the_first(store):
    def chat(*turns):
        return load(store, [{"text": turn} for turn in turns]).added

    assert chat("Hi", "Book a table", "Thanks", "Bye") == 4
    assert chat("Hi", "Find a plumber", "Today please", "Thanks") == 4
    assert chat("Hi", "Book a table", "For two", "Thanks", "Bye", "Wait") == 2
    assert chat("Book a table", "Thanks") == 0


def test_a_wrapper_of_any_size_streams_and_a_row_may_have_such_a_field(opened):
    rows = [{"id": str(n), "text": "x" + " " * 900_000} for n in range(10)]
    store = opened(dimension=2)
    assert load(store, {"next": None, "results": rows}).added == 10
    load(store, {"data": [{"n": 1}], "id": "row", "text": "mine"})
    assert store.get("row").metadata == {"data": [{"n": 1}]}


def rows_of(*rows):
    return io.BytesIO("\n".join(map(json.dumps, rows)).encode())


def test_only_mem0s_rows_are_ended_by_their_state(store):
    ended = {"state": "deleted", "expiration_date": "2020-01-01"}
    forever = {"memory": "c", "expiration_date": "9999-12-31"}
    store.import_file(rows_of({"text": "a"} | ended, {"memory": "b", "is_deleted": 1}, forever))
    assert sorted(record.text for record in store.records()) == ["a", "c"]


def test_two_short_chats_keep_the_turns_that_they_share(store):
    for errand in ("book Rome", "cancel the gym"):
        store.import_file(rows_of({"text": "hi"}, {"text": errand}, {"text": "thanks"}))
    assert len(list(store.records())) == 6

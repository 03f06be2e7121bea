"""Each sample is written here, from the facts of its format."""

import io
import json
import zipfile

import pytest

from scema_memory import InvalidInputError
from tests.support import START, cli_json, logs

AT = "2026-01-01T00:00:00Z"
SECRET = "ghp_" + "a1B2" * 9


def node(parent, role, text, sort="text"):
    content = {"content_type": sort, "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content}}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def claude_code(role, content, **more):
    entry = {"parentUuid": None, "type": role, "sessionId": "s", "uuid": str(content)[:40]}
    return entry | {"timestamp": AT, "message": {"role": role, "content": content}} | more


def codex(role, text):
    payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
    return {"timestamp": AT, "type": "response_item", "payload": payload}


def claude(uuid, parent, sender, text):
    return {
        "uuid": uuid,
        "parent_message_uuid": parent,
        "sender": sender,
        "text": text,
        "created_at": AT,
    }


CHATGPT = {"title": "t", "create_time": START, "id": "s", "current_node": "kept"}
CHATGPT["mapping"] = {
    "root": {"message": None, "parent": None},
    "system": node("root", "system", "be kind"),
    "asked": node("system", "user", f"use {SECRET}"),
    "thought": node("asked", "assistant", "hm", "thoughts"),
    "kept": node("thought", "assistant", "done\ue200cite\ue202turn0\ue201"),
    "dropped": node("asked", "assistant", "no"),
}
CLAUDE = [
    claude("1", "0", "human", f"use {SECRET}"),
    claude("2", "1", "assistant", "no"),
    claude("3", "1", "assistant", "done"),
]
CHATS = {
    "chatgpt": json.dumps([CHATGPT]),
    "claude": json.dumps([{"uuid": "s", "chat_messages": CLAUDE}], indent=1),
    "claude-code": lines(
        {"type": "summary", "summary": "x", "leafUuid": "1"},
        claude_code("user", "a caveat", isMeta=True),
        claude_code("user", f"use {SECRET}<system-reminder>x</system-reminder>"),
        claude_code("assistant", [{"type": "text", "text": "done"}]),
    )
    + '{"torn',
    "codex": lines(
        {"timestamp": AT, "type": "session_meta", "payload": {"id": "s"}},
        codex("user", "<environment_context>x</environment_context>"),
        codex("user", f"use {SECRET}"),
        {
            "timestamp": AT,
            "type": "event_msg",
            "payload": {"type": "agent_message", "message": "done"},
        },
        codex("assistant", "done"),
    ),
}


def standing(store):
    return [hit.text for hit in store.recall(k=None)][::-1]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("chat", CHATS.values(), ids=CHATS)
def test_a_chat_keeps_its_dates_speakers_and_session_and_no_secret(
    store, tmp_path, clock, chat, zipped
):
    clock.now += 999
    (path := tmp_path / "export").write_text(chat, "utf-8-sig")
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data/conversations.json", chat)
            archive.writestr("data/user.json", '{"text": "no memory"}')
    written = store.import_file(path)
    assert (written.added, written.masked, written.skipped) == (2, 1, zipped)
    found = [(r.source, r.text, r.at, r.session) for r in (hit.record for hit in store.recall())]
    assert found == [("assistant", "done", START, "s"), ("user", "use [masked]", START, "s")]
    assert store.import_file(io.StringIO(chat)).added == 0


def test_a_list_of_messages_is_a_chat(store):
    chat = json.dumps([{"role": role, "content": SECRET} for role in ("system", "user", "user")])
    assert [store.import_file(io.StringIO(chat)).added for _ in range(2)] == [2, 0]
    assert standing(store) == ["[masked]"] * 2


def test_a_folder_of_notes_follows_its_edits(store, tmp_path):
    note = tmp_path / "notes" / "ops.md"
    (note.parent / ".trash").mkdir(parents=True)
    (note.parent / ".trash" / "old.md").write_text("thrown away")
    (note.parent / "package.json").write_text('{"name": "x"}')
    front = "---\ndate: 2026-01-01\ntags: [ops]\nowner: platform\n---\n# Ops\n"
    first = front + "## CI\nJenkins\n```\n# no heading\n```\n## Deploys\nTuesdays\n"
    for text in (first, front + "## CI\nBuildkite\n", first):
        note.write_text(text, newline="\r\n")
        assert store.import_file(note.parent).skipped == 1
        assert store.import_file(note).added == 0
        assert sorted(standing(store)) == (
            ["Ops > CI\nJenkins\n```\n# no heading\n```", "Ops > Deploys\nTuesdays"]
            if text == first
            else ["Ops > CI\nBuildkite"]
        )
    [record, _] = store.records()
    assert (record.at, record.tags, record.metadata["owner"]) == (START, ["ops"], "platform")


@pytest.mark.parametrize("opening", ["", "\ufeff", "sep=?\r\n"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_as_spreadsheets_save_it(store, opening, separator):
    table = f'{opening}Date?Text?Speaker?Tags\r\n2026-01-01?"a, ""b""\r\nc"?me?"x, y"\r\n???\r\n'
    store.import_file(io.BytesIO(table.replace("?", separator).encode()))
    [record] = store.records()
    assert (record.text, record.source, record.tags, record.at) == (
        'a, "b"\nc',
        "me",
        ["x", "y"],
        START,
    )


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", b"%PDF-1.7", "the formats are markdown, chatgpt"),
        ("a.csv", "text\ncafé".encode("cp1252"), "not UTF-8"),
        ("a.csv", b"id,text\n1,a,b", "line 2: it has more cells"),
        ("a.csv", b"id,name\n1,a", '"text" column'),
        ("a.csv", b"text,date\na,03/04/2026", "line 2"),
        ("a.md", "# a".encode("utf-16"), "UTF-8"),
        ("a.zip", b"PK\3\4cut", "zip cannot be read"),
        ("a.json", CHATS["chatgpt"][:-40].encode(), "not valid JSON"),
        ("a.json", b'[{"chat_messages": [1]}]', "not shaped as claude"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(store, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InvalidInputError, match=cause):
        store.import_file(tmp_path / name)
    assert not store.stats().total


def test_a_dry_run_says_what_would_be_new_where(store, root, tmp_path):
    (path := tmp_path / "rows.csv").write_text("id,text,user_id\n1,a,dev\n2,b,ops\n")
    store.scoped("dev").remember("a", id="1")
    before = logs(root)
    assert cli_json(root, "import", path, "--dry-run")["namespaces"] == {"ops": 1}
    assert logs(root) == before


def test_all_that_the_user_typed_into_claude_code_is_kept_past_an_odd_entry(store):
    command = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
    transcript = lines(
        claude_code("user", command + "<command-args>the login</command-args>"),
        {"type": "user", "sessionId": "s"},
        claude_code("user", "[Request interrupted by user]"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "use pnpm"}},
        claude_code("user", "it takes <command-name> first"),
    )
    assert store.import_file(io.StringIO(transcript)).unreadable == 1
    assert sorted(standing(store)) == [
        "/fix the login",
        "it takes <command-name> first",
        "use pnpm",
    ]

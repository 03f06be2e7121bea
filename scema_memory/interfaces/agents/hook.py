"""Answers one lifecycle event of Claude Code or Codex. It never fails or holds up the agent."""

import io
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from scema_memory.children import spawn
from scema_memory.errors import ScemaError, explain
from scema_memory.interfaces.agents.project import namespace_of, project_of
from scema_memory.interfaces.place import Place
from scema_memory.log import disk
from scema_memory.log.root import ignore_all
from scema_memory.model.values import digest
from scema_memory.recall.context import Packer, estimate_tokens
from scema_memory.recall.hits import Hit
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.store import Store
from scema_memory.text.escapes import inert
from scema_memory.text.times import iso

GIVING, STORING = ("SessionStart", "UserPromptSubmit"), ("Stop", "PreCompact", "SessionEnd")
_SECONDS_TO_GIVE, _SECONDS_TO_STORE = 5, 20
_BRIEF_TOKENS, _PROMPT_TOKENS = 2500, 1200  # Claude Code cuts output of over 10,000 characters
_CANDIDATES, _MOST_HITS, _PROMPT_CHARACTERS = 30, 8, 4000
_SHORT_BACKLOG = 250  # lines; a prompt's hook indexes so many itself
_MOST_BYTES = 12 << 20  # of a transcript at a time, to fit a request; the next event takes more


class Event(BaseModel):
    hook_event_name: str
    session_id: str = ""
    cwd: Path = Path()
    transcript_path: Path | None = None
    prompt: str = ""
    source: str | None = None


class Conversation(BaseModel):
    """What is kept between events. It holds no text."""

    given: set[str] = set()
    since: float = 0
    """From when on the agent still has the conversation's own turns before it."""
    read: dict[str, int] = {}
    """The bytes of each transcript that are stored, so that an erased turn does not return."""


def hook(place: Place) -> None:
    try:
        event = Event.model_validate(
            json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        )
        if event.hook_event_name in GIVING + STORING and (text := _answer(place, event)):
            output = {"hookEventName": event.hook_event_name, "additionalContext": text}
            print(json.dumps({"hookSpecificOutput": output}), flush=True)
    except Exception as error:  # noqa: BLE001
        cause = explain(error) if isinstance(error, ValueError) else error
        leave_trace(place.folder, f"a hook failed: {cause}")


def folder_in(root: Path) -> Path:
    folder = disk.make_folder(root / "hooks")
    ignore_all(folder)
    return folder


def leave_trace(root: Path, message: str) -> None:
    print(f"scema-memory: {inert(message)}", file=sys.stderr)
    with (
        suppress(OSError, ScemaError),
        open(folder_in(root) / "errors.log", "ab", opener=disk.private) as log,
    ):
        log.write(f"{iso(time.time(), None)} {inert(message)}\n".encode(errors="replace"))


def _answer(place: Place, event: Event) -> str:
    store = place.open()
    try:
        with _deadline(store, event):
            handle = store.scoped(
                place.chosen_namespace(store) or namespace_of(project_of(event.cwd))
            )
            with _conversation(place.folder, handle.namespace, event) as conversation:
                if event.hook_event_name == "SessionStart":
                    return _start(handle, event, conversation)
                if event.hook_event_name == "UserPromptSubmit":
                    return _prompt(handle, event, conversation)
                _store_turns(handle, place.folder, event, conversation)
                return ""
    finally:
        store.close(exiting=True)


def _start(store: Store, event: Event, conversation: Conversation) -> str:
    if event.source != "resume":
        conversation.given, conversation.since = set(), int(store.now())
    _catch_up(store, _SHORT_BACKLOG)
    return _unseen(store, store.brief(max_tokens=_BRIEF_TOKENS).hits, _BRIEF_TOKENS, conversation)


def _prompt(store: Store, event: Event, conversation: Conversation) -> str:
    prompt = event.prompt[:_PROMPT_CHARACTERS].encode(errors="replace").decode()
    if not prompt.strip() or not store.recall(k=1) or _catch_up(store, _SHORT_BACKLOG):
        return ""
    hits = [
        hit
        for hit in store.context(prompt, k=_CANDIDATES, max_tokens=sys.maxsize // 4).hits
        if hit.record.session != event.session_id or hit.record.at < conversation.since
    ]
    pinned = sum(hit.record.pinned for hit in hits)
    return _unseen(store, hits[: pinned + _MOST_HITS], _PROMPT_TOKENS, conversation)


def _unseen(store: Store, hits: list[Hit], budget: int, conversation: Conversation) -> str:
    """One that has changed since it was given is given again."""

    def mark(hit: Hit) -> str:
        return digest(hit.id, hit.text, hit.standing)

    packer = Packer(budget, estimate_tokens, store.namespace, store.timezone)
    block = packer.pack(hit for hit in hits if mark(hit) not in conversation.given)
    conversation.given |= set(map(mark, block.hits))
    return block.text


def _store_turns(store: Store, root: Path, event: Event, conversation: Conversation) -> None:
    if not (event.transcript_path and (path := event.transcript_path.expanduser()).name):
        return
    with open(path, "rb") as file:
        first = file.readline()
        key = digest(str(path), first.decode(errors="replace"))
        start = conversation.read.get(key, 0)
        file.seek(start := start if start <= os.fstat(file.fileno()).st_size else 0)
        new = b"".join(file.readlines(_MOST_BYTES))
    codex = b'"session_meta"' in first[:200]  # that line names the session
    lines = io.BytesIO(first + new if codex else new)
    written = store.import_file(lines, format="codex" if codex else "claude-code", index=False)
    if written.unreadable > (not new.endswith(b"\n")):
        leave_trace(root, f"{written.unreadable} entries of {path} could not be read")
    if written.added:
        _catch_up(store, 0)
    conversation.read[key] = start + new.rfind(b"\n") + 1  # the last line may be half written


def _catch_up(store: Store, short: int) -> bool:
    """Whether the index is too far behind to wait for. Another process then sees to it."""
    if not isinstance(store, MemoryStore):  # a service sees to its own
        return False
    if behind := (store.lag() or 0) > short or store.awaits_download():
        _index_elsewhere(store)
    return behind


def _index_elsewhere(store: Store) -> None:
    if isinstance(store, MemoryStore):
        spawn("scema_memory.interfaces.agents.catch_up", store.root, detached=True)


@contextmanager
def _conversation(root: Path, namespace: str, event: Event) -> Iterator[Conversation]:
    path = folder_in(root) / f"{digest(namespace, event.session_id)}.json"
    conversation = Conversation()
    with suppress(FileNotFoundError, ValueError):
        conversation = Conversation.model_validate_json(path.read_bytes())
    yield conversation
    with disk.replacing(path) as file:
        file.write(conversation.model_dump_json().encode())


@contextmanager
def _deadline(store: Store, event: Event) -> Iterator[None]:
    """It interrupts as Ctrl-C does, which every verb survives."""
    seconds = _SECONDS_TO_GIVE if event.hook_event_name in GIVING else _SECONDS_TO_STORE
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(seconds)
    try:
        yield
    except KeyboardInterrupt:
        _index_elsewhere(store)
        raise TimeoutError(f"{event.hook_event_name} gave up after {seconds} s") from None
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, usual)

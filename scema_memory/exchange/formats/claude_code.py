"""A transcript of Claude Code, without what the program itself put into the conversation."""

import re
from collections.abc import Iterator
from typing import Any

from scema_memory.exchange.source import Source
from scema_memory.writing.bulk import Placed

_UNSAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_INSERTED = re.compile(
    r"^\s*<(system-reminder|command-message|local-command-\w+|task-notification|ide_\w+)>.*?</\1>"
    r"|<system-reminder>.{0,20000}?</system-reminder>|^\[Request interrupted by user[^\]]*\]",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(
    r"\s*<command-name>(.*?)</command-name>\s*(?:<command-args>(.*)</command-args>)?", re.DOTALL
)


def recognises(source: Source) -> bool:
    """Any of several sorts of entry may come first."""
    marked = source.keys & {"parentUuid", "leafUuid", "isSnapshotUpdate", "snapshot"}
    return bool(marked or {"type", "sessionId"} <= source.keys) and "text" not in source.keys


def drafts(source: Source) -> Iterator[Placed]:
    return source.transcript(_message)


def _message(entry: dict[str, Any]) -> dict[str, Any] | None:
    role, attached = entry.get("type"), entry.get("attachment") or {}
    if attached.get("type") == "queued_command":  # typed while the agent was at work
        role, content = "user", attached["prompt"]
    elif role in ("user", "assistant") and not any(map(entry.get, _UNSAID)):
        content = entry["message"]["content"]
    else:
        return None
    blocks = list(map(_as_typed, content if isinstance(content, list) else [content]))
    details = {"id": entry.get("uuid"), "at": entry.get("timestamp")}
    return {"role": role, "content": blocks, "session": entry.get("sessionId")} | details


def _as_typed(block: Any) -> Any:
    if isinstance(block, dict) and block.get("type") == "text":
        block = block["text"]
    if not isinstance(block, str):
        return block
    if block.startswith(("<bash-stdout>", "<bash-stderr>")):
        return {"type": "tool_result", "content": re.sub("</?bash-std(out|err)>", "", block)}
    text = _INSERTED.sub("", block)
    if command := _COMMAND.match(text):
        return command[2] and f"{command[1]} {command[2]}"
    return text

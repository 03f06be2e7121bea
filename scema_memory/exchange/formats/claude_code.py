"""A transcript of Claude Code, without what the program itself put into the conversation."""

import re
from collections.abc import Iterator
from typing import Any

from scema_memory.exchange.source import Source
from scema_memory.writing.bulk import Placed

_UNSAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_INSERTED = re.compile(
    r"<(system-reminder|command-\w+|local-command-\w+|task-notification|ide_\w+)>.*?(</\1>|\Z)",
    re.DOTALL,
)


def recognises(source: Source) -> bool:
    """Any of several sorts of entry may come first."""
    marked = source.keys & {"parentUuid", "leafUuid", "isSnapshotUpdate", "snapshot"}
    return bool(marked or {"type", "sessionId"} <= source.keys) and "text" not in source.keys


def drafts(source: Source) -> Iterator[Placed]:
    for place, entry in source.entries():
        if entry.get("type") in ("user", "assistant") and not any(map(entry.get, _UNSAID)):
            content = entry["message"].get("content")
            blocks = list(map(_as_typed, content if isinstance(content, list) else [content]))
            message = {"role": entry["type"], "content": blocks, "id": entry.get("uuid")}
            message["at"] = entry.get("timestamp")
            yield from source.chat(place, [message], session=entry.get("sessionId"))


def _as_typed(block: Any) -> Any:
    if isinstance(block, dict) and block.get("type") == "text":
        block = block["text"]
    return _INSERTED.sub("", block) if isinstance(block, str) else block

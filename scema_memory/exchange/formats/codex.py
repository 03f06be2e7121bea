"""A transcript of Codex, without what the program itself put into the conversation."""

import re
from collections.abc import Iterator
from typing import Any

from scema_memory.exchange.source import Source
from scema_memory.writing.bulk import Placed

_INSERTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|turn_aborted|skill)>)"
)


def recognises(source: Source) -> bool:
    return {"timestamp", "type", "payload"} <= source.keys and "text" not in source.keys


def drafts(source: Source) -> Iterator[Placed]:
    session = None
    for place, entry in source.entries():
        if entry.get("type") == "session_meta":
            session = session or entry["payload"].get("id")
        elif entry.get("type") == "response_item":  # the other entries repeat these
            item = entry["payload"] | {"at": entry.get("timestamp")}
            if item.get("role") == "user":
                item["content"] = list(filter(_was_typed, item["content"]))
            yield from source.chat(place, [item], session=session)


def _was_typed(block: dict[str, Any]) -> bool:
    return not _INSERTED.match(block.get("text") or "")

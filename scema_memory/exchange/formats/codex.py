"""A transcript of Codex, without what the program itself put into the conversation."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from scema_memory.exchange.source import Source
from scema_memory.writing.bulk import Placed

_INSERTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|turn_aborted|skill)>)"
)


def recognises(source: Source) -> bool:
    """Older releases wrote each item bare, after a first line with the id and the time."""
    wrapped = {"timestamp", "type", "payload"} <= source.keys and "text" not in source.keys
    return wrapped or {"id", "timestamp"} <= source.keys <= {
        "id",
        "timestamp",
        "instructions",
        "git",
    }


def drafts(source: Source) -> Iterator[Placed]:
    opening: dict[str, Any] = {}

    def message(entry: dict[str, Any]) -> dict[str, Any] | None:
        item = entry.get("payload", entry)
        if not opening and entry.get("type") in (None, "session_meta"):
            opening.update(session=item.get("id"), at=item.get("timestamp"))
            return None
        if "type" not in item or ("payload" in entry and entry["type"] != "response_item"):
            return None  # the other entries repeat these, or hold settings
        if item.get("role") == "user":
            item["content"] = list(filter(_was_typed, item["content"]))
        time = {"at": entry["timestamp"]} if "timestamp" in entry else {"id": f"item {next(count)}"}
        return {**item, **opening, **time}

    count = itertools.count()
    return source.transcript(message)


def _was_typed(block: dict[str, Any]) -> bool:
    return not _INSERTED.match(block.get("text") or "")

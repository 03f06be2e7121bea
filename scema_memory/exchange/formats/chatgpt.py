"""ChatGPT's data export. A conversation is a tree, and the branch that was kept is read."""

import re
from collections.abc import Iterator
from typing import Any

from scema_memory.exchange.formats.trees import kept_branch
from scema_memory.exchange.source import Source
from scema_memory.writing.bulk import Placed

_CITATION = re.compile("\ue200[^\ue201]{0,500}\ue201|[\ue200-\ue206]|【\\d+[†:][^】]{0,200}】")
_UNSAID = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")


def recognises(source: Source) -> bool:
    dated = not source.keys.isdisjoint(("title", "create_time", "conversation_id", "current_node"))
    return source.keys == {"mapping"} or (
        "mapping" in source.keys and dated and "text" not in source.keys
    )


def drafts(source: Source) -> Iterator[Placed]:
    for place, chat in source.conversations():
        session = chat.get("conversation_id") or chat.get("id") or str(chat.get("create_time"))
        yield from source.chat(place, _messages(chat), session=session)


def _messages(chat: dict[str, Any]) -> Iterator[dict[str, Any]]:
    at = chat.get("create_time")
    for id, node in kept_branch(chat["mapping"] or {}, chat.get("current_node"), "parent", _time):
        message = node.get("message") or {}
        content, hints = message.get("content") or {}, message.get("metadata") or {}
        hidden = hints.get("is_visually_hidden_from_conversation")
        if not content or hidden or content.get("content_type") in _UNSAID:
            continue
        parts = content.get("parts") or [content.get("text") or content.get("result")]
        blocks = [_CITATION.sub("", part) if isinstance(part, str) else part for part in parts]
        if (tool := message.get("recipient")) not in (None, "all", "assistant", "bio"):
            blocks = [{"type": "tool_use", "name": tool, "input": " ".join(map(str, blocks))}]
        at = message.get("create_time") or at
        yield {"id": id, "role": message["author"]["role"], "content": blocks, "at": at}


def _time(node: dict[str, Any]) -> float:
    return float((node.get("message") or {}).get("create_time") or 0)

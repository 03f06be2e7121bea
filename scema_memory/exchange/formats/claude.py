"""Claude's data export. Where messages name their parents, the branch that was kept is read."""

import re
from collections.abc import Iterator
from typing import Any

from scema_memory.exchange.formats.trees import kept_branch
from scema_memory.exchange.source import Source
from scema_memory.writing.bulk import Placed

_THINKING = re.compile(r"<antThinking>.*?</antThinking>", re.DOTALL)


def recognises(source: Source) -> bool:
    return "chat_messages" in source.keys


def drafts(source: Source) -> Iterator[Placed]:
    for place, chat in source.conversations():
        messages = (_message(message, chat) for message in _kept_messages(chat))
        yield from source.chat(place, messages, session=chat.get("uuid"))


def _message(message: dict[str, Any], chat: dict[str, Any]) -> dict[str, Any]:
    blocks = list(map(_said, message.get("content") or [message.get("text")]))
    # A long paste becomes an attachment.
    for attached in message.get("attachments") or message.get("files") or ():
        blocks.append(
            f"[{attached.get('file_name') or 'file'}] {attached.get('extracted_content') or ''}"
        )
    at = message.get("created_at") or chat.get("created_at")
    return {"id": message.get("uuid"), "role": message["sender"], "content": blocks, "at": at}


def _said(block: Any) -> Any:
    text = block.get("text") if isinstance(block, dict) and block.get("type") == "text" else block
    return _THINKING.sub("", text) if isinstance(text, str) else block


def _kept_messages(chat: dict[str, Any]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = chat["chat_messages"] or []
    by_id = {message.get("uuid"): message for message in messages}
    if not any(message.get("parent_message_uuid", "") in by_id for message in messages):
        return messages
    leaf = chat.get("current_leaf_message_uuid")
    branch = kept_branch(by_id, leaf, "parent_message_uuid", lambda m: m.get("created_at") or "")
    return [message for _, message in branch]

"""A chat as a list of messages with `role` and `content`, or lines that each hold `messages`."""

from collections.abc import Iterator

from scema_memory.exchange.reader import objects
from scema_memory.exchange.source import Source
from scema_memory.model.values import digest
from scema_memory.writing.bulk import Placed

_FIELDS = {"role", "content", "name", "timestamp", "tool_calls", "tool_call_id"}


def recognises(source: Source) -> bool:
    """Rows with other fields too are flat rows, which keep them."""
    listed = {"role", "content"} <= source.keys <= _FIELDS
    return listed or ("messages" in source.keys and source.keys.isdisjoint(("text", "content")))


def drafts(source: Source) -> Iterator[Placed]:
    for number, row in objects(source.file):
        session = digest(str(source.path), number if "messages" in row else 0)
        yield from source.chat(f"line {number}", row.get("messages", [row]), session=session)

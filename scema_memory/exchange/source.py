"""One file that is being imported, with what a format needs to recognise and to read it."""

import io
import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath
from typing import IO, Any

import ijson

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.messages import turns_of
from scema_memory.model.values import digest
from scema_memory.writing.bulk import Placed
from scema_memory.writing.drafts import Draft, row_draft

_HEAD = 1 << 16
MISSHAPEN = (KeyError, TypeError, AttributeError, RecursionError)
"""What a format raises on JSON of another shape than its own."""


class Source:
    def __init__(self, file: IO[Any], path: PurePath, namespace: str, embedder: Embedder) -> None:
        """`namespace` is for the rows that name none."""
        self.file = io.BufferedReader(_Bytes(file), _HEAD)
        if self.file.peek().startswith(BOM_UTF8):
            self.file.read(len(BOM_UTF8))
        self.head, self.path, self.suffix = self.file.peek(), path, path.suffix.lower()
        self.namespace, self.embedder = namespace, embedder
        self.masked = self.unreadable = 0

    @cached_property
    def keys(self) -> set[str]:
        """Of its first JSON object, as far as the head shows them."""
        keys, depth = set(), 0
        with suppress(ijson.JSONError, ValueError):
            for event, value in ijson.basic_parse(self.head, buf_size=64, multiple_values=True):
                depth += (event == "start_map") - (event == "end_map")
                if event == "end_map" and not depth:
                    break
                if event == "map_key" and depth == 1:
                    keys.add(value)
        return keys

    def conversations(self) -> Iterator[tuple[str, Any]]:
        """Of an export, one at a time, and each with its place."""
        prefix = "item" if self.head.lstrip().startswith(b"[") else ""
        try:
            items = ijson.items(self.file, prefix, use_float=True, multiple_values=True)
            yield from ((f"conversation {n}", item) for n, item in enumerate(items, 1))
        except (ijson.JSONError, UnicodeError) as error:
            raise InvalidInputError(f"not valid JSON: {str(error).splitlines()[0]}") from None

    def transcript(self, message_of: Callable[[Any], dict[str, Any] | None]) -> Iterator[Placed]:
        """An agent appends to it, so an entry that is torn or odd is counted and passed over."""
        for number, line in enumerate(self.file, 1):
            found = []
            try:
                if line.strip() and (
                    message := message_of(json.loads(line.decode(errors="replace")))
                ):
                    found = list(self.chat(f"line {number}", [message], session=message["session"]))
            except (ValueError, InvalidInputError, *MISSHAPEN):
                self.unreadable += 1
            yield from found

    def chat(self, place: str, messages: Iterable[Any], **details: Any) -> Iterator[Placed]:
        """A message with an `id` or a time is named by it, and so is known in a later export."""
        with validating(place):
            for message in messages:
                for number, turn in enumerate(turns_of(message)):
                    self.masked += turn.masked
                    mark = message.get("id") or turn.at
                    id = mark and digest(mark, number, turn.source, turn.text)
                    yield place, self.draft(turn.row(id=id, **details))

    def draft(self, row: dict[str, Any]) -> Draft:
        return row_draft(self.namespace, row, self.embedder)


class _Bytes(io.RawIOBase):
    """A caller's file, binary or not. Closing this leaves it open."""

    def __init__(self, file: IO[Any]) -> None:
        self._file, self._waiting = file, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._waiting:
            read = self._file.read(len(buffer))
            self._waiting = read.encode() if isinstance(read, str) else read
        data, self._waiting = self._waiting[: len(buffer)], self._waiting[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

"""The rows of a JSON file, one at a time and each with its line.

JSON Lines, an array, and an object that wraps arrays of rows are all read in one pass, in memory
that is bounded by the largest row.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from decimal import Decimal
from itertools import starmap
from typing import IO, Any

import ijson

from scema_memory.errors import InvalidInputError
from scema_memory.model.lines import MAX_LINE

_WRAPPERS = ("results", "records", "memories", "data", "items", "entities", "relations")
_ROW_FIELDS = {"text", "memory", "content", "body", "name"}
_BLOCK, _MAX_DEPTH = 1 << 16, 200
# ijson would turn half a character into a question mark.
_LONE_SURROGATE = re.compile(rb"\\(?<!\\\\)(?:\\\\)*u[dD][89abAB]..(?:[^\\]|\\[^u]|\\u[^dD])")


Row = tuple[int, dict[str, Any]]


def objects(file: IO[bytes]) -> Iterator[Row]:
    reader = _Reader(file)
    try:
        for event in reader.events:
            yield from reader.top_level(*event)
    except (ijson.JSONError, ValueError) as error:
        raise InvalidInputError(f"line {reader.line}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    said = str(error).partition("\n")[0]
    if isinstance(error, UnicodeError) or "UTF8" in said:
        return "the file is not UTF-8; save it as UTF-8"
    return f"not valid JSON: {said}" if isinstance(error, ijson.JSONError) else said


def _is_row(fields: dict[str, Any]) -> bool:
    wraps = any(isinstance(fields.get(key), list) for key in _WRAPPERS)
    return not wraps or not _ROW_FIELDS.isdisjoint(key.strip().lower() for key in fields)


class _Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self.line, self._row_bytes = 1, 0
        self.events = self._events(file)

    def top_level(self, event: str, value: Any) -> Iterator[Row]:
        self._row_bytes = 0
        if event == "start_array":
            for item in self._items():
                yield self._row(*item)
        elif event == "start_map":
            yield from self._row_or_wrapper()
        else:
            yield self._row(self.line, value)

    def _row_or_wrapper(self) -> Iterator[Row]:
        """Which it is shows at its end, unless it grows too large to be a row before that."""
        line, fields, wrapper = self.line, dict[str, Any](), False
        waiting: list[tuple[int, Any]] = []
        for key in self._keys(fields):
            event, value = next(self.events)
            if event != "start_array" or key not in _WRAPPERS:
                fields[key] = self._value(event, value, 1)
                continue
            fields[key] = []
            for item in self._items():
                waiting.append(item)
                fields[key].append(item[1])
                if wrapper or (self._row_bytes > MAX_LINE // 2 and not _is_row(fields)):
                    yield from starmap(self._row, waiting)
                    waiting, fields[key], wrapper = [], [], True
        if not _is_row(fields):
            yield from starmap(self._row, waiting)
        elif wrapper:
            raise ValueError(f"a large row must have its text before any of {', '.join(_WRAPPERS)}")
        else:
            yield line, fields

    def _items(self) -> Iterator[tuple[int, Any]]:
        while (event := next(self.events))[0] != "end_array":
            yield self.line, self._value(*event, 0)

    def _row(self, line: int, value: Any) -> Row:
        if not isinstance(value, dict):
            self.line = line
            raise ValueError(f'expected an object such as {{"text": "..."}}, got {value!r:.40}')
        self._row_bytes = 0
        return line, value

    def _keys(self, fields: dict[str, Any]) -> Iterator[str]:
        while (key := next(self.events)[1]) is not None:
            if key in fields:
                raise ValueError(f"the key {key!r} appears twice in one object")
            yield key

    def _value(self, event: str, value: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        if event == "start_map":
            value = {}
            for key in self._keys(value):
                value[key] = self._value(*next(self.events), depth + 1)
        elif event == "start_array":
            items = iter(self.events.__next__, ("end_array", None))
            value = [self._value(*item, depth + 1) for item in items]
        return float(value) if isinstance(value, Decimal) else value

    def _events(self, file: IO[bytes]) -> Iterator[tuple[str, Any]]:
        """The parser is given a line at a time, so that we know where it is."""
        found, block = ijson.sendable_list(), b""
        parser = ijson.basic_parse_coro(found, multiple_values=True)
        started = False
        while read := file.readline(_BLOCK):
            self.line += block.endswith(b"\n")
            overlap, block = block[-16:], read
            self._row_bytes += len(block)
            if self._row_bytes > MAX_LINE + _BLOCK:
                raise ValueError(f"the row is over the limit of {MAX_LINE:,} bytes")
            if _LONE_SURROGATE.search(overlap + block):
                raise ValueError("a lone surrogate: not valid Unicode")
            if b"\0" in block[:4]:
                raise UnicodeError
            data = block.removeprefix(BOM_UTF8) if overlap[-1:] in b"\n" else block
            if data := data.rstrip(b"\x1a"):  # DOS's end of file
                parser.send(data)
            started = started or bool(data.strip())
            yield from found
            found.clear()
        if started:
            parser.close()
            yield from found

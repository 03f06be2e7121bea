"""The JSON objects of a file, one at a time and each with its line.

JSON Lines, an array, and an object that wraps arrays of rows are all read in one pass, in memory
that is bounded by the largest row.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from scema_memory.errors import InvalidInputError
from scema_memory.model.lines import MAX_LINE

_WRAPPERS = ("results", "records", "memories", "entities", "relations")
_WRAPPED = re.compile(rf'\{{\s*"(?:{"|".join(_WRAPPERS)})"\s*:\s*\[')
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_BLOCK = 1 << 18


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        twice = next(key for key, value in pairs if found[key] is not value or key == pairs[-1][0])
        raise ValueError(f"the key {twice!r} appears twice in one object")
    return found


_decode = json.JSONDecoder(object_pairs_hook=_unique).raw_decode


def objects(file: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    reader = _Reader(file)
    try:
        while first := reader.peek():
            if first == "[":
                yield from reader.array()
            elif reader.at_wrapper():
                yield from reader.wrapper()
            else:
                line, row = reader.row()
                wrapped = [row[key] for key in _WRAPPERS if isinstance(row.get(key), list)]
                if wrapped and not row.keys() & {"text", "memory", "content", "body", "name"}:
                    yield from ((line, _object(item)) for rows in wrapped for item in rows)
                else:
                    yield line, row
    except UnicodeError as error:
        raise InvalidInputError(f"the file is not UTF-8 ({error}); save it as UTF-8") from None
    except RecursionError:
        raise InvalidInputError(f"line {reader.line}: nested too deeply") from None
    except json.JSONDecodeError as error:
        line = reader.line + error.doc.count("\n", reader.at, error.pos)
        began = f" in the row from line {reader.line}" * (line > reader.line)
        raise InvalidInputError(f"line {line}: not valid JSON{began}: {error.msg}") from None
    except ValueError as error:
        raise InvalidInputError(f"line {reader.line}: {error}") from None


def _object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(
            f'expected an object such as {{"text": "..."}}, got {type(value).__name__}'
        )
    return value


class _Reader:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text = file, ""
        self.at, self.line = 0, 1

    def peek(self) -> str:
        """The next character that is not space; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self.at)
            self._advance(space.end() if space else self.at)
            if len(self._text) - self.at > 64 or not self._more():
                return self._text[self.at : self.at + 1]

    def at_wrapper(self) -> bool:
        return bool(_WRAPPED.match(self._text, self.at))

    def row(self) -> tuple[int, dict[str, Any]]:
        self.peek()
        line, (value, end) = self.line, self._value()
        row = _object(value)
        self._advance(end)
        return line, row

    def array(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for _ in self._items("[", "]"):
            yield self.row()

    def wrapper(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for _ in self._items("{", "}"):
            key, end = self._value()
            self._advance(end)
            self._expect(":")
            if self.peek() == "[" and key in _WRAPPERS:
                yield from self.array()
            elif key in ("text", "memory"):
                raise ValueError(f"a row's first field must not be one of {', '.join(_WRAPPERS)}")
            else:
                self._advance(self._value()[1])

    def _items(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise ValueError(f"not valid JSON: expected {mark!r}, got {found or 'the end'!r}")
        self._advance(self.at + 1)

    def _value(self) -> tuple[Any, int]:
        while True:
            try:
                return _decode(self._text, self.at)
            except json.JSONDecodeError as error:
                if "\0" in self._text[self.at : self.at + 4]:
                    raise UnicodeError("it looks like UTF-16") from None
                cut_off = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if cut_off and len(self._text) - self.at > MAX_LINE:
                    raise ValueError(f"the row is over the limit of {MAX_LINE:,} bytes") from None
                if not (cut_off and self._more()):
                    raise

    def _more(self) -> bool:
        block = self._file.read(max(_BLOCK, len(self._text) - self.at))
        if block:
            self._text, self.at = self._text[self.at :] + block, 0
        return bool(block)

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self.at, to)
        self.at = to

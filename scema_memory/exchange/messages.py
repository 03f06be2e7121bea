"""Chat messages as turns, whether OpenAI's, Anthropic's or LangChain's, and dicts or objects."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from scema_memory.model.values import MAX_TEXT, TOOL_TAG
from scema_memory.text.secrets import mask
from scema_memory.text.times import seconds_in_file

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_ROLES |= {"developer": "system"}
_TIMES = ("at", "timestamp", "created_at", "create_time")
_FIELDS = (
    *("kwargs", "data", "role", "type", "name", "content", "content_type", "text", "refusal"),
    *("audio", "transcript", "tool_calls", "function_call", "function", "custom", "output"),
    *("input", "args", "arguments", "action", *_TIMES),
)
"""All that is ever read of a message or of its parts."""
_UNSAID = ("thinking", "reasoning", "compaction", "item_reference", "mcp_list_tools")
_ATTACHED = re.compile("image|audio|video|file|document")
_CALL_CHARACTERS, _RESULT_CHARACTERS = 240, 600
_OWN_BLOCK = re.compile(r"<memories>(?:\n|\\n)Recalled records.*?(?:</memories>|\Z)", re.DOTALL)
_OWN_ANSWER = re.compile(r"""\{\s*["'](?:memories|items|id)["']:.*["']standing["']:""", re.DOTALL)


class Turn(NamedTuple):
    source: str
    text: str
    at: float | None
    masked: int
    tool: bool
    """It is only a tool's call or result."""

    def row(self, **details: Any) -> dict[str, Any]:
        """As `remember`'s arguments."""
        row: dict[str, Any] = {"text": self.text, "source": self.source, "at": self.at}
        row |= {"tags": [TOOL_TAG] * self.tool, "metadata": self.masked and {"masked": self.masked}}
        return details | {name: value for name, value in row.items() if value}


def turns_of(message: Any) -> Iterator[Turn]:
    """One, or none for a system prompt. Each tool's result in it is a turn of its own."""
    if isinstance(message, tuple | list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    message = _get(message, "kwargs") or _get(message, "data") or message  # LangChain's, as saved
    if not isinstance(role := _get(message, "role", "type"), str):
        raise ValueError(
            f"expected a message with a role, got a {type(message).__name__} with none"
        )
    plain = role.removesuffix("MessageChunk").lower() if role.endswith("Chunk") else role
    if (role := _ROLES.get(plain, plain)) == "system":
        return
    at = seconds_in_file(time) if (time := _get(message, *_TIMES)) else None
    if role == "tool":
        blocks = [{"type": "tool_result", "content": _get(message, "content")}]
    elif _get(message, "role") or role in ("user", "assistant"):
        blocks = _blocks(
            _get(message, "content", "refusal") or _get(_get(message, "audio"), "transcript")
        )
    else:  # an item of OpenAI's responses is like one block
        role, blocks, message = "assistant", [message], {}
    said, calls = [], _blocks(_get(message, "tool_calls", "function_call") or [])
    for block in blocks:
        sort = str(_get(block, "type"))
        if sort.endswith(("_result", "_output")):
            result = _words(_get(block, "content", "output"), data=True)
            if not _OWN_ANSWER.match(result):
                yield from _turn("tool", [(result, _RESULT_CHARACTERS)], at, tool=True)
        elif not sort.endswith(("_use", "_call")):
            said.append(_words(block))
        elif not _get(message, "tool_calls"):  # LangChain has them in both places
            calls.append(block)
    text = "\n".join(filter(None, said))
    parts = [(text, MAX_TEXT // 5), *((_call(call), _CALL_CHARACTERS) for call in calls[:50])]
    yield from _turn(str(_get(message, "name") or role), parts, at, tool=not text.strip())


def as_json(thing: Any) -> Any:
    """Messages of any class as plain data, in which `turns_of` finds the same turns."""
    match thing:
        case str():
            return thing.encode(errors="replace").decode()
        case bytes():
            return ""
        case None | int() | float() | date():
            return thing
        case list() | tuple():
            return list(map(as_json, thing))
        case Mapping():
            return {as_json(str(name)): as_json(value) for name, value in thing.items()}
    fields = {name: value for name in _FIELDS if (value := _get(thing, name))}
    return as_json(fields or str(thing))


def _turn(source: str, parts: list[tuple[str, int]], at: float | None, tool: bool) -> list[Turn]:
    """Each part is masked before it is cut to its length, since half a secret is not recognised."""
    kept, secrets = [], 0
    for part, most in parts:
        text, count = mask(_OWN_BLOCK.sub("", part).encode(errors="replace").decode().strip())
        if (over := len(text) - most) > 0:
            head = most * 2 // 3
            text = f"{text[:head]} [… {over} characters left out …] {text[head + over :]}"
        kept.append(text)
        secrets += count
    whole = "\n".join(filter(None, kept))
    return [Turn(source, whole, at, secrets, tool)] if whole else []


def _call(call: Any) -> str:
    call = _get(call, "function", "custom") or call
    arguments = _get(call, "input", "args", "arguments", "action") or ""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if isinstance(arguments, Mapping):
        arguments = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    return f"Called {_get(call, 'name', 'type')}({arguments})"


def _words(content: Any, data: bool = False) -> str:
    """A block of an unknown type has none, unless it is a tool's `data`."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, (_words(block, data) for block in content)))
    if not (sort := str(_get(content, "type", "content_type") or "")):
        return str(_get(content, "text") or content)
    if any(word in sort for word in _UNSAID):
        return ""
    if isinstance(text := _get(content, "text", "refusal", "transcript"), str):
        return text
    return f"[{attached[0]}]" if (attached := _ATTACHED.search(sort)) else str(content) * data


def _blocks(content: Any) -> list[Any]:
    return list(content) if isinstance(content, list | tuple) else [content]


def _get(thing: Any, *names: str) -> Any:
    """The first of these fields that has a value."""
    values = (
        thing.get(n) if isinstance(thing, Mapping) else getattr(thing, n, None) for n in names
    )
    return next(filter(None, values), None)

"""Flat rows as episodes: ours, and mem0's, which differ only in their words."""

import re
import reprlib
from functools import lru_cache
from typing import Any

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import validating
from scema_memory.model.values import check_name
from scema_memory.text.times import DAY, first_time, seconds_in_file
from scema_memory.writing.drafts import Details, Draft, row_draft

_OURS = ("text", "outcome", "evidence", "namespace", *Details.__annotations__)
# Other words for our fields, best first, and as `_bare` spells them.
_OTHERS = {"memory": "text", "content": "text", "userid": "namespace"}
_OTHERS |= {"createdat": "at", "timestamp": "at"}
_MEM0 = {"data": "text", "agentid": "source", "runid": "session", "sessionid": "session"}
_MARKS_OF_MEM0 = {"memory", "userid"}
_DATES = ("createdat", "timestamp", "created", "date", "updatedat")
_WHOLE_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_SHELVED = ("archived", "paused", "superseded")


class NoTextError(ValueError):
    """The file may be in a format that we do not know."""


def flat_draft(row: dict[str, Any], namespace: str, embedder: Embedder) -> Draft:
    fields, extra = _sorted_out(row)
    if fields.get("text") is None:
        raise NoTextError(f'the row has no "text"; it is {reprlib.repr(row)}')
    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict):
        raise ValueError(f"metadata must be an object, got {reprlib.repr(metadata)}")
    if clash := [key for key in extra if key in metadata and metadata[key] != extra[key]]:
        raise ValueError(f"{clash[0]!r} is both a field and a key of metadata, with two values")
    fields["metadata"] = metadata | extra
    anywhere = {_bare(key): value for key, value in fields["metadata"].items()}
    fields.setdefault("namespace", anywhere.get("userid") or namespace)
    for name in ("id", "namespace", "source", "session", "subject", "supersedes"):
        if type(fields.get(name)) is int:
            fields[name] = str(fields[name])
    for name in ("tags", "evidence"):
        if isinstance(fields.get(name), str):
            fields[name] = [fields[name]]
    with validating("at"):
        others = map(anywhere.get, _DATES)  # these stay in the metadata
        fields["at"] = seconds_in_file(fields["at"]) if "at" in fields else first_time(others)
    said = {_bare(key): value for key, value in extra.items()} if _is_mem0s(row) else {}
    state = str(said.get("state", said.get("lifecyclestate"))).lower()
    if state == "deleted" or said.get("deletedat") or said.get("isdeleted") in (True, "true"):
        fields["ttl"] = 0
    draft = row_draft(check_name(fields.pop("namespace"), "namespace"), fields, embedder)
    last_day = str(anywhere.get("expirationdate") or "")
    if last_day and _is_mem0s(row) and not last_day.startswith("9999-"):  # that year means never
        with validating("expiration_date"):  # mem0 keeps a memory through that day
            end = seconds_in_file(last_day) + DAY * bool(_WHOLE_DAY.fullmatch(last_day))
        draft = draft._replace(line=draft.line.model_copy(update={"expires_at": end}))
    return draft._replace(retired=bool(said.get("replacedby") or state in _SHELVED))


def _is_mem0s(row: dict[str, Any]) -> bool:
    """In any other row, a `state` or an `expiration_date` tells of its subject, and is metadata."""
    return "text" not in row and not _MARKS_OF_MEM0.isdisjoint(map(_bare, row))


def _sorted_out(row: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that we know, however they are spelt, and the rest."""
    if "memory" in row:  # mem0 writes null for every field that it has no use for
        row = {key: value for key, value in row.items() if value is not None}
    keys = _meanings(tuple(row))
    empty = {name for name, key in keys.items() if row[key] in (None, "") and name != "text"}
    fields = {name: row[key] for name, key in keys.items() if name not in empty}
    return fields, {key: value for key, value in row.items() if key not in keys.values()}


@lru_cache(maxsize=16)
def _meanings(keys: tuple[str, ...]) -> dict[str, str]:
    """Which key stands for each of our fields."""
    spelt = {key.strip().lower(): key for key in keys} | {key: key for key in keys}
    found = {name: spelt[name] for name in _OURS if name in spelt}
    bare = {_bare(key): key for key in keys}
    for other, name in (_OTHERS | (_MEM0 if bare.keys() & _MARKS_OF_MEM0 else {})).items():
        if other in bare:
            found.setdefault(name, bare[other])
    return found


def _bare(key: str) -> str:
    """The same for `user_id`, `userId` and `User ID`."""
    return key.lower().replace("_", "").replace(" ", "")

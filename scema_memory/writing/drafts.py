"""From a caller's arguments to a line. What can be checked without the store is checked here."""

import math
import secrets
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypedDict

from pydantic import TypeAdapter, with_config

from scema_memory.embedding.embedder import Embedder, checked_vector
from scema_memory.model.fold import Supplied
from scema_memory.model.lines import Line, Past
from scema_memory.model.records import (
    Body,
    Counterfactual,
    Episode,
    MemoryRecord,
    Procedure,
    Realisation,
)
from scema_memory.model.values import (
    Duration,
    Embedding,
    JsonObject,
    Label,
    Labels,
    Name,
    When,
    check_name,
    check_text,
    digest,
)


@with_config(extra="forbid")
class Details(TypedDict, total=False):
    """What every creating verb also takes. None is the same as leaving one out.

    :param id: Unique in the namespace; by default, random. Writing it again revises the memory.
    :param at: When it happened; by default, now.
    :param subject: What it is about.
    :param tags: Labels to filter by.
    :param source: Who or what it comes from.
    :param session: The conversation that it is a turn of.
    :param metadata: Any JSON object, for `where`.
    :param ttl: The seconds until it expires.
    :param supersedes: The id of an older memory that it retires.
    :param pinned: Keep it in every brief and context, and from decaying.
    :param embedding: Your own vector.
    """

    id: Name | None
    at: When | None
    subject: Label | None
    tags: Labels | None
    source: Label | None
    session: Label | None
    metadata: JsonObject | None
    ttl: Duration | None
    supersedes: Name | None
    pinned: bool | None
    embedding: Embedding | None


class Draft(NamedTuple):
    """A line that still lacks what only the moment of writing decides."""

    line: Line
    dated: bool = True
    """False where `at` is left to the clock."""
    verbatim: bool = False
    """A line of an export, to be taken as it is."""
    retired: bool = False
    """Whether its source had already replaced or shelved it."""
    mirrored: bool = False
    """A section of a note, which follows the note. Up to its dot, the id is the note's."""


def new_id() -> str:
    return secrets.token_hex(10)


def draft(
    namespace: str,
    body: Body,
    details: Details,
    embedder: Embedder,
    **own_fields: Any,
) -> Draft:
    """From checked details. Raises `ValueError`. With no id given or natural, it is empty."""
    given: dict[str, Any] = {
        name: value
        for name, value in details.items()
        if name != "embedding" and (value or value == 0)
    }
    check_body(body)
    if "supersedes" in given and given["supersedes"] == given.get("id"):
        raise ValueError(f"{given['id']!r} cannot supersede itself; writing an id again revises it")
    dated = "at" in given
    given["at"] = math.floor(given["at"]) if dated else 0
    given.setdefault("id", _natural_id(body))
    given |= supplied(details.get("embedding"), embedder)
    line = Line(ns=namespace, kind=body.kind, body=body, v=1, **own_fields, **given)
    return Draft(line, dated)


def row_draft(namespace: str, row: object, embedder: Embedder) -> Draft:
    """For a `MemoryRecord`, or a dict of `remember`'s arguments."""
    if isinstance(row, MemoryRecord):
        check_name(row.id)
        check_body(row.body)
        return Draft(restating(row, namespace))
    if not isinstance(row, Mapping):
        raise ValueError(f"expected a MemoryRecord or a dict, got a {type(row).__name__}")
    details = dict(row)
    text = check_text(details.pop("text", None))
    body = {name: details.pop(name, None) for name in ("outcome", "evidence")}
    episode = Episode(what=text, **{k: v for k, v in body.items() if v is not None})
    return draft(namespace, episode, checked_details(details), embedder)


def checked_details(details: Mapping[str, object]) -> Details:
    return _details().validate_python(details)


@cache
def _details() -> TypeAdapter[Details]:
    return TypeAdapter(Details)


def check_body(body: Body) -> None:
    if isinstance(body, Procedure):
        check_text(body.name, "name")
    if isinstance(body, Counterfactual | Realisation):
        check_name(body.decision, "decision")
        check_name(body.hypothesis, "hypothesis")
    check_text(body.text)


def supplied(embedding: object, embedder: Embedder) -> dict[str, Any]:
    """A line's fields for a caller's vector."""
    if embedding is None:
        return {}
    vector = checked_vector(embedding, embedder.dimension, "embedding").astype("<f4")
    return {"embedding": b64encode(vector.tobytes()).decode(), "model": embedder.name}


def restating(record: MemoryRecord, namespace: str, vector_of: Supplied | None = None) -> Line:
    """A line that creates exactly this record."""
    if record.body.kind != record.kind:
        raise ValueError(f"a {record.body.body} is {record.body.kind}, not {record.kind}")
    vector, model = vector_of or (None, None)
    return Line(
        **{name: getattr(record, name) for name in _CARRIED},
        ns=namespace,
        v=1,
        metadata=record.metadata or None,
        confidence=record.confidence if record.kind == "procedural" else None,
        embedding=b64encode(vector).decode() if vector else None,
        model=model,
        past=Past(**{name: getattr(record, name) for name in Past.model_fields}),
    )


_CARRIED = (
    *("id", "kind", "at", "subject", "tags", "body", "source", "session", "expires_at"),
    *("supersedes", "pinned", "key"),
)


def _natural_id(body: Body) -> str:
    """A branch has a name of its own, so recording it again is a retry and not a second branch."""
    if isinstance(body, Counterfactual):
        return digest("branch", body.decision, body.hypothesis)
    if isinstance(body, Realisation):
        return digest(body.model_dump())
    return ""

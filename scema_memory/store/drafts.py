"""From a caller's arguments to a line. What can be checked without the store is checked here."""

import secrets
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field

from scema_memory.embedding.embedder import Embedder, checked_vector
from scema_memory.model.fold import Supplied
from scema_memory.model.lines import FORMAT_VERSION, Line, Past
from scema_memory.model.records import (
    Body,
    Counterfactual,
    Episode,
    Frozen,
    MemoryRecord,
    Procedure,
    Realisation,
)
from scema_memory.model.values import (
    Duration,
    Label,
    Metadata,
    Name,
    Second,
    When,
    check_name,
    check_text,
    digest,
)


class Details(TypedDict, total=False):
    """What every creating verb also takes. None is the same as leaving one out."""

    id: str | None
    at: When | None
    subject: str | None
    tags: Iterable[str] | None
    source: str | None
    session: str | None
    metadata: Mapping[str, Any] | None
    ttl: float | None
    supersedes: str | None
    embedding: Sequence[float] | ArrayLike | None


class _Details(Frozen):
    model_config = ConfigDict(extra="forbid")
    id: Name | None = None
    at: Second | None = None
    subject: Label = ""
    tags: list[Label] = Field(default_factory=list)
    source: Label = ""
    session: Label | None = None
    metadata: Metadata | None = None
    ttl: Duration | None = None
    supersedes: Name | None = None
    embedding: Any = None


class Draft(NamedTuple):
    """A line that still lacks what only the moment of writing decides."""

    line: Line
    dated: bool = True
    """False where `at` is left to the clock."""
    verbatim: bool = False
    """A line of an export, to be taken as it is."""


def new_id() -> str:
    return secrets.token_hex(10)


def draft(
    namespace: str,
    body: Body,
    details: Mapping[str, object],
    embedder: Embedder,
    confidence: float | None = None,
) -> Draft:
    """Raises `ValueError`. The id is empty if there is neither one given nor a natural one."""
    given = _Details.model_validate({k: v for k, v in details.items() if v is not None})
    check_body(body)
    if given.supersedes and given.supersedes == given.id:
        raise ValueError(f"{given.id!r} cannot supersede itself; writing an id again revises it")
    line = Line(
        id=given.id or _natural_id(body),
        ns=namespace,
        kind=body.kind,
        at=given.at or 0,
        subject=given.subject,
        tags=given.tags,
        body=body,
        source=given.source,
        v=FORMAT_VERSION,
        session=given.session or None,
        metadata=given.metadata or None,
        confidence=confidence,
        ttl=given.ttl,
        supersedes=given.supersedes,
        **supplied(given.embedding, embedder),
    )
    return Draft(line, given.at is not None)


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
    return draft(namespace, episode, details, embedder)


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
        v=FORMAT_VERSION,
        metadata=record.metadata or None,
        confidence=record.confidence if record.kind == "procedural" else None,
        embedding=b64encode(vector).decode() if vector else None,
        model=model,
        past=Past(**{name: getattr(record, name) for name in Past.model_fields}),
    )


_CARRIED = (
    *("id", "kind", "at", "subject", "tags", "body", "source", "session", "expires_at"),
    "supersedes",
)


def _natural_id(body: Body) -> str:
    """A branch has a name of its own, so recording it again is a retry and not a second branch."""
    if isinstance(body, Counterfactual):
        return digest("branch", body.decision, body.hypothesis)
    if isinstance(body, Realisation):
        return digest(body.model_dump())
    return ""

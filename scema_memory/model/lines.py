"""One line of the log: a memory coming into being, or a change to one. See docs/log-format.md."""

import operator
from functools import partial
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field, with_config

from scema_memory.model.records import Body, Edge, Frozen
from scema_memory.model.values import (
    DEFAULT_NAMESPACE,
    Count,
    Integer,
    Kind,
    Metadata,
    Name,
    Number,
    Outcome,
    Share,
)

FORMAT_VERSION = 2
MAX_LINE = 8 << 20  # holds a text at its limit even if every character needs escaping


def _optional() -> Any:
    """A field that is left out of the line when it is unset."""
    # Not a lambda: pydantic would turn an interrupt inside one into an error of its own.
    return Field(default=None, exclude_if=partial(operator.is_, None))


class Reinforcement(Frozen):
    """One more trial of a procedure, with the confidence that the strategy arrived at."""

    body: Literal["reinforcement"] = "reinforcement"
    success: bool
    confidence: Share
    evidence: str | None = _optional()


class Tally(Frozen):
    """One more voice for or against a belief."""

    body: Literal["tally"] = "tally"
    supports: bool
    evidence: str | None = _optional()


@with_config(extra="forbid")
class Fields(TypedDict, total=False):
    """The fields that an update names.

    :param text: The new text of anything but a procedure.
    :param subject: What it is about.
    :param source: Who or what it comes from.
    :param session: The conversation that it is a turn of, or None.
    :param tags: All of its tags.
    :param metadata: All of its metadata.
    :param pinned: Whether it is in every brief and context, and does not decay.
    :param key: What a belief is the value of, or None.
    :param outcome: How an episode went.
    :param evidence: All of an episode's evidence.
    :param name: A procedure's name.
    :param steps: All of a procedure's steps.
    :param confidence: A procedure's confidence.
    """

    text: str
    subject: str
    source: str
    session: str | None
    tags: list[str]
    metadata: Metadata
    pinned: bool
    key: Name | None
    outcome: Outcome
    evidence: list[str]
    name: str
    steps: list[str]
    confidence: Share


class Update(Frozen):
    body: Literal["update"] = "update"
    fields: Fields


class Expiry(Frozen):
    body: Literal["expiry"] = "expiry"
    expires_at: Number | None


class Relation(Frozen):
    body: Literal["relation"] = "relation"
    edge: str
    to: str
    type: str
    properties: Metadata

    def as_edge(self, from_id: str, at: int) -> Edge:
        ends = {"from_id": from_id, "to_id": self.to}
        return Edge(id=self.edge, type=self.type, properties=self.properties, at=at, **ends)


class Unrelation(Frozen):
    body: Literal["unrelation"] = "unrelation"
    edge: str
    to: str


class Ending(Frozen):
    """Forgotten, superseded, or neither any longer.

    An erasure only holds the place of an id that the crate reused.
    """

    body: Literal["forgetting", "supersession", "revival", "erasure"]


class Absorption(Frozen):
    """What a memory takes over from one that is merged into it. A release gives it back."""

    body: Literal["absorption", "release"] = "absorption"
    to: str
    in_favour: Count = 0
    against: Count = 0
    evidence_for: list[str] = Field(default_factory=list)
    evidence_against: list[str] = Field(default_factory=list)
    last_used_at: Integer = 0
    confidence: Annotated[float, Field(ge=-1, le=1)] = 0.0
    """What it adds to a procedure's."""
    edges_removed: list[str] = Field(default_factory=list)
    edges_added: list[str] = Field(default_factory=list)


class Dismissal(Frozen):
    """A review has looked at the memory, or at it and another, and leaves them as they are."""

    body: Literal["dismissal"] = "dismissal"
    to: str | None = _optional()
    doubts: Count = 0
    """The contradictions or failures that it had then."""


Change = (
    Reinforcement
    | Tally
    | Update
    | Expiry
    | Relation
    | Unrelation
    | Ending
    | Absorption
    | Dismissal
)


class Past(Frozen):
    """What a restored or copied record brings along from its earlier life."""

    at: Integer
    last_used_at: Integer
    evidence_for: list[str]
    evidence_against: list[str]
    superseded_at: Integer | None
    first_confidence: Share | None
    failures_in_a_row: Count = Field(default=0, exclude_if=operator.not_)


class Line(Frozen):
    """A line that the crate wrote has only id, kind, at, subject, tags, body and source."""

    id: str
    ns: str = DEFAULT_NAMESPACE  # ahead of the text, so that erasure can trace a torn line
    kind: Kind
    at: Integer
    subject: str = ""
    tags: list[str] = Field(default_factory=list)
    body: Annotated[Body | Change, Field(discriminator="body")]
    source: str = ""
    v: int | None = _optional()
    seq: Count = 0
    nth: Count = Field(default=0, exclude_if=operator.not_)
    revision: bool | None = _optional()
    session: str | None = _optional()
    metadata: Metadata | None = _optional()
    confidence: Share | None = _optional()
    ttl: Number | None = _optional()
    expires_at: Number | None = _optional()
    supersedes: str | None = _optional()
    key: str | None = _optional()
    pinned: bool = Field(default=False, exclude_if=operator.not_)
    embedding: str | None = _optional()
    model: str | None = _optional()
    past: Past | None = _optional()

    @property
    def creates(self) -> bool:
        return isinstance(self.body, Body) or self.body.body == "erasure"

    @property
    def least_version(self) -> int:
        """The oldest format that reads it rightly, which is the one that it is written in."""
        fields = self.body.fields.keys() if isinstance(self.body, Update) else set()
        newer_body = self.body.body in ("revival", "absorption", "release", "dismissal")
        return 2 if newer_body or self.pinned or self.key or fields & {"pinned", "key"} else 1

    def encode(self) -> bytes:
        data = self.model_dump_json().encode()
        if len(data) >= MAX_LINE:
            raise ValueError(f"the memory's fields come to over the limit of {MAX_LINE:,} bytes")
        return data + b"\n"

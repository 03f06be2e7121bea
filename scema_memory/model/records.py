"""A memory as it stands, and the five bodies that it can have, in the Rust crate's shape."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, computed_field

from scema_memory.model.decay import decayed
from scema_memory.model.values import (
    DEFAULT_NAMESPACE,
    Count,
    Kind,
    Metadata,
    Number,
    Outcome,
    Second,
    Share,
)


class Frozen(BaseModel):
    # Schemas are built on first use, which keeps the command line's start short.
    model_config = ConfigDict(frozen=True, defer_build=True)


def tally_confidence(in_favour: int, against: int) -> float:
    """Laplace's rule of succession."""
    return (in_favour + 1) / (in_favour + against + 2)


class Episode(Frozen):
    """What happened."""

    kind: ClassVar[Kind] = "episodic"
    body: Literal["episode"] = "episode"
    what: str
    outcome: Outcome = "unobserved"
    evidence: list[str] = Field(default_factory=list)

    @property
    def text(self) -> str:
        return self.what


class Belief(Frozen):
    """What is held to be true, with both tallies."""

    kind: ClassVar[Kind] = "semantic"
    body: Literal["belief"] = "belief"
    claim: str
    support: Count = 1
    contradiction: Count = 0

    @property
    def text(self) -> str:
        return self.claim


class Procedure(Frozen):
    """How a thing is done."""

    kind: ClassVar[Kind] = "procedural"
    body: Literal["procedure"] = "procedure"
    name: str
    steps: list[str]
    successes: Count = 0
    failures: Count = 0

    @property
    def text(self) -> str:
        return f"{self.name}: {'; '.join(self.steps)}" if self.steps else self.name


class Counterfactual(Frozen):
    """A branch that was not taken, and what it was projected to be worth."""

    kind: ClassVar[Kind] = "counterfactual"
    body: Literal["counterfactual"] = "counterfactual"
    decision: str
    hypothesis: str
    statement: str
    projected: Number
    reason: str

    @property
    def text(self) -> str:
        return self.statement


class Realisation(Frozen):
    """What a branch turned out to be worth."""

    kind: ClassVar[Kind] = "counterfactual"
    body: Literal["realisation"] = "realisation"
    decision: str
    hypothesis: str
    realised: Number
    note: str = ""

    @property
    def text(self) -> str:
        return self.note.strip() or f"{self.decision} {self.hypothesis} realised {self.realised:g}"


Body = Episode | Belief | Procedure | Counterfactual | Realisation


# Any integer, as a log may hold; else a time as callers give it.
_Stamp = Annotated[StrictInt | Second, Field(union_mode="left_to_right")]


def _first_confidence(fields: dict[str, Any]) -> float:
    body = fields.get("body")
    if isinstance(body, Belief):
        return tally_confidence(body.support, body.contradiction)
    if isinstance(body, Procedure):
        return tally_confidence(body.successes, body.failures)
    return 1.0


class MemoryRecord(Frozen):
    """One memory with every change so far applied. `confidence` is the stored value, undecayed."""

    id: str
    kind: Kind
    at: _Stamp
    subject: str = ""
    tags: list[str] = Field(default_factory=list)
    body: Annotated[Body, Field(discriminator="body")]
    source: str = ""
    namespace: str = DEFAULT_NAMESPACE
    session: str | None = None
    metadata: Metadata = Field(default_factory=dict)
    confidence: Share = Field(default_factory=_first_confidence)
    first_confidence: Share | None = None
    """What a procedure was learned with, if it was given one."""
    last_used_at: _Stamp = Field(default_factory=lambda fields: fields.get("at", 0))
    expires_at: Number | None = None
    evidence_for: list[str] = Field(default_factory=list)
    evidence_against: list[str] = Field(default_factory=list)
    supersedes: str | None = None
    superseded_at: _Stamp | None = None
    realised: Number | None = None
    """A counterfactual's outcome; None while it is unresolved."""
    superseded_by: str | None = None
    """The id of what took its place, if that is known and still there."""
    key: str | None = None
    """Of the beliefs with one subject and key, only the latest stands."""
    pinned: bool = False
    failures_in_a_row: Count = 0
    """A procedure's, since it last worked."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return self.body.text

    @computed_field  # type: ignore[prop-decorator]
    @property
    def contested(self) -> bool:
        return isinstance(self.body, Belief) and self.body.contradiction > 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def standing(self) -> str:
        """The outcome or the tallies in words, to be shown wherever the memory is."""
        match self.body:
            case Episode(outcome=outcome):
                return outcome
            case Belief(support=support, contradiction=against):
                return f"{support} for, {against} against" + ", contested" * self.contested
            case Procedure(successes=successes, failures=failures):
                run = f", the last {self.failures_in_a_row} in a row" * (self.failures_in_a_row > 1)
                return f"{successes} succeeded, {failures} failed{run}"
            case Counterfactual(projected=projected) if self.realised is None:
                return f"not taken, unresolved: {projected:g} is only a projection"
            case Counterfactual(projected=projected):
                return f"not taken, projected {projected:g}, realised {self.realised:g}"
            case Realisation(realised=realised):
                return f"realised {realised:g}"

    @property
    def tallies(self) -> tuple[int, int]:
        """In favour and against: a belief's voices, or a procedure's trials."""
        match self.body:
            case (
                Belief(support=in_favour, contradiction=against)
                | Procedure(successes=in_favour, failures=against)
            ):
                return in_favour, against
        return 0, 0

    def confidence_at(self, now: float, exponent: float) -> float:
        """After decay, which spares what is pinned."""
        return decayed(self.confidence, 0 if self.pinned else now - self.last_used_at, exponent)

    def expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class Edge(Frozen):
    """A typed relation from one memory to another."""

    id: str
    from_id: str
    to_id: str
    type: str
    properties: dict[str, Any]
    at: int


@dataclass(frozen=True, slots=True)
class Related:
    edge: Edge
    direction: Literal["outgoing", "incoming"]
    record: MemoryRecord

"""The body of each verb: the library's arguments as JSON. The library checks their values."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from scema_memory.model.values import Kind, Outcome
from scema_memory.store.reading import Direction

MAX_PAGE = 200
Moment = Annotated[float | str, Field(description="Unix seconds or ISO 8601")]
Size = Annotated[int, Field(ge=0, le=MAX_PAGE)]
Offset = Annotated[int, Field(ge=0, le=100_000)]


class Nothing(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Paged(Nothing):
    k: Size = 50
    offset: Offset = 0


class ById(Nothing):
    id: str


class AsOf(Nothing):
    as_of: Moment | None = None


class Details(Nothing):
    id: str | None = None
    at: Moment | None = None
    subject: str | None = None
    tags: list[str] | None = None
    source: str | None = None
    session: str | None = None
    metadata: dict[str, Any] | None = None
    ttl: float | None = None
    supersedes: str | None = None
    embedding: list[float] | None = None


class Remember(Details):
    text: str
    outcome: Outcome = "unobserved"
    evidence: list[str] = []


class RememberMany(Nothing):
    rows: list[Remember] = Field(max_length=10_000)


class Believe(Details):
    claim: str
    support: int = 1
    contradiction: int = 0


class Learn(Details):
    name: str
    steps: list[str]
    confidence: float = 0.5


class Branch(Details):
    decision: str
    hypothesis: str


class Decline(Branch):
    statement: str
    projected: float
    reason: str


class Resolve(Branch):
    realised: float
    note: str = ""


class Weigh(ById):
    evidence: str | None = None


class Reinforce(Weigh):
    success: bool
    strategy: str | None = None


class Update(ById):
    text: str = ""
    subject: str = ""
    source: str = ""
    session: str | None = None
    tags: list[str] = []
    metadata: dict[str, Any] = {}
    outcome: Outcome = "unobserved"
    evidence: list[str] = []
    name: str = ""
    steps: list[str] = []
    confidence: float = 0.5
    embedding: list[float] | None = None


class SetTtl(ById):
    seconds: float | None


class Relate(Nothing):
    from_id: str
    to_id: str
    type: str
    properties: dict[str, Any] | None = None


class Unrelate(Nothing):
    edge_id: str


class Filters(AsOf):
    kinds: list[Kind] | None = None
    subject: str | None = None
    tags: list[str] | None = None
    source: str | None = None
    session: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    where: dict[str, Any] | None = None
    min_confidence: float | None = None
    min_relevance: float | None = None
    now: Moment | None = None


class Recall(Filters):
    query: str | list[float] | None = None
    k: Size = 10
    offset: Offset = 0
    related: bool = False


class Context(Filters):
    query: str
    max_tokens: int
    k: Size = 20


class Get(ById, AsOf):
    pass


class History(ById, Paged):
    pass


class Relations(Get, Paged):
    direction: Direction = "outgoing"


class Branches(AsOf, Paged):
    resolved: bool | None = None


class OfKind(Nothing):
    kind: Kind | None = None


class Records(OfKind, Paged):
    pass


class Rebuild(OfKind):
    dry_run: bool = False


class EraseNamespace(Nothing):
    name: str

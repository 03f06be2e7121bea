"""What a recall returns."""

from dataclasses import dataclass, field
from typing import Literal

from scema_memory.model.records import Edge, MemoryRecord
from scema_memory.model.values import Kind


@dataclass(frozen=True, slots=True)
class Related:
    edge: Edge
    direction: Literal["outgoing", "incoming"]
    record: MemoryRecord


@dataclass(frozen=True, slots=True)
class Hit:
    """`score` is the sum of `explanation`. `confidence` is decayed; the record's is not.

    `relevance` lies between 0 and 1, leaves time out, and compares between queries. In a listing,
    which has no query, it is 1 and the score is 0.
    """

    id: str
    kind: Kind
    text: str
    standing: str
    score: float
    relevance: float
    confidence: float
    explanation: dict[str, float]
    record: MemoryRecord
    related: list[Related] = field(default_factory=list)


def hit(
    record: MemoryRecord, confidence: float, relevance: float, explanation: dict[str, float]
) -> Hit:
    shown, score = (record.id, record.kind, record.text, record.standing), sum(explanation.values())
    return Hit(*shown, float(score), relevance, confidence, explanation, record)

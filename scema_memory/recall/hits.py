"""What a recall returns."""

from dataclasses import dataclass, field

from scema_memory.model.records import MemoryRecord, Related
from scema_memory.model.values import Kind
from scema_memory.text.passages import passages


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
    passage: str | None = None
    """Of a long text, the part that matched best."""
    related: list[Related] = field(default_factory=list)


def hit(
    record: MemoryRecord,
    confidence: float,
    relevance: float,
    explanation: dict[str, float],
    passage: int | None = None,
) -> Hit:
    shown, score = (record.id, record.kind, record.text, record.standing), sum(explanation.values())
    parts = passages(shown[2]) if passage is not None else ()
    best = parts[min(passage or 0, len(parts) - 1)] if len(parts) > 1 else None
    return Hit(*shown, float(score), relevance, confidence, explanation, record, best)

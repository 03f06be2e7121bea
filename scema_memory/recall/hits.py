"""What a recall returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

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
    namespace: str = ""
    """Whose it is. Where a shared namespace's id is also one of the handle's own, `id` is
    `qualified`, so that no verb takes the one for the other."""
    similarity: float | None = None
    """The model's cosine between the query and the passage."""
    cursor: str | None = None
    """In a listing, what `after=` takes to go on from here."""
    later: list[MemoryRecord] = field(default_factory=list)
    """Later memories that may outdate this one, latest first."""
    copies: int = 1
    """With `distinct`, how many memories say this."""


def qualified(record: MemoryRecord, home: str = "") -> str:
    """Its id as seen from the namespace `home`, where a foreign one must reach no memory."""
    return record.id if record.namespace == home else f"{record.id}@{record.namespace}"


def hit(
    record: MemoryRecord,
    confidence: float,
    relevance: float,
    explanation: dict[str, float],
    passage: int | None = None,
    similarity: float | None = None,
    later: Sequence[MemoryRecord] = (),
) -> Hit:
    shown, score = (record.id, record.kind, record.text, record.standing), sum(explanation.values())
    parts = passages(shown[2]) if passage is not None else ()
    best = parts[min(passage or 0, len(parts) - 1)] if len(parts) > 1 else None
    figures = float(score), relevance, confidence, explanation
    return Hit(*shown, *figures, record, best, [], record.namespace, similarity, None, list(later))


def behind(last: Hit, deeper: Hit) -> Hit:
    """A hit that only a deeper search found scores no more than the one before it."""
    if deeper.score <= last.score:
        return deeper
    explanation = deeper.explanation | {"depth": last.score - deeper.score}
    return replace(deeper, score=last.score, explanation=explanation)

"""Memories as an agent sees them in a tool's answer."""

from scema_memory.model.records import MemoryRecord
from scema_memory.recall.context import cut, edges_of, later_of
from scema_memory.recall.hits import Hit, qualified
from scema_memory.store.store import Store
from scema_memory.text.times import iso
from scema_memory.tools.tool import Answer

PREVIEW, LABEL, MOST = 800, 120, 12_000  # characters: of a text, of a label, of a list of memories
_BRANCHES = 10
_NAMES = ("key", "decision", "hypothesis")  # the agent must be able to repeat them exactly


def described(store: Store, record: MemoryRecord, passage: str | None = None) -> Answer:
    """`confidence` is always the decayed one. A shared memory's id reaches none of the agent's."""
    shared, body = record.namespace != store.namespace, record.body
    labels = {name: getattr(record, name) for name in ("subject", "key", "source")}
    labels |= {name: getattr(body, name, None) for name in ("decision", "hypothesis", "reason")}
    answer: Answer = {
        "id": qualified(record, store.namespace),
        "kind": record.kind,
        "at": iso(record.at, store.timezone),
        **present(
            {
                name: label and cut(label, 1024 if name in _NAMES else LABEL)
                for name, label in labels.items()
            }
        ),
        "text": record.text,
        "standing": record.standing,
        "confidence": round(record.confidence_at(store.now(), store.decay[record.kind]), 2),
        **present({"namespace": shared and record.namespace, "pinned": record.pinned}),
    }
    if record.superseded_at is not None:
        successor = record.superseded_by
        if successor and shared:
            successor = qualified(record.model_copy(update={"id": successor}))
        answer |= {"superseded": True} | present({"superseded_by": successor})
    if len(record.text) > PREVIEW:
        answer["text"] = (passage or record.text)[:PREVIEW]
        answer["more"] = f"an excerpt; get gives all {len(record.text)} characters"
    return answer


def listed(store: Store, hits: list[Hit]) -> list[Answer]:
    """As many as fit one answer."""
    answers: list[Answer] = []
    shown: set[tuple[str, str]] = set()
    for hit in hits:
        if len(str(answers)) < MOST:
            more = {
                "relevance": round(hit.relevance, 2),
                "copies": hit.copies > 1 and hit.copies,
                "edges": edges_of(hit.related, store.namespace),
                "later": later_of(hit, shown, store.namespace, store.timezone),
            }
            answers.append(described(store, hit.record, hit.passage) | present(more))
            shown.add((hit.namespace, hit.record.id))
    return answers


def open_branches(store: Store) -> Answer:
    branches = store.branches(resolved=False)
    named = [
        {"decision": b.decision, "hypothesis": b.hypothesis, "statement": cut(b.statement, LABEL)}
        for b in branches[:_BRANCHES]
    ]
    more = len(branches) > _BRANCHES and "recall counterfactuals for older ones"
    return {"open": named} | present({"more": more})


def present(fields: Answer) -> Answer:
    return {name: value for name, value in fields.items() if value}

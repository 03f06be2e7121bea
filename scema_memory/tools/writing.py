"""The tools that write. They find what needs a decision, and the agent decides."""

from typing import Any

from scema_memory.errors import IndexUnavailableError
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Outcome
from scema_memory.recall.context import cut
from scema_memory.store.store import Store
from scema_memory.tools.answers import MOST, described, open_branches, present
from scema_memory.tools.tool import Answer
from scema_memory.writing.drafts import new_id

_NEIGHBOURS, _REVIEWED, _SHORT = 3, 5, 300


def remember(
    store: Store,
    text: str,
    outcome: Outcome = "unobserved",
    subject: str | None = None,
    tags: list[str] | None = None,
) -> Answer:
    """Record something that happened and how it went, in words that make sense on their own."""
    return described(store, store.remember(text, outcome=outcome, subject=subject, tags=tags))


def believe(
    store: Store,
    claim: str,
    subject: str | None = None,
    key: str | None = None,
    supersedes: str | None = None,
    pinned: bool = False,
) -> Answer:
    """Record a lasting fact, rule or preference. Give a `key` ("CI system") if it has one current
    value: the next value retires it. If the answer's `similar` shows an outdated one, call again
    with its id as `supersedes`. `pinned` ones are in every prompt."""
    details: Any = {"id": new_id(), "subject": subject, "supersedes": supersedes, "pinned": pinned}
    return _answering_back(
        store, store.believe(claim, key=key, once=True, **details), details["id"]
    )


def support(store: Store, id: str, evidence: str | None = None) -> Answer:
    """Count evidence for a belief that proved right. The same evidence counts once."""
    return described(store, store.support(id, evidence=evidence))


def contradict(store: Store, id: str, evidence: str | None = None) -> Answer:
    """Count evidence against a belief. It stays, marked as contested."""
    return described(store, store.contradict(id, evidence=evidence))


def learn(
    store: Store,
    name: str,
    steps: list[str],
    subject: str | None = None,
    supersedes: str | None = None,
) -> Answer:
    """Record how to do something that you may do again, as ordered steps. `supersedes` retires the
    procedure that it replaces."""
    details: Any = {"id": new_id(), "subject": subject, "supersedes": supersedes}
    return _answering_back(store, store.learn(name, steps, once=True, **details), details["id"])


def reinforce(store: Store, id: str, success: bool, evidence: str | None = None) -> Answer:
    """After following a procedure, say whether it worked, and if not, why."""
    return described(store, store.reinforce(id, success, evidence=evidence))


def decline(
    store: Store,
    decision: str,
    hypothesis: str,
    statement: str,
    projected: float,
    reason: str,
) -> Answer:
    """Record an option that you did NOT take. `decision` and `hypothesis` are short names for the
    choice and this option; `projected` is the value that you expected of it, from 0 (worthless)
    to 1 (ideal)."""
    record = store.decline(decision, hypothesis, statement, projected=projected, reason=reason)
    return described(store, record)


def resolve(
    store: Store, decision: str, hypothesis: str, realised: float, note: str = ""
) -> Answer:
    """Record the value, 0 to 1, that a declined option really had. Only if observed: never
    estimate."""
    if not any((b.decision, b.hypothesis) == (decision, hypothesis) for b in store.branches()):
        advice = (
            "no branch matched, so nothing was recorded; repeat the names of an open one exactly"
        )
        return {"matched": False, "note": advice} | open_branches(store)
    return described(store, store.resolve(decision, hypothesis, realised, note=note)) | {
        "matched": True
    }


def update(
    store: Store,
    id: str,
    text: str | None = None,
    steps: list[str] | None = None,
    outcome: Outcome | None = None,
    key: str | None = None,
    pinned: bool | None = None,
) -> Answer:
    """Correct a mistake in a memory, or pin or unpin it. A procedure's `text` is its name. For a
    fact that has changed, supersede instead."""
    wording = "name" if store.get(id).kind == "procedural" else "text"
    fields = {wording: text, "steps": steps, "outcome": outcome, "key": key, "pinned": pinned}
    given: Any = {name: value for name, value in fields.items() if value is not None}
    return described(store, store.update(id, **given))


def relate(store: Store, from_id: str, to_id: str, type: str) -> Answer:
    """Link two memories, with a `type` such as fixed_by or caused_by."""
    return {"id": store.relate(from_id, to_id, type).id}


def merge(store: Store, keep_id: str, ids: list[str]) -> Answer:
    """Fold memories that say the same into one, which takes over their evidence and edges."""
    return described(store, store.merge(keep_id, *ids))


def revive(store: Store, id: str) -> Answer:
    """Undo a forget, a supersession or a merge of this memory."""
    return described(store, store.revive(id))


def review(store: Store, keep: list[str] | None = None) -> Answer:
    """List what needs a decision: duplicates, outdated, contested or failing memories, and more.
    Pass one item's ids as `keep` if it is right as it is; it then does not come back."""
    if keep:
        store.dismiss(*keep)
    found, items = store.review(k=_REVIEWED + 1), list[Answer]()
    for item in found[:_REVIEWED]:
        if len(str(items)) < MOST // 2:
            memories = [_short(store, record) for record in item.records]
            items.append(
                {
                    "reason": item.reason,
                    "ids": item.ids,
                    "advice": item.advice,
                    "memories": memories,
                }
            )
    return {"items": items} | present(
        {"more": len(found) > len(items) and "decide these, then review again"}
    )


def forget(store: Store, id: str) -> Answer:
    """Hide a memory that is wrong or unwanted. For a doubtful belief, contradict instead."""
    return {"forgotten": store.forget(id).id}


def _answering_back(store: Store, record: MemoryRecord, new_id: str) -> Answer:
    answer = described(store, record)
    if record.id != new_id:
        return answer | {"repeat": True}
    try:
        near = store.similar(record.id, k=_NEIGHBOURS, kind=record.kind, wait=False)
    except IndexUnavailableError:
        return answer | {"note": "similar memories were not looked for; review finds them later"}
    return answer | present({"similar": [_short(store, hit.record) for hit in near]})


def _short(store: Store, record: MemoryRecord) -> Answer:
    whole = described(store, record) | {"text": cut(record.text, _SHORT)}
    return {
        name: value for name, value in whole.items() if name not in ("kind", "confidence", "more")
    }

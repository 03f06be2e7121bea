"""How lines become state. No clock, chance or strategy takes part, so a replay always agrees."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from scema_memory.model.lines import (
    Absorption,
    Ending,
    Expiry,
    Fields,
    Line,
    Reinforcement,
    Tally,
    Update,
)
from scema_memory.model.records import (
    Belief,
    Body,
    Counterfactual,
    Episode,
    MemoryRecord,
    Procedure,
    Realisation,
    tally_confidence,
)
from scema_memory.model.values import MAX_COUNT

# What an update may name in each body, and the body's own word for it.
_EDITABLE: dict[type[Body], dict[str, str]] = {
    Episode: {"text": "what", "outcome": "outcome", "evidence": "evidence"},
    Belief: {"text": "claim"},
    Procedure: {"name": "name", "steps": "steps"},
    Counterfactual: {"text": "statement"},
    Realisation: {"text": "note"},
}
_OUTER = ("subject", "source", "session", "tags", "metadata", "pinned")


class Supplied(NamedTuple):
    """A caller's vector as float32 bytes, and the model in whose space it lies, if any."""

    vector: bytes
    model: str | None


@dataclass(frozen=True, slots=True)
class Memory:
    """A record, and what the store alone needs to know about it."""

    record: MemoryRecord
    supplied: Supplied | None
    forgotten: bool
    lines: int
    changed_at: int
    """From this time on, `as_of` sees the memory as it is now."""

    def live(self, now: float) -> bool:
        return not self.forgotten and not self.record.expired(now)

    @property
    def indexed(self) -> bool:
        """Expiry plays no part: it depends on the `now` of each recall."""
        return not self.forgotten and self.record.superseded_at is None


def apply(memory: Memory | None, line: Line) -> Memory:
    """The memory after the line. Raises `ValueError` if the line makes no sense for it."""
    lines = min(max(memory.lines if memory else 0, line.nth) + 1, MAX_COUNT)
    if isinstance(line.body, Body):
        record = _created(memory.record.id if memory else line.id, line, line.body)
        return Memory(record, _supplied(line), False, lines, line.at)
    if line.body.body == "erasure":
        blank = MemoryRecord(
            id=line.id, kind=line.kind, namespace=line.ns, at=line.at, body=Episode(what="")
        )
        return Memory(blank, None, True, lines, line.at)
    if memory is None:
        raise ValueError(f"it changes {line.id!r}, which no earlier line creates")
    supplied = _supplied(line) or memory.supplied
    record = memory.record.model_copy(update=_changes(memory.record, line))
    if supplied and supplied.model and not line.embedding and record.text != memory.record.text:
        supplied = None  # it stood for the old text, and there is a model to embed the new
    forgotten = {"forgetting": True, "revival": False}.get(line.body.body, memory.forgotten)
    return Memory(record, supplied, forgotten, lines, max(memory.changed_at, line.at))


def states(lines: Iterable[Line]) -> Iterator[tuple[Line, Memory]]:
    """Each of one memory's lines, and the memory after it."""
    memory = None
    for line in lines:
        yield line, (memory := apply(memory, line))


def as_it_stood(id: str, lines: Iterable[Line], as_of: float) -> Memory | None:
    """The state that held at a time. A change never counts from before what it changed."""
    then = None
    for _, memory in states(lines):
        if memory.changed_at <= as_of:
            then = memory
    return then and renamed(then, id)


def renamed(memory: Memory, id: str) -> Memory:
    if id == memory.record.id:
        return memory
    return replace(memory, record=memory.record.model_copy(update={"id": id}))


def _supplied(line: Line) -> Supplied | None:
    if line.embedding is None:
        return None
    vector = b64decode(line.embedding, validate=True)
    if not vector or len(vector) % 4 or not np.isfinite(np.frombuffer(vector, "<f4")).all():
        raise ValueError("its embedding is not a row of finite float32")
    return Supplied(vector, line.model)


def _created(id: str, line: Line, body: Body) -> MemoryRecord:
    if body.kind != line.kind:
        raise ValueError(f"a {body.body} is {body.kind}, not {line.kind}")
    given: dict[str, Any] = {
        "id": id,
        "kind": line.kind,
        "namespace": line.ns,
        "at": line.at,
        "last_used_at": line.at,
        "subject": line.subject,
        "tags": line.tags,
        "body": body,
        "source": line.source,
        "session": line.session,
        "metadata": line.metadata or {},
        "expires_at": line.expires_at,
        "supersedes": line.supersedes,
        "pinned": line.pinned,
        "key": line.key,
    }
    if line.confidence is not None and isinstance(body, Procedure):
        given |= {"confidence": line.confidence, "first_confidence": line.confidence}
    if line.past:
        given |= line.past
    return MemoryRecord.model_validate(given, context="checked")


def _changes(record: MemoryRecord, line: Line) -> dict[str, Any]:
    used = {"last_used_at": max(record.last_used_at, line.at)}
    match line.body, record.body:
        case Reinforcement() as trial, Procedure():
            tally = "successes" if trial.success else "failures"
            counted = _counted(record, tally, trial.success, trial.evidence)
            run = 0 if trial.success else min(record.failures_in_a_row + 1, MAX_COUNT)
            outcome = {"confidence": trial.confidence, "failures_in_a_row": run}
            return counted | outcome | (used if trial.success else {})
        case Tally(supports=supports) as voice, Belief():
            tally = "support" if supports else "contradiction"
            counted = _counted(record, tally, supports, voice.evidence)
            confidence = tally_confidence(counted["body"].support, counted["body"].contradiction)
            return counted | (used if supports else {}) | {"confidence": confidence}
        case Reinforcement() | Tally(), _:
            raise ValueError(f"a {line.body.body} does not apply to a {record.body.body}")
        case Update(fields=fields), _:
            return _updated(record, fields)
        case Expiry(expires_at=expires_at), _:
            return {"expires_at": expires_at}
        case Ending(body="supersession"), _:
            return {"superseded_at": line.at}
        case Ending(body="revival"), _:
            return {"superseded_at": None}
        case Absorption() as share, _:
            return _absorbed(record, share)
    return {}


def _counted(
    record: MemoryRecord, tally: str, in_favour: bool, evidence: str | None
) -> dict[str, Any]:
    side = "evidence_for" if in_favour else "evidence_against"
    if getattr(record.body, tally) == MAX_COUNT:
        raise ValueError(f"the {tally} of {record.id!r} is at the limit of {MAX_COUNT:,}")
    body = record.body.model_copy(update={tally: getattr(record.body, tally) + 1})
    return {"body": body} | ({side: [*getattr(record, side), evidence]} if evidence else {})


def _absorbed(record: MemoryRecord, share: Absorption) -> dict[str, Any]:
    sign = 1 if share.body == "absorption" else -1

    def joined(own: list[str], theirs: list[str]) -> list[str]:
        return own + theirs if sign > 0 else [item for item in own if item not in theirs]

    shares = zip(record.tallies, (share.in_favour, share.against), strict=True)
    in_favour, against = (min(max(own + sign * theirs, 0), MAX_COUNT) for own, theirs in shares)
    changes: dict[str, Any] = {
        "last_used_at": max(record.last_used_at, share.last_used_at),
        "evidence_for": joined(record.evidence_for, share.evidence_for),
        "evidence_against": joined(record.evidence_against, share.evidence_against),
    }
    body: dict[str, Any] = {}
    match record.body:
        case Episode(evidence=evidence):
            body = {"evidence": joined(evidence, share.evidence_for)}
            del changes["evidence_for"]
        case Belief():
            body = {"support": in_favour, "contradiction": against}
            changes["confidence"] = tally_confidence(in_favour, against)
        case Procedure():
            body = {"successes": in_favour, "failures": against}
            changes["confidence"] = min(max(record.confidence + sign * share.confidence, 0.0), 1.0)
    return changes | {"body": record.body.model_copy(update=body)}


def _updated(record: MemoryRecord, fields: Fields) -> dict[str, Any]:
    named: dict[str, Any] = dict(fields)
    inner = _EDITABLE[type(record.body)]
    outer = (*_OUTER, *{"procedural": ["confidence"], "semantic": ["key"]}.get(record.kind, []))
    if wrong := named.keys() - {*inner, *outer}:
        raise ValueError(
            f"{min(wrong)!r} cannot be updated on the {record.body.body} {record.id!r}; "
            f"these can: {', '.join((*inner, *outer))}"
        )
    body = record.body.model_copy(update={inner[key]: named[key] for key in named.keys() & inner})
    return {"body": body} | {key: named[key] for key in named.keys() & outer}

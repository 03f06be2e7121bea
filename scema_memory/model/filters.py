"""Which memories a recall may return. `admits` is the rule; the index only narrows towards it."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator
from typing_extensions import TypedDict

from scema_memory.model import where
from scema_memory.model.decay import decayed
from scema_memory.model.keys import labels
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import (
    KINDS,
    JsonObject,
    Kind,
    Label,
    Outcome,
    Share,
    When,
    one_or_many,
)

_EQUAL = ("source", "session", "outcome")


def _check_where(given: dict[str, Any]) -> dict[str, Any]:
    where.parse(given)
    return given


class Filters(TypedDict, total=False):
    """What `recall` and `context` also take. None is the same as leaving one out.

    :param kinds: Only these kinds.
    :param subject: Only subjects that contain this, in any case.
    :param tags: Only memories with all of these.
    :param source: Only this source.
    :param session: Only this session.
    :param outcome: Only episodes that went this way.
    :param since: Only from this time on.
    :param until: Only before this time.
    :param where: A test on metadata, such as {"n": {"$gte": 3}}.
    :param min_confidence: The least confidence, after decay.
    :param min_relevance: The least relevance.
    :param as_of: Memory as it stood then.
    :param now: The time that decay, expiry and "yesterday" are reckoned from.
    """

    kinds: Annotated[Kind | Iterable[Kind], one_or_many(Kind)] | None
    subject: Label | None
    tags: Annotated[str | Iterable[str], one_or_many(Label)] | None
    source: Label | None
    session: Label | None
    outcome: Outcome | None
    since: When | None
    until: When | None
    where: Annotated[JsonObject, AfterValidator(_check_where)] | None
    min_confidence: Share | None
    min_relevance: Share | None
    as_of: When | None
    now: When | None


class Selection:
    """Checked filters, with what they leave out filled in."""

    def __init__(self, filters: Filters, now: float, decay: Mapping[Kind, float]) -> None:
        given: dict[str, Any] = {k: value for k, value in filters.items() if value is not None}
        self.kinds = [kind for kind in KINDS if kind in given.get("kinds", KINDS)]
        self.subject: str = given.get("subject", "").casefold()
        self.labels = {("tags", tag) for tag in given.get("tags", ())}
        self.labels |= {(field, given[field]) for field in _EQUAL if given.get(field)}
        self.unsourced = given.get("source") == ""
        self.since: float = math.floor(given["since"]) if "since" in given else -math.inf
        self.until: float = given.get("until", math.inf)
        self.where = where.parse(given.get("where", {}))
        self.min_confidence: float = given.get("min_confidence", 0)
        self.min_relevance: float = given.get("min_relevance", 0)
        self.as_of: float = given.get("as_of", math.inf)
        self.now: float = given.get("now", given.get("as_of", now))
        self.decay = decay

    def confidence(self, record: MemoryRecord) -> float:
        return decayed(record.confidence, self.now - record.last_used_at, self.decay[record.kind])

    def admits(self, record: MemoryRecord) -> bool:
        return (
            record.kind in self.kinds
            and record.superseded_at is None
            and not record.expired(self.now)
            and self.confidence(record) >= self.min_confidence
            and self.subject in record.subject.casefold()
            and (not self.labels or self.labels.issubset(labels(record)))
            and not (self.unsourced and record.source)
            and self.since <= record.at < self.until
            and where.passes(record.metadata, self.where)
        )

"""Which memories a recall may return. `admits` is the rule; the index only narrows towards it."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, tzinfo
from typing import Annotated, Any, TypedDict

from pydantic import AfterValidator, PlainValidator

from scema_memory.model import where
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
from scema_memory.text.times import offset_of, seconds

_EQUAL = ("source", "session", "outcome")


def _with_its_zone(when: object) -> object:
    seconds(when)
    return when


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
    :param now: The time that decay, expiry and "yesterday" are reckoned from, in its own zone.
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
    now: (
        Annotated[float | datetime | date | str, PlainValidator(_with_its_zone, float | str)] | None
    )


class Selection:
    """Checked filters, with what they leave out filled in."""

    def __init__(
        self, filters: Filters, now: float, decay: Mapping[Kind, float], zone: tzinfo | None = UTC
    ) -> None:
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
        self.now = seconds(given.get("now", given.get("as_of", now)))
        self.zone = offset_of(given.get("now")) or zone
        """None is the machine's."""
        self.narrows = bool(given.keys() - {"now", "min_relevance"})
        """Whether it turns any live memory away, other than for its relevance."""
        self.decay = decay

    def confidence(self, record: MemoryRecord) -> float:
        return record.confidence_at(self.now, self.decay[record.kind])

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

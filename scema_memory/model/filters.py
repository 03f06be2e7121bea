"""Which memories a recall may return. `admits` is the rule; the index only narrows towards it."""

import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator
from typing_extensions import TypedDict

from scema_memory.model.decay import decayed
from scema_memory.model.keys import labels
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import KINDS, JsonObject, Kind, Label, Share, When, one_or_many

_EQUAL = ("source", "session")
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = ("$eq", "$ne", *ORDERINGS, "$in")
_ABSENT = object()


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def conditions(where: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each (field, operator, operand) of a `where`."""
    for field, test in where.items():
        if isinstance(test, dict) and any(key.startswith("$") for key in test):
            yield from ((field, name, operand) for name, operand in test.items())
        else:
            yield field, "$eq", test


def _check_where(where: dict[str, Any]) -> dict[str, Any]:
    for field, name, operand in conditions(where):
        if name not in OPERATORS or field.startswith("$"):
            unknown = field if field.startswith("$") else name
            raise ValueError(f"unknown operator {unknown!r}; a field takes {' '.join(OPERATORS)}")
        if name == "$in" and not isinstance(operand, list):
            raise ValueError(f"$in on {field!r} needs a list, got {operand!r}")
        if name in ORDERINGS and not (is_number(operand) or isinstance(operand, str)):
            raise ValueError(f"{name} on {field!r} needs a number or a string, got {operand!r}")
    return where


def _equal(value: object, operand: object) -> bool:
    return value == operand and isinstance(value, bool) == isinstance(operand, bool)


def holds(value: Any, name: str, operand: Any) -> bool:
    """Numbers are ordered against numbers and strings against strings, never across."""
    if name == "$in":
        return any(_equal(value, option) for option in operand)
    if name in ORDERINGS:
        alike = is_number(value) if is_number(operand) else isinstance(value, str)
        return alike and bool(ORDERINGS[name](value, operand))
    return _equal(value, operand) == (name == "$eq")


class Filters(TypedDict, total=False):
    """What `recall` and `context` also take. None is the same as leaving one out.

    :param kinds: Only these kinds.
    :param subject: Only subjects that contain this, in any case.
    :param tags: Only memories with all of these.
    :param source: Only this source.
    :param session: Only this session.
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
        self.where: dict[str, Any] = given.get("where", {})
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
            and self.labels.issubset(labels(record))
            and not (self.unsourced and record.source)
            and self.since <= record.at < self.until
            and all(
                holds(record.metadata.get(field, _ABSENT), name, operand)
                for field, name, operand in conditions(self.where)
            )
        )

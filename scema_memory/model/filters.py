"""Which memories a recall may return. `admits` is the rule; the index only narrows towards it."""

import operator
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict

from scema_memory.model.records import Frozen, MemoryRecord
from scema_memory.model.values import KINDS, Kind, Label, Metadata, Second, Share, Time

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


_OneOrMany = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class Filters(Frozen):
    model_config = ConfigDict(extra="forbid")
    kinds: Annotated[tuple[Kind, ...], _OneOrMany] = KINDS
    subject: Label | None = None
    tags: Annotated[tuple[Label, ...], _OneOrMany] = ()
    source: Label | None = None
    session: Label | None = None
    since: Second | None = None
    until: Time | None = None
    where: Annotated[Metadata, AfterValidator(_check_where)] | None = None
    min_confidence: Share = 0.0
    min_relevance: Share = 0.0
    as_of: Time | None = None
    now: Time

    def admits(self, record: MemoryRecord, confidence: float) -> bool:
        """`confidence` is the decayed one."""
        return (
            record.kind in self.kinds
            and record.superseded_at is None
            and not record.expired(self.now)
            and confidence >= self.min_confidence
            and (not self.subject or self.subject.casefold() in record.subject.casefold())
            and all(tag in record.tags for tag in self.tags)
            and self.source in (None, record.source)
            and self.session in (None, record.session)
            and (self.since is None or record.at >= self.since)
            and (self.until is None or record.at < self.until)
            and all(
                holds(record.metadata.get(field, _ABSENT), name, operand)
                for field, name, operand in conditions(self.where or {})
            )
        )

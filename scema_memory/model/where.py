"""`where=`: tests on metadata. What could be another product's operator is refused, not missed.

A test on a list holds if it holds for the list or for any of its members. ISO times are compared
as times.
"""

import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPPOSITES = {"$ne": "$eq", "$nin": "$in"}
OPERATORS = ("$eq", "$in", *_OPPOSITES, *ORDERINGS, "$exists")
_FOREIGN = re.compile(
    r"eq(uals?)?|n(e|eq|in)|[gl]te?|[gl]e|(not_?)?in|i?contains|i?like|exists|regex|between|[=!<>]=?",
    re.IGNORECASE,
)
_FOREIGN_GROUPS = ("and", "or", "not", "must", "should", "must_not")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Test(NamedTuple):
    path: str
    operator: str
    operand: Any


class Group(NamedTuple):
    operator: str
    """`$and`, `$or` or `$not`, which holds if none of the parts does."""
    parts: list[Test | Group]


def parse(where: Mapping[str, Any], path: str | None = None) -> Group:
    """Raises `ValueError`. `path` is the field that `where` stands under."""
    return Group("$and", [_parsed(key, value, path) for key, value in where.items()])


def _parsed(key: str, value: Any, path: str | None) -> Test | Group:
    if key in ("$and", "$or"):
        if not (value and isinstance(value, list) and all(isinstance(v, dict) for v in value)):
            raise ValueError(f"{key} needs a list of one or more objects, got {value!r}")
        return Group(key, [parse(part, path) for part in value])
    if key == "$not":
        if not (value and isinstance(value, dict)):
            raise ValueError(f"$not needs an object, got {value!r}")
        return Group(key, [parse(value, path)])
    if key.startswith("$"):
        return _test(path, key, value)
    inner = key if path is None else f"{path}.{key}"
    name = key.rpartition("__")[2]
    grouping = key.lower() in _FOREIGN_GROUPS and isinstance(value, dict | list)
    operating = (path is not None or name != key) and _FOREIGN.fullmatch(name)
    spelt_out = isinstance(value, dict) and value and value.keys() <= set(OPERATORS)
    if (grouping or operating) and not spelt_out:
        raise ValueError(
            f"{key!r} looks like an operator; ours are $and $or $not {' '.join(OPERATORS)}. "
            f"For a field of that name, write {{{inner!r}: {{'$eq': ...}}}}"
        )
    if value == "*":
        raise ValueError(f"for any value of {inner!r}, use $exists; for a star, use $eq")
    return parse(value, inner) if value and isinstance(value, dict) else Test(inner, "$eq", value)


def _test(path: str | None, name: str, operand: Any) -> Test | Group:
    if path is None or name not in OPERATORS:
        raise ValueError(f"unknown operator {name!r}; a field takes {' '.join(OPERATORS)}")
    if name in ("$in", "$nin") and not isinstance(operand, list):
        raise ValueError(f"{name} on {path!r} needs a list, got {operand!r}")
    if name in ORDERINGS and not (is_number(operand) or isinstance(operand, str)):
        raise ValueError(f"{name} on {path!r} needs a number or a string, got {operand!r}")
    if name == "$exists" and not isinstance(operand, bool):
        raise ValueError(f"$exists on {path!r} needs true or false, got {operand!r}")
    if name in _OPPOSITES or (name == "$exists" and not operand):
        return Group("$not", [Test(path, _OPPOSITES.get(name, name), operand)])
    return Test(path, name, operand)


def passes(metadata: Mapping[str, Any], test: Test | Group) -> bool:
    if isinstance(test, Test):
        values = _values_at(metadata, test.path)
        return any(holds(value, test.operator, test.operand) for value in values)
    results = (passes(metadata, part) for part in test.parts)
    return all(results) if test.operator == "$and" else any(results) == (test.operator == "$or")


def holds(value: Any, name: str, operand: Any) -> bool:
    """Of one value. Numbers are ordered against numbers and strings against strings."""
    if name in _OPPOSITES:
        return not holds(value, _OPPOSITES[name], operand)
    if name == "$in":
        return any(holds(value, "$eq", option) for option in operand)
    value, operand = comparable(value), comparable(operand)
    if name in ORDERINGS:
        alike = is_number(value) if is_number(operand) else isinstance(value, str)
        return alike and bool(ORDERINGS[name](value, operand))
    equal = value == operand and isinstance(value, bool) == isinstance(operand, bool)
    return name == "$exists" or equal


def comparable(value: Any) -> Any:
    """An ISO time in UTC and at a fixed length, so that its order as text is its order in time."""
    if isinstance(value, str) and _ISO_DATE.match(value):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(value)
            in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
            return in_utc.replace(tzinfo=None).isoformat(timespec="microseconds")
    return value


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def every_value(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each path, with each value that a test on it is tried on."""
    for key, whole in metadata.items():
        for value in _with_members(whole):
            yield prefix + key, value
            if isinstance(value, dict):
                yield from every_value(value, f"{prefix}{key}.")


def _values_at(metadata: Mapping[str, Any], path: str) -> Iterator[Any]:
    """A key may itself hold dots."""
    for key, whole in metadata.items():
        if path == key:
            yield from _with_members(whole)
        elif path.startswith(f"{key}."):
            for value in _with_members(whole):
                if isinstance(value, dict):
                    yield from _values_at(value, path[len(key) + 1 :])


def _with_members(value: Any) -> list[Any]:
    return [value, *value] if isinstance(value, list) else [value]

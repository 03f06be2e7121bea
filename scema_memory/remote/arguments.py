"""A verb's checked arguments as the service's JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pydantic_core import to_json

from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.messages import as_json
from scema_memory.model.records import MemoryRecord
from scema_memory.model.reinforcement import NAMED, CompositeStrategy, Strategy
from scema_memory.store.declaration import VERBS


def encoded(arguments: Mapping[str, Any]) -> bytes:
    given = {name: value for name, value in arguments.items() if name != "progress"}
    if given.get("strategy"):
        given["strategy"] = _name_of(given["strategy"])
    if "messages" in given:
        given["messages"] = as_json(given["messages"])
    if "rows" in given:
        given["rows"] = _checked_rows(given["rows"])
    with validating():
        return to_json(given, fallback=lambda array: np.asarray(array, float).tolist())


def _name_of(strategy: Strategy) -> str:
    if isinstance(strategy, CompositeStrategy) and all(w == 1 for _, w in strategy.parts):
        return "+".join(_name_of(part) for part, _ in strategy.parts)
    for name, known in NAMED.items():
        if known == strategy:
            return name
    raise InvalidInputError(f"a service runs only the named strategies: {', '.join(NAMED)}")


def _checked_rows(rows: object) -> list[object]:
    if not isinstance(rows, Iterable):
        raise InvalidInputError(f"rows must be iterable, got a {type(rows).__name__}")
    return [_checked_row(number, row) for number, row in enumerate(rows)]


def _checked_row(number: int, row: object) -> object:
    if isinstance(row, MemoryRecord):
        return row
    with validating(f"row {number}"):
        if not isinstance(row, Mapping):
            raise ValueError(f"expected a MemoryRecord or a dict, got a {type(row).__name__}")
        given = {str(name): value for name, value in row.items() if value is not None}
        return VERBS["remember"].checked((given.pop("text", None),), given)

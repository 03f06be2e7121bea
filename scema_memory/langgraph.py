"""A LangGraph `BaseStore` on a `MemoryStore`. It needs the `langgraph` extra.

An item is an episode in the handle's namespace. Its text is what is searched, its evidence holds
the value as JSON, and it has a tag for each prefix of its path, so that paths match by whole
segments.
"""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
)

from scema_memory.errors import InvalidInputError, NotFoundError
from scema_memory.model.filters import OPERATORS, holds
from scema_memory.model.records import Episode, MemoryRecord
from scema_memory.model.values import digest
from scema_memory.recall.hits import Hit
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.verbs.reading import MAX_K

_SEARCHABLE = "langgraph:searchable"


class ScemaStore(BaseStore):
    """`fields` are the paths that a query searches; by default, every string in the value."""

    supports_ttl = True

    def __init__(
        self,
        store: MemoryStore,
        *,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self.store = store.scoped(store.namespace)
        self.fields, self.ttl_config = fields, ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch do not see its writes."""
        ops = list(ops)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        puts = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}
        for op in puts.values():
            self._put(op)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, GetOp):
            record = self._record(op.namespace, op.key)
            return Item(**self._fields(record, op.refresh_ttl)) if record else None
        if isinstance(op, SearchOp):
            found = islice(self._matches(op), op.offset, op.offset + op.limit)
            return [SearchItem(**self._fields(r, op.refresh_ttl), score=s) for r, s in list(found)]
        paths = {tuple(hit.record.metadata["path"]) for hit in self._hits(None, [_tag(())], 1000)}
        conditions = op.match_conditions or ()
        kept = {path[: op.max_depth] for path in paths if all(_fits(path, c) for c in conditions)}
        return sorted(kept)[op.offset : op.offset + op.limit]

    def _put(self, op: PutOp) -> None:
        id = _id(op.namespace, op.key)
        if op.value is None:
            with suppress(NotFoundError):
                self.store.forget(id)
            return
        try:
            value = json.dumps(dict(op.value), ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInputError(f"the value of {op.key!r} is not JSON: {error}") from None
        text = "" if op.index is False else _text(dict(op.value), op.index or self.fields)
        now, earlier = self.store.now(), self._record(op.namespace, op.key)
        tags = [_tag(op.namespace[:depth]) for depth in range(len(op.namespace) + 1)]
        self.store.remember(
            text or f"/{'/'.join((*op.namespace, op.key))}",
            evidence=[value],
            id=id,
            tags=tags + _equalities(op.value) + [_SEARCHABLE] * bool(text),
            metadata={
                "path": list(op.namespace),
                "key": op.key,
                "created_at": earlier.metadata["created_at"] if earlier else now,
                "updated_at": now,
                "ttl_minutes": op.ttl,
            },
            ttl=None if op.ttl is None else 60 * op.ttl,
        )

    def _record(self, path: tuple[str, ...], key: str) -> MemoryRecord | None:
        with suppress(NotFoundError):
            return self.store.get(_id(path, key))
        return None

    def _matches(self, op: SearchOp) -> Iterator[tuple[MemoryRecord, float | None]]:
        """By relevance; then, with no score, those that a query cannot find, newest first."""
        tags = [_tag(op.namespace_prefix), *_equalities(op.filter or {})]
        count = op.offset + op.limit
        ranked = (
            self._hits(op.query, [*tags, _SEARCHABLE], count) if (op.query or "").strip() else ()
        )
        seen = set()
        for hit in chain(ranked, self._hits(None, tags, count)):
            if hit.id not in seen and _passes(_value(hit.record), op.filter or {}):
                seen.add(hit.id)
                yield hit.record, hit.relevance if hit.explanation else None

    def _hits(self, query: str | None, tags: list[str], count: int) -> Iterator[Hit]:
        """Ever longer lists, for as long as the caller reads on. They repeat what came before."""
        while True:
            k = min(count or 1, MAX_K) if query else count or 1
            yield from (hits := self.store.recall(query, k=k, kinds="episodic", tags=tags))
            if len(hits) < (count or 1):
                return
            count = 4 * k

    def _fields(self, record: MemoryRecord, refresh_ttl: bool) -> dict[str, Any]:
        stored = record.metadata
        if refresh_ttl and stored["ttl_minutes"]:
            with suppress(NotFoundError):
                self.store.set_ttl(record.id, 60 * stored["ttl_minutes"])
        times = {k: datetime.fromtimestamp(stored[k], UTC) for k in ("created_at", "updated_at")}
        place = {"namespace": tuple(stored["path"]), "key": stored["key"]}
        return {"value": _value(record), **place, **times}


def _id(path: tuple[str, ...], key: str) -> str:
    return f"langgraph:{digest(path)}:{digest(path, key)}"


def _tag(path: Sequence[str]) -> str:
    return f"langgraph:{json.dumps(list(path), ensure_ascii=False)}"


def _equalities(fields: Any) -> list[str]:
    """Tags for the fields that are strings, so that a filter on one applies inside the search."""
    return [f"langgraph:={digest(k, v)}" for k, v in fields.items() if isinstance(v, str)]


def _value(record: MemoryRecord) -> dict[str, Any]:
    assert isinstance(record.body, Episode)
    return dict(json.loads(record.body.evidence[0]))


def _text(value: dict[str, Any], fields: Sequence[str] | None) -> str:
    def strings(item: object) -> Iterator[str]:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list | tuple):
            for inner in item.values() if isinstance(item, dict) else item:
                yield from strings(inner)

    texts = (strings(value) if f == "$" else get_text_at_path(value, f) for f in fields or ["$"])
    return "\n".join(chain.from_iterable(texts)).strip()


def _passes(value: Any, test: Any) -> bool:
    """Our operators, except that a nested object matches by the keys that it names."""
    if not isinstance(test, dict):
        return bool(value == (list(test) if isinstance(test, tuple) else test))
    if not any(key.startswith("$") for key in test):
        return isinstance(value, dict) and all(_passes(value.get(k), t) for k, t in test.items())
    if unknown := test.keys() - OPERATORS:
        raise InvalidInputError(f"unknown operator {min(unknown)!r}; use {' '.join(OPERATORS)}")
    return all(holds(value, name, operand) for name, operand in test.items())


def _fits(path: tuple[str, ...], condition: MatchCondition) -> bool:
    size = len(condition.path)
    end = path[:size] if condition.match_type == "prefix" else path[len(path) - size :]
    return len(path) >= size and all(
        w in ("*", s) for w, s in zip(condition.path, end, strict=True)
    )

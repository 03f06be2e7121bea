"""A LangGraph `BaseStore` on a `MemoryStore` or a `RemoteStore`. It needs the `langgraph` extra.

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

from scema_memory.errors import InvalidInputError, NotFoundError, missing_extra
from scema_memory.model.records import Episode, MemoryRecord
from scema_memory.model.values import digest
from scema_memory.model.where import OPERATORS, holds
from scema_memory.recall.hits import Hit
from scema_memory.store.store import Store
from scema_memory.store.verbs.reading import MAX_K

try:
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
except ImportError:
    raise ImportError(missing_extra("ScemaStore", "langgraph")) from None

_SEARCHABLE = "langgraph:searchable"
_FIRST_BLOCK = 25


class ScemaStore(BaseStore):
    """LangGraph's `BaseStore`, from `scema_memory.langgraph`.

    :param store: The handle in whose namespace the items are kept.
    :param fields: The paths that a query searches; by default, every string in the value.
    :param ttl: LangGraph's settings for expiry, in minutes.
    """

    supports_ttl = True

    def __init__(
        self,
        store: Store,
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
        paths = {tuple(hit.record.metadata["path"]) for hit in self._listed([_tag(())], 1000)}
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
        """By similarity; then, with no score, those that a query cannot find, newest first."""
        tags = [_tag(op.namespace_prefix), *_equalities(op.filter or {})]
        ranked = (
            self._ranked(op.query, [*tags, _SEARCHABLE]) if op.query and op.query.strip() else ()
        )
        seen = set()
        for hit in chain(ranked, self._listed(tags, op.offset + op.limit)):
            if hit.id not in seen and _passes(_value(hit.record), op.filter or {}):
                seen.add(hit.id)
                yield hit.record, hit.similarity

    def _ranked(self, query: str, tags: list[str]) -> Iterator[Hit]:
        """Our ranking chooses each block, and the cosine orders it, as LangGraph's users expect."""
        start, size = 0, _FIRST_BLOCK
        while size:
            hits = self.store.recall(query, k=size, offset=start, kinds="episodic", tags=tags)
            yield from sorted(hits, key=lambda hit: -(hit.similarity or 0))
            start += size
            size = min(3 * start, MAX_K - start) if len(hits) == size else 0

    def _listed(self, tags: list[str], page: int) -> Iterator[Hit]:
        after = None
        while hits := self.store.recall(k=page or 1, after=after, kinds="episodic", tags=tags):
            yield from hits
            after, page = hits[-1].cursor, max(page, 200)

    def _refresh(self, record: MemoryRecord) -> None:
        """An item that is read often is given a tenth more than its due, and then left alone."""
        ttl = 60 * record.metadata["ttl_minutes"]
        used_up = self.store.now() + ttl - (record.expires_at or 0)
        if used_up > 0:
            with suppress(NotFoundError):
                self.store.set_ttl(record.id, ttl * (1.1 if used_up < ttl / 10 else 1))

    def _fields(self, record: MemoryRecord, refresh_ttl: bool) -> dict[str, Any]:
        stored = record.metadata
        if refresh_ttl and stored["ttl_minutes"]:
            self._refresh(record)
        times = {k: datetime.fromtimestamp(stored[k], UTC) for k in ("created_at", "updated_at")}
        place = {"namespace": tuple(stored["path"]), "key": stored["key"]}
        return {"value": _value(record), **place, **times}


def _id(path: tuple[str, ...], key: str) -> str:
    return f"langgraph:{digest(path)}:{digest(path, key)}"


def _tag(path: Sequence[str]) -> str:
    return f"langgraph:{json.dumps(list(path), ensure_ascii=False)}"


def _equalities(fields: Any) -> list[str]:
    """Tags for the fields that are strings, so that a filter on one applies inside the search."""
    return [
        f"langgraph:={digest(k, v)}"
        for k, v in fields.items()
        if isinstance(v, str) and "." not in k
    ]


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
        return isinstance(value, dict) and all(_passes(_at(value, k), t) for k, t in test.items())
    if unknown := test.keys() - OPERATORS:
        raise InvalidInputError(f"unknown operator {min(unknown)!r}; use {' '.join(OPERATORS)}")
    return all(
        (value is not None) == operand if name == "$exists" else holds(value, name, operand)
        for name, operand in test.items()
    )


def _at(value: Any, path: str) -> Any:
    """A key, or else "a.b" for a key within a key."""
    if not isinstance(value, dict):
        return None
    first, dot, rest = path.partition(".")
    return _at(value.get(first), rest) if dot and path not in value else value.get(path)


def _fits(path: tuple[str, ...], condition: MatchCondition) -> bool:
    size = len(condition.path)
    end = path[:size] if condition.match_type == "prefix" else path[len(path) - size :]
    return len(path) >= size and all(
        w in ("*", s) for w, s in zip(condition.path, end, strict=True)
    )

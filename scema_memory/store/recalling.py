"""`recall` from its arguments to its hits, over each namespace that the handle reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, TypeVar

from scema_memory.embedding.embedder import Vector, checked_vector
from scema_memory.errors import InvalidInputError, validating
from scema_memory.model.filters import Filters
from scema_memory.model.values import Count, Kind, When, check_text, checked
from scema_memory.recall.hits import Hit
from scema_memory.recall.listing import newest
from scema_memory.store.core import Core
from scema_memory.store.reading import View

T = TypeVar("T")
MAX_K = 10_000
_Limit = Count | None


class RecallFilters(TypedDict, total=False):
    """None is the same as leaving one out."""

    kinds: Kind | Iterable[Kind] | None
    subject: str | None
    tags: str | Iterable[str] | None
    source: str | None
    session: str | None
    since: When | None
    until: When | None
    where: Mapping[str, Any] | None
    min_confidence: float | None
    min_relevance: float | None
    as_of: When | None
    now: When | None


def recall(
    core: Core,
    namespaces: Sequence[str],
    query: object,
    k: int | None,
    offset: int,
    related: bool,
    given: RecallFilters,
) -> list[Hit]:
    k, offset = checked(_Limit, k, "k"), checked(Count, offset, "offset")
    named = {name: value for name, value in given.items() if value is not None}
    if "now" not in named:
        named["now"] = named["as_of"] if "as_of" in named else core.now()
    filters = checked(Filters, named, "filter")
    if query is None:
        count = None if k is None else offset + k
        lists = [newest(core.ledger, n, filters, core.settings.decay, count) for n in namespaces]
        hits = sorted((hit for hits in lists for hit in hits), key=lambda hit: -hit.record.at)
    elif k is None or offset + k > MAX_K:
        raise InvalidInputError(f"with a query, k plus offset is at most {MAX_K:,}, got k={k}")
    else:
        hits = _search(core, namespaces, _asked(core, query), filters, count := offset + k)
    hits = hits[offset:count]
    return [_with_related(core, hit, filters) for hit in hits] if related else hits


def viewing(
    core: Core, namespace: str, now: float, as_of: float | None, look: Callable[[View], T]
) -> T:
    read = core.ledger.read if as_of is None else core.ledger.read_locked
    return read(lambda catalog: look(View(core.ledger, catalog, namespace, now, as_of)))


def _asked(core: Core, query: object) -> str | Vector:
    if isinstance(query, str):
        with validating():
            return check_text(query, "query")
    core.refresh()
    return checked_vector(query, core.embedder.dimension, "query")


def _search(
    core: Core, namespaces: Sequence[str], query: str | Vector, filters: Filters, count: int
) -> list[Hit]:
    if not count or not (core.keeper or core.exists()):
        return []
    keeper = core.kept()
    hits = keeper.searcher.search(query, namespaces, filters, core.settings.decay, count)
    keeper.start()
    return hits


def _with_related(core: Core, hit: Hit, filters: Filters) -> Hit:
    place = (core, hit.record.namespace, filters.now, filters.as_of)
    return replace(hit, related=viewing(*place, lambda view: list(view.related(hit.id, "both"))))

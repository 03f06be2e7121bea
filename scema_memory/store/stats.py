"""How a store is doing. Nothing here loads the model."""

from contextlib import suppress
from dataclasses import dataclass

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import line_number
from scema_memory.errors import IndexUnavailableError
from scema_memory.index.space import engine_for, known_space
from scema_memory.model.values import KINDS, Kind
from scema_memory.store.setup import Setup


@dataclass(frozen=True)
class IndexState:
    """What is None cannot be known without loading the model, or reaching the server."""

    model: str | None
    dimension: int | None
    engine: str
    collections: dict[Kind, str]
    lag: int | None
    """Lines of the log that the index has not seen yet."""
    unembedded: int
    """Memories whose text the model refused."""


@dataclass(frozen=True)
class Stats(IndexState):
    """The counts are of live memories in the handle's namespace."""

    namespace: str
    counts: dict[Kind, int]
    total: int
    corrupt_lines: int


def index_state(live: LiveCatalog, setup: Setup) -> IndexState:
    embedder, heads = setup.embedder(), live.catch_up()
    index, space = setup.opened and setup.opened.index, known_space(live.root, embedder)
    where = "server" if setup.settings.qdrant_url else "embedded"
    if space is None or not live.root.exists():
        lag: int | None = sum(line_number(head.last) for head in heads.values())
        return IndexState(embedder.name, space and space.dimension, where, {}, lag, 0)
    engine = index.engine if index else engine_for(live.root, setup.settings, space)
    names, lag, refused = {kind: engine.name(kind) for kind in KINDS}, None, 0
    with suppress(IndexUnavailableError):
        known = index.marks if index and not engine.shared else {}
        marks = {kind: known.get(kind) or engine.peek(kind) for kind in KINDS}
        lag = sum(mark.lines_before(heads[kind].last) for kind, mark in marks.items())
        refused = sum(len(mark.skipped) for mark in marks.values())
    if not index:
        engine.close()
    return IndexState(embedder.name, space.dimension, where, names, lag, refused)


def stats(live: LiveCatalog, setup: Setup, namespace: str, counts: dict[Kind, int]) -> Stats:
    return Stats(
        **vars(index_state(live, setup)),
        namespace=namespace,
        counts=counts,
        total=sum(counts.values()),
        corrupt_lines=live.read(Catalog.corrupt_count),
    )

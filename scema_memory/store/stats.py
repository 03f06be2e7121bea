"""How a store is doing. Nothing here loads the model."""

from contextlib import suppress
from dataclasses import dataclass

from scema_memory.catalog import schema
from scema_memory.catalog.queries import Catalog
from scema_memory.errors import IndexUnavailableError
from scema_memory.index.space import engine_for, known_space
from scema_memory.model.values import KINDS, Kind
from scema_memory.store.core import Core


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


def index_state(core: Core) -> IndexState:
    core.refresh()
    heads, keeper = core.ledger.read(Catalog.heads), core.keeper
    engine = "server" if core.settings.qdrant_url else "embedded"
    space = known_space(core.root, core.embedder)
    if space is None or not core.exists():
        lag: int | None = sum(schema.line_place(head.last)[1] for head in heads.values())
        return IndexState(core.embedder.name, space and space[1], engine, {}, lag, 0)
    own = keeper.index.engine if keeper else engine_for(core.ledger, core.settings, *space)
    names, lag, refused = {kind: own.name(kind) for kind in KINDS}, None, 0
    with suppress(IndexUnavailableError):
        known = dict(keeper.index.marks) if keeper and own.embedded else {}
        marks = {kind: known.get(kind) or own.peek(kind) for kind in KINDS}
        lag = sum(mark.lines_before(heads[kind].last) for kind, mark in marks.items())
        refused = sum(len(mark.skipped) for mark in marks.values())
    if not keeper:
        own.close()
    return IndexState(core.embedder.name, space[1], engine, names, lag, refused)


def stats(core: Core, namespace: str) -> Stats:
    now = core.now()
    counts = core.ledger.read(lambda catalog: catalog.live_counts(namespace, now))
    return Stats(
        **vars(index_state(core)),
        namespace=namespace,
        counts=counts,
        total=sum(counts.values()),
        corrupt_lines=core.ledger.read(Catalog.corrupt_count),
    )

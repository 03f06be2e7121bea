"""`MemoryStore`: the verbs. Each checks its arguments and hands over; the rules are elsewhere."""

import copy
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self, TypeVar, Unpack

from numpy.typing import ArrayLike

from scema_memory.catalog.queries import Catalog
from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange import export, importing, snapshot
from scema_memory.model.calibration import Branch, Calibration, calibrate
from scema_memory.model.lines import Fields, Line
from scema_memory.model.records import (
    Belief,
    Body,
    Counterfactual,
    Edge,
    Episode,
    MemoryRecord,
    Procedure,
    Realisation,
)
from scema_memory.model.reinforcement import Strategy, strategy_of
from scema_memory.model.values import (
    KINDS,
    Count,
    Duration,
    Kind,
    Metadata,
    Name,
    Outcome,
    Share,
    Text,
    Time,
    When,
    checked,
)
from scema_memory.progress import Progress, silent
from scema_memory.recall.context import Context, estimate_tokens, pack
from scema_memory.recall.hits import Hit
from scema_memory.recall.weights import RELEVANCE_FLOOR
from scema_memory.settings import Embeds
from scema_memory.store import bulk, drafts, erasure, rebuild
from scema_memory.store.batch import Batch, not_found
from scema_memory.store.core import Core
from scema_memory.store.drafts import Details
from scema_memory.store.reading import Direction, View, live_records
from scema_memory.store.recalling import RecallFilters, recall, viewing
from scema_memory.store.stats import Stats, index_state, stats
from scema_memory.store.verify import Verification, verify

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

T = TypeVar("T")


class MemoryStore:
    """Long-term memory under one folder. A handle works in one namespace.

    It is safe to use from many threads and processes. Nothing is created until the first write.
    A setting left as None comes from `SCEMA_*` variables, then from `<root>/memory.toml`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        namespace: str | None = None,
        model: "str | os.PathLike[str] | Embeds | SentenceTransformer | None" = None,
        dimension: int | None = None,
        device: str | None = None,
        qdrant_url: str | None = None,
        qdrant_api_key: str | None = None,
        decay: float | Mapping[Kind, float] | None = None,
        strategy: Strategy | str | None = None,
        clock: Callable[[], float] = time.time,
        **qdrant_settings: object,
    ) -> None:
        arguments = qdrant_settings | {
            "namespace": namespace,
            "model": model,
            "dimension": dimension,
            "device": device,
            "qdrant_url": qdrant_url,
            "qdrant_api_key": qdrant_api_key,
            "decay": decay,
            "strategy": strategy,
        }
        self._core = Core(Path(root).expanduser().absolute(), arguments, clock)
        self._namespace = self._core.settings.namespace
        self._also_read: tuple[str, ...] = ()
        self._parent: MemoryStore | None = None
        weakref.finalize(self, self._core.close)

    @property
    def root(self) -> Path:
        return self._core.root.path

    @property
    def namespace(self) -> str:
        return self._namespace

    @property
    def decay(self) -> dict[Kind, float]:
        """The exponent for each kind."""
        return dict(self._core.settings.decay)

    def now(self) -> float:
        """The store's clock."""
        return self._core.now()

    def scoped(self, namespace: str, *, also_read: Iterable[str] = ()) -> "MemoryStore":
        """A handle confined to one namespace, except that it recalls from `also_read` too."""
        namespace = checked(Name, namespace, "namespace")
        shared = checked(list[Name], also_read, "also_read")
        if self._parent and not (namespace == self._namespace and {*shared} <= {*self._also_read}):
            self._require_unscoped("reach another namespace")
        handle = copy.copy(self)
        handle._namespace, handle._parent = namespace, self
        handle._also_read = tuple(dict.fromkeys(name for name in shared if name != namespace))
        return handle

    def close(self, *, exiting: bool = False) -> None:
        """Release the index and the files. A scoped handle owns none.

        `exiting` is for a process that is about to end. It leaves the index in the page cache for
        the next one, and lets a child process finish optimising it.
        """
        if not self._parent:
            self._core.close(exiting=exiting)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"MemoryStore({str(self.root)!r}, namespace={self._namespace!r})"

    # Creating

    def remember(
        self,
        text: str,
        *,
        outcome: Outcome = "unobserved",
        evidence: Iterable[str] = (),
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record an episode: something that happened."""
        return self._create(Episode, details, what=text, outcome=outcome, evidence=evidence)

    def believe(
        self, claim: str, *, support: int = 1, contradiction: int = 0, **details: Unpack[Details]
    ) -> MemoryRecord:
        """Record a belief: something held to be true."""
        tallies = {"support": support, "contradiction": contradiction}
        return self._create(Belief, details, claim=claim, **tallies)

    def learn(
        self,
        name: str,
        steps: Iterable[str],
        *,
        confidence: float = 0.5,
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record a procedure: how something is done."""
        confidence = checked(Share, confidence, "confidence")
        return self._create(Procedure, details, confidence, name=name, steps=steps)

    def decline(
        self,
        decision: str,
        hypothesis: str,
        statement: str,
        *,
        projected: float,
        reason: str,
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record a counterfactual: a branch that was not taken."""
        branch: dict[str, Any] = {
            "decision": decision,
            "hypothesis": hypothesis,
            "statement": statement,
        }
        return self._create(Counterfactual, details, projected=projected, reason=reason, **branch)

    def resolve(
        self,
        decision: str,
        hypothesis: str,
        realised: float,
        *,
        note: str = "",
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record what a branch turned out to be worth. The first realisation stands."""
        branch: dict[str, Any] = {"decision": decision, "hypothesis": hypothesis}
        return self._create(Realisation, details, realised=realised, note=note, **branch)

    def remember_many(
        self, rows: Iterable[MemoryRecord | Mapping[str, Any]], *, progress: Progress = silent
    ) -> list[MemoryRecord]:
        """Write records, or dicts of `remember`'s arguments. All are checked first."""
        self._core.refresh()
        if not isinstance(rows, Iterable):
            raise InvalidInputError(f"rows must be iterable, got a {type(rows).__name__}")

        def placed() -> Iterator[bulk.Placed]:
            for number, row in enumerate(rows):
                with validating(place := f"row {number}"):
                    draft = drafts.row_draft(self._namespace, row, self._core.embedder)
                yield place, draft

        records: list[MemoryRecord] = []
        bulk.write_all(self._core, placed(), progress, importing=False, written=records.append)
        if self._core.keeper:
            self._core.keeper.after_write(bulk=True)
        return records

    # Changing

    def support(self, id: str, *, evidence: str | None = None) -> MemoryRecord:
        """Count for a belief. The same evidence counts once."""
        return self._change(Batch.tally, id, True, checked(Text | None, evidence, "evidence"))

    def contradict(self, id: str, *, evidence: str | None = None) -> MemoryRecord:
        """Count against a belief. It stays, and shows that it is contested."""
        return self._change(Batch.tally, id, False, checked(Text | None, evidence, "evidence"))

    def reinforce(
        self,
        id: str,
        success: bool,
        *,
        strategy: Strategy | str | None = None,
        evidence: str | None = None,
    ) -> MemoryRecord:
        """Count a trial of a procedure and move its confidence. The same evidence counts once."""
        chosen = self._core.settings.strategy if strategy is None else strategy_of(strategy)
        success = checked(bool, success, "success")
        evidence = checked(Text | None, evidence, "evidence")
        return self._change(Batch.reinforce, id, success, chosen, evidence)

    def update(self, /, id: str, **fields: Any) -> MemoryRecord:
        """Replace the named fields. All else stays."""
        self._core.refresh()
        vector = drafts.supplied(fields.pop("embedding", None), self._core.embedder)
        return self._change(Batch.update, id, checked(Fields, fields, "update"), vector)

    def set_ttl(self, id: str, seconds: float | None) -> MemoryRecord:
        """Expire a memory this long from now. 0 expires it at once, and None keeps it for good."""
        return self._change(Batch.set_ttl, id, checked(Duration | None, seconds, "ttl"))

    def forget(self, id: str) -> MemoryRecord:
        """Hide a memory everywhere but in `history`. The log keeps it; `erase` does not."""
        return self._change(Batch.forget, id)

    def relate(
        self, from_id: str, to_id: str, type: str, properties: Mapping[str, Any] | None = None
    ) -> Edge:
        """Add a typed edge between two live memories of any kind."""
        from_id, to_id = checked(Name, from_id, "from_id"), checked(Name, to_id, "to_id")
        type = checked(Name, type, "type")
        known = checked(Metadata, properties or {}, "properties")
        return self._core.write(
            lambda batch: batch.relate(self._namespace, from_id, to_id, type, known)
        )

    def unrelate(self, edge_id: str) -> bool:
        """Remove an edge, and say whether there was one."""
        edge_id = checked(Name, edge_id, "edge_id")
        return self._core.write(lambda batch: batch.unrelate(self._namespace, edge_id))

    # Reading

    def recall(
        self,
        query: str | Sequence[float] | ArrayLike | None = None,
        *,
        k: int | None = 10,
        offset: int = 0,
        related: bool = False,
        **filters: Unpack[RecallFilters],
    ) -> list[Hit]:
        """The best k for a text or a vector; with no query, the newest. Filters apply first."""
        namespaces = (self._namespace, *self._also_read)
        return recall(self._core, namespaces, query, k, offset, related, filters)

    def context(
        self,
        query: str,
        *,
        max_tokens: int,
        count_tokens: Callable[[str], int] = estimate_tokens,
        k: int = 20,
        **filters: Unpack[RecallFilters],
    ) -> Context:
        """As many of the best k as fit a prompt. It is empty when nothing is relevant."""
        if filters.get("min_relevance") is None:
            filters["min_relevance"] = RELEVANCE_FLOOR
        max_tokens = checked(Count, max_tokens, "max_tokens")
        return pack(self.recall(query, k=k, **filters), max_tokens, count_tokens)

    def get(self, id: str, *, as_of: When | None = None) -> MemoryRecord:
        """One live memory, as it stands or as it stood."""
        return self._view(as_of, lambda view: self._live(view, id))

    def relations(
        self, id: str, *, direction: Direction = "outgoing", as_of: When | None = None
    ) -> list[Edge]:
        """A memory's edges to, or from, other live memories."""
        direction = checked(Direction, direction, "direction")
        return self._view(
            as_of,
            lambda view: [tie.edge for tie in view.related(self._live(view, id).id, direction)],
        )

    def history(self, id: str) -> list[Line]:
        """Every line about an id, oldest first, also once it is expired or forgotten."""
        id, ledger = checked(Name, id, "id"), self._core.ledger

        def lines(catalog: Catalog) -> list[Line]:
            if not (row := catalog.row(self._namespace, id)):
                raise not_found(id, self._namespace)
            return list(ledger.lines(catalog.spans(row.slot)))

        return ledger.read_locked(lines)

    def records(self, kind: Kind | None = None) -> Iterator[MemoryRecord]:
        """All live memories, by id, a page at a time."""
        return live_records(self._core.ledger, self._namespace, self._kinds(kind), self.now())

    def branches(self, *, resolved: bool | None = None, as_of: When | None = None) -> list[Branch]:
        """What calibration counts, newest first. `resolved=False` lists the open branches."""
        found = self._view(
            as_of, lambda view: view.catalog.branches(view.namespace, view.now, view.as_of)
        )
        return [branch for branch in found if resolved in (None, branch.realised is not None)]

    def calibration(self, *, as_of: When | None = None) -> Calibration:
        """How well projections matched outcomes, over the resolved branches alone."""
        return calibrate(self.branches(as_of=as_of))

    # Moving

    def snapshot(self, kind: Kind | None = None) -> bytes:
        """This namespace's live state, for `restore`."""
        kinds = self._kinds(kind)
        with self._core.ledger.locked():
            return (
                self._view(None, lambda view: snapshot.take(view, kinds)).model_dump_json().encode()
            )

    def restore(self, data: bytes) -> int:
        """Make the live state equal to a snapshot's, in its kinds. Returns the lines appended."""
        with validating("not a snapshot"):
            wanted = snapshot.checked(data)
        return self._core.write(lambda batch: snapshot.restore(batch, self._namespace, wanted))

    def export(self, *, all_namespaces: bool = False) -> Iterator[bytes]:
        """Lines of JSON that `import_file` reads back without loss, history included."""
        if all_namespaces:
            self._require_unscoped("export all namespaces")
        lines = export.exported(self._core.ledger, None if all_namespaces else self._namespace)
        return map(Line.encode, lines)

    def import_file(
        self, file: str | os.PathLike[str] | IO[bytes] | IO[str], *, progress: Progress = silent
    ) -> bulk.Written:
        """Read flat rows, an export, or mem0's or the MCP memory server's file; then index it."""
        return importing.import_file(
            self._core, self._namespace, bool(self._parent), file, progress
        )

    # Keeping

    def erase(self, id: str) -> erasure.Erasure:
        """Remove every byte of a memory from the disk. It cannot be undone."""
        return erasure.erase(self._core, self._namespace, checked(Name, id, "id"))

    def erase_namespace(self, name: str) -> erasure.Erasure:
        """Remove every byte of a namespace from the disk. It cannot be undone."""
        if name != self._namespace:
            self._require_unscoped("erase another namespace")
        return erasure.erase(self._core, checked(Name, name, "namespace"), None)

    def namespaces(self) -> list[str]:
        """Those that this handle can reach."""
        return [self._namespace] if self._parent else self._core.ledger.read(Catalog.namespaces)

    def sync(self, *, optimise: bool = True, progress: Progress = silent) -> None:
        """Load the model and catch the index up now, not at the next recall.

        In a large store it also waits for HNSW to be built, unless `optimise` is False.
        """
        keeper = self._core.kept()
        keeper.index.embedder.load()
        keeper.index.sync(progress)
        if optimise:
            keeper.index.optimise(progress)
        keeper.start()

    def stats(self) -> Stats:
        """Counts, and the state of the index. It loads no model."""
        return stats(self._core, self._namespace)

    def lag(self) -> int | None:
        """Lines of the log that the index has not seen; None if its server is out of reach."""
        return index_state(self._core).lag

    def verify(self, *, progress: Progress = silent) -> Verification:
        """Compare the catalog and the index with the log, point by point."""
        self._require_unscoped("verify the whole store")
        return verify(self._core, progress)

    def rebuild(
        self,
        *,
        kind: Kind | None = None,
        model: str | None = None,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> rebuild.Rebuild:
        """Replay the log beside the live index and swap. With `model`, move the store to it."""
        self._require_unscoped("rebuild the whole store")
        kind, model = checked(Kind | None, kind, "kind"), checked(Text | None, model, "model")
        return rebuild.rebuild(self._core, kind, model, dry_run, progress)

    def _create(
        self, type: type[Body], details: Details, confidence: float | None = None, **body: object
    ) -> MemoryRecord:
        self._core.refresh()
        with validating():
            embedder = self._core.embedder
            draft = drafts.draft(
                self._namespace, type.model_validate(body), details, embedder, confidence
            )
        if not draft.line.id:
            draft = draft._replace(line=draft.line.model_copy(update={"id": drafts.new_id()}))
        return self._core.write(lambda batch: batch.catalog.resolved(batch.create(draft)))

    def _change(
        self, verb: Callable[..., MemoryRecord], id: str, *arguments: object
    ) -> MemoryRecord:
        id = checked(Name, id, "id")
        return self._core.write(
            lambda batch: batch.catalog.resolved(verb(batch, self._namespace, id, *arguments))
        )

    def _view(self, as_of: When | None, look: Callable[[View], T]) -> T:
        then = checked(Time | None, as_of, "as_of")
        return viewing(
            self._core, self._namespace, self.now() if then is None else then, then, look
        )

    def _live(self, view: View, id: str) -> MemoryRecord:
        if not (record := view.record(checked(Name, id, "id"))):
            raise not_found(id, self._namespace)
        return record

    def _kinds(self, kind: Kind | None) -> tuple[Kind, ...]:
        return KINDS if kind is None else (checked(Kind, kind, "kind"),)

    def _require_unscoped(self, action: str) -> None:
        if self._parent:
            raise InvalidInputError(f"a handle scoped to {self._namespace!r} cannot {action}")

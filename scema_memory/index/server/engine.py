"""A Qdrant server or cluster, shared by every process of the store."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import cast

from scema_memory.errors import DamageError, IndexUnavailableError, StaleError
from scema_memory.index.engine import Collection, Mark, Scored, Search, Space
from scema_memory.index.server import bodies
from scema_memory.index.server.bodies import Json
from scema_memory.index.server.collection import Draft, ServerCollection
from scema_memory.index.server.connection import BRIEFLY, RefusedError, Request
from scema_memory.index.server.identity import epoch_after, identity
from scema_memory.index.server.server import Server
from scema_memory.log.root import Root
from scema_memory.model.values import Kind
from scema_memory.settings import Settings

_OLDEST = (1, 16)  # the first with collection metadata


class ServerEngine(Server):
    shared = True

    def __init__(self, root: Root, settings: Settings, space: Space) -> None:
        super().__init__(root, settings)
        self.space, self.dimension = space.name, space.dimension

    def name(self, kind: Kind) -> str:
        return f"{self.prefix()}{self.space}_{kind}"

    def awaited(self) -> AbstractContextManager[object]:
        return self.connection.awaited()

    def open(self, kind: Kind) -> ServerCollection:
        self.sweep_now_and_then()
        if collection := self._aliased(kind):
            return collection
        with self.locked():
            if collection := self._aliased(kind):
                return collection
            self.drop_erased()
            stem = f"{self.name(kind)}_{identity(self.root).epochs[kind]}_"
            prepared = (
                c for c in self.ours(lambda n: n.startswith(stem)) if "follows" in c["metadata"]
            )
            if not (config := next(prepared, None)):
                with closing(Draft(self, config := self._create(kind))) as empty:
                    empty.finish()
            (collection := ServerCollection(self, config)).take_alias()
            return collection

    def draft(self, kind: Kind) -> Draft:
        return Draft(self, self._create(kind))

    def prepare(self, kind: Kind, folder: Path, fill: Callable[[Collection], None]) -> None:
        with closing(Draft(self, self._create(kind, epoch_after(folder)))) as draft:
            fill(draft)
            draft.finish()

    def adopt(self, kind: Kind, folder: Path) -> None:
        """`open` finds it by its epoch, and so no request is made under the store's lock."""

    def peek(self, kind: Kind) -> Mark:
        with suppress(DamageError, StaleError):
            if collection := self._aliased(kind, patient=False):
                return collection.seen_mark(patient=False)
        return Mark()

    def search(
        self, collections: Mapping[Kind, Collection], searches: Sequence[Search]
    ) -> list[Scored]:
        """One request for each collection, all at once."""
        rounds = {
            kind: cast(ServerCollection, collection).searching(asked)
            for kind, collection in collections.items()
            if (asked := [search for search in searches if search.kind == kind])
        }
        replies = iter(self.connection.call_all([r for s in rounds.values() for r in s.requests]))
        answers = {k: iter(s.read([*islice(replies, len(s.requests))])) for k, s in rounds.items()}
        return [next(answers[search.kind]) for search in searches]

    def drop_other_models(self) -> None:
        for config in self.ours(lambda name: not name.startswith(f"{self.prefix()}{self.space}_")):
            self.drop(config["metadata"]["name"])

    def _aliased(self, kind: Kind, *, patient: bool = True) -> ServerCollection | None:
        config = self.config(self.name(kind), patient=patient)
        return (
            ServerCollection(self, config)
            if config and self.is_current(config["metadata"])
            else None
        )

    @cached_property
    def _version(self) -> str:
        return str(self.connection.call(Request("GET", "/")).get("version", ""))

    def _create(self, kind: Kind, next_epoch: str | None = None) -> Json:
        """Returns its config."""
        if (*map(int, re.findall(r"\d+", self._version)),) < _OLDEST:
            raise RefusedError(
                f"Qdrant at {self.connection.address} is version {self._version[:20]}, "
                f"and we need {'.'.join(map(str, _OLDEST))} or newer"
            )
        alias, epoch = self.name(kind), identity(self.root).epochs[kind]
        name = f"{alias}_{next_epoch or epoch}_{secrets.token_hex(4)}"
        metadata = {"owner": self.prefix(), "name": name, "alias": alias, "kind": kind}
        metadata |= {"epoch": next_epoch, "follows": epoch} if next_epoch else {"epoch": epoch}
        path, call = f"/collections/{name}", self.connection.call
        body = bodies.creation(self.settings, self.dimension, metadata)
        try:
            call(Request("PUT", path + BRIEFLY, body, True))
        except RefusedError as refusal:
            if refusal.status != 409:  # an earlier try took effect after it had timed out
                raise
        try:
            indexes = ({"field_name": f, "field_schema": s} for f, s in bodies.INDEXES.items())
            requests = [Request("PUT", f"{path}/index?wait=true", i, True) for i in indexes]
            self.connection.call_all(requests)
            if not (config := self.config(name)):
                raise StaleError(f"{name} is gone")
        except BaseException:
            with suppress(IndexUnavailableError):
                self.drop(name, patient=False)
            raise
        return config

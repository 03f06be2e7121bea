"""The commands that issue and revoke the service's limited tokens."""

import os
import time
from collections.abc import Sequence

from scema_memory.errors import InvalidInputError, validating
from scema_memory.interfaces.http.tokens import Grant, issue, require_signed
from scema_memory.interfaces.place import Place
from scema_memory.log.revocations import LIMITED_TOKEN
from scema_memory.model.values import check_name
from scema_memory.remote.store import RemoteStore
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.store import Store
from scema_memory.text.times import seconds


def token(
    store: Store,
    place: Place,
    read_only: bool = False,
    also_read: Sequence[str] = (),
    ttl: float | None = None,
    expires: str | None = None,
) -> object:
    if not (secret := os.environ.get("SCEMA_TOKEN", "").strip()):
        raise InvalidInputError("set SCEMA_TOKEN to the service's token; others derive from it")
    if LIMITED_TOKEN.fullmatch(secret):
        raise InvalidInputError("SCEMA_TOKEN is a limited token; this needs the service's own")
    namespace = place.chosen_namespace(store)
    with validating():
        if also_read and not namespace:
            raise ValueError("--also-read goes with --namespace")
        shared = [check_name(name, "--also-read") for name in also_read]
        ends = [] if expires is None else [seconds(expires)]
        ends += [] if ttl is None else [seconds(time.time() + ttl)]
        if any(end <= time.time() for end in ends):
            raise ValueError("the token would have expired already")
    return issue(secret, Grant(namespace, read_only, shared, min(ends, default=None)))


def revoke(store: MemoryStore | RemoteStore, token: str) -> object:
    if isinstance(store, MemoryStore) and (secret := os.environ.get("SCEMA_TOKEN", "").strip()):
        require_signed(secret, token)
    store.revoke(token)
    return {"revoked_at": store.url if isinstance(store, RemoteStore) else str(store.root)}

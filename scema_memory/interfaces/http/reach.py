"""Which namespaces a request works in: those that it asks for, within what its token allows."""

from collections.abc import Collection
from typing import NamedTuple

from starlette.requests import Request

from scema_memory.errors import InvalidInputError, NotAllowedError, validating
from scema_memory.interfaces.http.tokens import Grant
from scema_memory.model.values import check_name
from scema_memory.store.declaration import Access
from scema_memory.store.handle import until_erased
from scema_memory.store.memory_store import MemoryStore


class Reach(NamedTuple):
    namespace: str
    confined: bool
    also_read: tuple[str, ...] = ()
    granted_at: float | None = None
    """When its token was issued, if that is limited to the namespace."""

    def handle(self, store: MemoryStore) -> MemoryStore:
        if not self.confined:
            return store
        handle = store.scoped(self.namespace, also_read=self.also_read)
        return handle if self.granted_at is None else until_erased(handle, self.granted_at)


def reach_of(request: Request, need: Access, default: str) -> Reach:
    grant: Grant = request.scope["grant"]
    asked, shared = request.query_params.get("namespace"), request.query_params.getlist("also_read")
    with validating():
        namespace = grant.namespace or default if asked is None else check_name(asked, "namespace")
    request.scope["namespace"] = namespace
    if grant.read_only and need != "read":
        raise NotAllowedError("this token allows reading only")
    if grant.namespace and (need == "all" or namespace != grant.namespace):
        raise NotAllowedError(f"this token is limited to the namespace {grant.namespace!r}")
    if grant.namespace and (beyond := set(shared).difference(grant.also_read)):
        raise NotAllowedError(f"this token cannot read the namespace {min(beyond)!r}")
    confined = need != "all" and bool(grant.namespace or asked or shared)
    granted_at = grant.issued_at if grant.namespace else None
    return Reach(namespace, confined, (*grant.also_read, *shared), granted_at)


def parameters_of(request: Request, known: Collection[str] = ()) -> dict[str, str]:
    """Those of the query beside the namespaces. One that would be ignored is refused."""
    query = request.query_params
    for name in query.keys() - {"also_read"}:
        if name not in ("namespace", *known):
            takes = ", ".join(("namespace", "also_read", *known))
            raise InvalidInputError(f"unknown query parameter {name[:100]!r}; this takes {takes}")
        if len(query.getlist(name)) > 1:
            raise InvalidInputError(f"the query parameter {name} is given twice")
    return {name: query[name] for name in known if name in query}

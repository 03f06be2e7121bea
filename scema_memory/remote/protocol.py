"""What the service and its client agree on, beyond the declarations of the verbs."""

from collections.abc import Iterator
from dataclasses import dataclass

from scema_memory import errors
from scema_memory.exchange.snapshot import ForeignSnapshotError
from scema_memory.model.values import Kind
from scema_memory.store.declaration import VERBS

MAX_BODY, MAX_PAGE = 16 << 20, 200
TOO_LARGE = f"the body is over the service's limit of {MAX_BODY:,} bytes"
LONG = {
    *("import_file", "export", "snapshot", "restore", "erase", "erase_namespace"),
    *("sync", "verify", "rebuild"),
}
"""The verbs whose time grows with the store."""

KEY_HEADER = "Idempotency-Key"
"""Names a write, so that sending it again gives the first answer."""
AGE_HEADER = "Scema-Age"
"""On a write that is sent again: the seconds since the first time."""
ERROR_HEADER = "Scema-Error"
"""The name of the library's error."""

STATUSES: dict[type[errors.ScemaError], int] = {
    errors.NotAllowedError: 403,
    errors.NotFoundError: 404,
    ForeignSnapshotError: 422,
    errors.InvalidInputError: 422,
    errors.UpgradeNeededError: 500,
    errors.ModelUnavailableError: 503,
    errors.IndexUnavailableError: 503,
    errors.StorageError: 507,
    errors.ScemaError: 500,
}
"""Each comes before those that it derives from."""


@dataclass(frozen=True)
class About:
    """What a token allows, and the settings that a client needs to show memories."""

    namespace: str
    limited: bool
    """Whether that is the token's only namespace."""
    read_only: bool
    also_read: list[str]
    expires_at: float | None
    decay: dict[Kind, float]
    timezone: str | None
    now: float


def is_paged(verb: str) -> bool:
    """Whether it reads a list whose length none of its arguments bounds."""
    declaration = VERBS[verb]
    lists = declaration.returns in (list, Iterator)
    return lists and declaration.access == "read" and "k" not in declaration.arguments

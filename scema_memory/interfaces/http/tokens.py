"""Bearer tokens. The service's own allows everything; limited ones are signed with it.

So only the revoked are listed, and changing the service's token revokes all the others.
"""

import hmac
import json
import math
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import NamedTuple

from scema_memory.errors import InvalidInputError, NotAllowedError
from scema_memory.log.revocations import Revocations


class Grant(NamedTuple):
    namespace: str | None = None
    """None allows every namespace."""
    read_only: bool = False
    also_read: Sequence[str] = ()
    expires_at: float | None = None
    issued_at: float = 0
    """It also makes each token differ from the others, so that it can be revoked alone."""


def issue(secret: str, grant: Grant) -> str:
    dated = grant._replace(issued_at=time.time())
    claims = urlsafe_b64encode(json.dumps(dated).encode()).rstrip(b"=")
    return f"{claims.decode()}.{_signature(secret, claims).decode()}"


def grant_of(secret: str, token: bytes, revoked: Revocations) -> Grant:
    if hmac.compare_digest(token, secret.encode()):
        return Grant()
    if (claims := _signed_claims(secret, token)) is None:
        raise NotAllowedError("send a valid token: Authorization: Bearer TOKEN")
    grant = Grant(*json.loads(urlsafe_b64decode(claims + b"==")))
    if time.time() >= (grant.expires_at or math.inf):
        raise NotAllowedError("this token has expired")

    def erased(namespace: str | None) -> bool:
        return namespace is not None and revoked.since(grant.issued_at, "namespace", namespace)

    if revoked.since(0, "token", token.decode()) or erased(grant.namespace):
        raise NotAllowedError("this token has been revoked")
    return grant._replace(also_read=[name for name in grant.also_read if not erased(name)])


def require_signed(secret: str, token: str) -> None:
    if _signed_claims(secret, token.strip().encode(errors="replace")) is None:
        raise InvalidInputError(
            "it is no limited token of this service; to end them all, change SCEMA_TOKEN"
        )


def _signed_claims(secret: str, token: bytes) -> bytes | None:
    claims, _, signature = token.partition(b".")
    return claims if hmac.compare_digest(signature, _signature(secret, claims)) else None


def _signature(secret: str, claims: bytes) -> bytes:
    return hmac.new(secret.encode(), claims, "sha256").hexdigest().encode()

"""Bearer tokens. The service's own allows everything; limited ones are signed with it.

So there is no list to keep, and changing the service's token revokes all the others.
"""

import hmac
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple


class Grant(NamedTuple):
    namespace: str | None = None
    """None allows every namespace."""
    read_only: bool = False


def issue(secret: str, grant: Grant) -> str:
    claims = urlsafe_b64encode(json.dumps(grant).encode()).rstrip(b"=")
    return f"{claims.decode()}.{_signature(secret, claims).decode()}"


def grant_of(secret: str, token: bytes) -> Grant | None:
    if hmac.compare_digest(token, secret.encode()):
        return Grant()
    claims, _, signature = token.partition(b".")
    if hmac.compare_digest(signature, _signature(secret, claims)):
        return Grant(*json.loads(urlsafe_b64decode(claims + b"==")))
    return None


def _signature(secret: str, claims: bytes) -> bytes:
    return hmac.new(secret.encode(), claims, "sha256").hexdigest().encode()

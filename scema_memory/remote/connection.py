"""Requests to the service. One is sent again only if that cannot make a write land twice."""

import random
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from pydantic_core import from_json
from urllib3 import BaseHTTPResponse, Timeout, exceptions

from scema_memory.errors import (
    InvalidInputError,
    NotAllowedError,
    ScemaError,
    ServiceUnavailableError,
    validating,
)
from scema_memory.network import pool_for
from scema_memory.remote import protocol

_ERRORS = {error.__name__: error for error in protocol.STATUSES}
_BY_STATUS = {401: NotAllowedError, 403: NotAllowedError, 413: InvalidInputError}
_PASSING = {408, 429, 502, 503, 504}
_NOT_SENT = (exceptions.ConnectTimeoutError, exceptions.ProxyError)


class Connection:
    def __init__(self, url: str, token: str, timeout: float, ca_file: Path | None) -> None:
        with validating("url"):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("expected an address such as http://127.0.0.1:8765")
            if parts.query or parts.fragment or "@" in parts.netloc:
                raise ValueError("give the address alone, and the token apart from it")
        if not re.fullmatch(r"[^\0-\x1f\x7f]+", token):
            raise InvalidInputError("give the service's token, as token= or in SCEMA_TOKEN")
        self.url, self._timeout = url.rstrip("/"), timeout
        self._authorization = f"Bearer {token}".encode(errors="replace").decode("latin-1")
        self._pool = pool_for(url, ca_file)

    def post(
        self,
        operation: str,
        query: Mapping[str, object],
        body: bytes,
        *,
        writes: bool = False,
        repeatable: bool = False,
        long: bool = False,
        streamed: bool = False,
    ) -> BaseHTTPResponse:
        """A `repeatable` write is sent again even to a service that has forgotten it.

        What is `long` may take any time.
        """
        if len(body) > protocol.MAX_BODY:
            raise InvalidInputError(protocol.TOO_LARGE)
        url = f"{self.url}/v1/{operation}?{urlencode(query, doseq=True, errors='replace')}"
        headers = {"Authorization": self._authorization, "Content-Type": "application/json"}
        if writes:
            headers[protocol.KEY_HEADER] = secrets.token_hex(16)
        timeout = Timeout(connect=self._timeout, read=None if long else self._timeout)
        started, pause, may_have_landed = time.monotonic(), 0.05, False
        while True:
            if may_have_landed and not repeatable:
                headers[protocol.AGE_HEADER] = f"{time.monotonic() - started:.3f}"
            wait = random.uniform(pause / 2, pause)
            try:
                response = self._pool.urlopen(
                    "POST",
                    url,
                    body=body,
                    headers=headers,
                    timeout=timeout,
                    redirect=False,
                    preload_content=not streamed,
                )
            except exceptions.HTTPError as error:
                reason = str(error)
                may_have_landed |= writes and not isinstance(error, _NOT_SENT)
                if "CERTIFICATE_VERIFY_FAILED" in reason:
                    raise self._unavailable(f"{reason}; name a private CA in ca_file") from None
            else:
                if response.status == 200:
                    return response
                if response.status not in _PASSING or protocol.ERROR_HEADER in response.headers:
                    raise self._refusal(response)
                reason = _said(response)
                may_have_landed |= writes and response.status != 429
                with suppress(KeyError, ValueError):
                    wait += abs(int(response.headers["Retry-After"]))
            if time.monotonic() + wait > started + self._timeout:
                raise self._unavailable(reason + "; the write may have been made" * may_have_landed)
            time.sleep(wait)
            pause = min(2 * pause, 1)

    def lines(self, response: BaseHTTPResponse) -> Iterator[bytes]:
        """Of a streamed answer. It raises unless the answer is whole."""
        begun = b""
        try:
            for chunk in response.stream():
                *lines, begun = (begun + chunk).split(b"\n")
                yield from (line + b"\n" for line in lines)
        except exceptions.HTTPError as error:
            raise self._unavailable(f"its answer broke off: {error}") from None
        finally:
            response.close()
        if begun:
            raise self._unavailable("its answer broke off")

    def close(self) -> None:
        self._pool.clear()

    def _refusal(self, response: BaseHTTPResponse) -> ScemaError:
        if error := _ERRORS.get(response.headers.get(protocol.ERROR_HEADER, "")):
            return error(from_json(response.data)["error"])
        by_status = _BY_STATUS.get(response.status, ServiceUnavailableError)
        return by_status(f"the service at {self.url} answered {_said(response)}")

    def _unavailable(self, reason: str) -> ScemaError:
        return ServiceUnavailableError(f"the service at {self.url} is unavailable: {reason}")


def _said(response: BaseHTTPResponse) -> str:
    with suppress(ValueError, TypeError, KeyError):  # a proxy's page says nothing of use
        return f"{response.status}, {from_json(response.data)['error']}"
    return f"{response.status} {response.reason}"

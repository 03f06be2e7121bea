"""Calls to a Qdrant server, retried within a deadline if transient. No error shows the key."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import tenacity
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.settings import Settings

T = TypeVar("T")
_TRANSIENT = {408, 429, 500, 502, 503, 504}
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.1, max=2)


def connect(settings: Settings) -> QdrantClient:
    key = settings.qdrant_api_key
    with warnings.catch_warnings():
        if settings.qdrant_url and settings.qdrant_url.host in ("localhost", "127.0.0.1", "[::1]"):
            warnings.simplefilter("ignore")  # about a key sent without TLS
        return QdrantClient(
            url=str(settings.qdrant_url).rstrip("/"),
            api_key=key.get_secret_value() if key else None,
            timeout=max(1, round(settings.qdrant_deadline / 2)),
            check_compatibility=False,
        )


class Connection:
    def __init__(self, settings: Settings) -> None:
        assert settings.qdrant_url
        self.address = f"{settings.qdrant_url.host}:{settings.qdrant_url.port}"
        self._settings = settings

    @cached_property
    def _client(self) -> QdrantClient:
        return connect(self._settings)

    def call(self, request: Callable[[QdrantClient], T], *, patient: bool = True) -> T:
        """Every request is absolute, so one that was applied and then timed out can be repeated."""
        deadline = self._settings.qdrant_deadline if patient else 0
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_transient),
            wait=_pause,
            stop=tenacity.stop_before_delay(deadline),
            reraise=True,
        )
        try:
            return retrying(lambda: request(self._client))
        except (ApiException, ResourceExhaustedResponse, ValueError) as error:
            status = getattr(error, "status_code", None)
            if status == 404 or (isinstance(error, ValueError) and "not found" in str(error)):
                raise StaleError(f"a collection at {self.address} is gone") from None
            raise IndexUnavailableError(self._describe(error, status)) from None

    def close(self) -> None:
        """A call that is still under way in another thread connects again."""
        if client := vars(self).pop("_client", None):
            client.close()

    def _describe(self, error: Exception, status: int | None) -> str:
        if status in (401, 403):
            return f"Qdrant at {self.address} answered {status}; check SCEMA_QDRANT_API_KEY"
        reason = str(error)
        if isinstance(error, UnexpectedResponse):
            reason = f"{status} {error.content.decode(errors='replace')}"
        if key := self._settings.qdrant_api_key:
            reason = reason.replace(key.get_secret_value(), "***")
        return (
            f"Qdrant at {self.address} is unavailable ({reason[:300]}). "
            "Writes still work, and recall catches up when it is back."
        )


def _transient(error: BaseException) -> bool:
    if isinstance(error, UnexpectedResponse):
        return error.status_code in _TRANSIENT
    return isinstance(error, ApiException | ResourceExhaustedResponse)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = getattr(error, "retry_after_s", 0)
    if isinstance(error, UnexpectedResponse) and error.headers.get("retry-after", "").isdigit():
        asked = int(error.headers["retry-after"])
    return float(asked + _BACKOFF(state))

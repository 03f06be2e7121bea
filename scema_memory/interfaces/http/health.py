"""Whether the service can recall. Anyone may ask, so one look serves all who ask meanwhile."""

import asyncio
import time
from typing import Literal, NamedTuple

from scema_memory.errors import ModelUnavailableError, ScemaError
from scema_memory.interfaces.http.turns import Turns
from scema_memory.store.memory_store import MemoryStore

_SECONDS_TO_TRUST_THE_MODEL = 60


class Health(NamedTuple):
    status: Literal["ok", "index unavailable", "model unavailable", "store unreadable"]
    lag: int | None = None


class Doctor:
    def __init__(self, store: MemoryStore, turns: Turns) -> None:
        self._store, self._turns = store, turns
        self._looking: asyncio.Future[Health] | None = None
        self._model_trusted_until = 0.0

    async def health(self) -> Health:
        if not self._looking or self._looking.done():
            self._looking = self._turns.in_thread(self._look)
        return await asyncio.shield(self._looking)

    def _look(self) -> Health:
        try:
            if time.monotonic() > self._model_trusted_until:
                self._store.load_model()
                self._model_trusted_until = time.monotonic() + _SECONDS_TO_TRUST_THE_MODEL
            lag = self._store.lag()
        except ModelUnavailableError:
            return Health("model unavailable")
        except ScemaError:
            return Health("store unreadable")
        return Health("index unavailable" if lag is None else "ok", lag)

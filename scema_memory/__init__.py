"""Long-term memory for LLM agents: episodes, beliefs, procedures and counterfactuals."""

from scema_memory.aio import AsyncMemoryStore, AsyncRemoteStore
from scema_memory.errors import (
    IndexUnavailableError,
    InvalidInputError,
    ModelUnavailableError,
    NotAllowedError,
    NotFoundError,
    ScemaError,
    ServiceUnavailableError,
    StorageError,
    UpgradeNeededError,
)
from scema_memory.log.root import self_ignore
from scema_memory.model.calibration import Branch, Calibration
from scema_memory.model.records import (
    Belief,
    Counterfactual,
    Edge,
    Episode,
    MemoryRecord,
    Procedure,
    Realisation,
)
from scema_memory.model.reinforcement import (
    AdaptiveLearningRate,
    CompositeStrategy,
    ContextualReinforcement,
    DiminishingReturns,
    FixedRate,
    ReinforcementContext,
    SuccessRate,
    TemporalDecay,
)
from scema_memory.recall.context import Context
from scema_memory.recall.hits import Hit
from scema_memory.recall.relevance import RELEVANCE_FLOOR
from scema_memory.recall.review import ReviewItem
from scema_memory.remote.store import RemoteStore
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.store import Store

__all__ = [
    "RELEVANCE_FLOOR",
    "AdaptiveLearningRate",
    "AsyncMemoryStore",
    "AsyncRemoteStore",
    "Belief",
    "Branch",
    "Calibration",
    "CompositeStrategy",
    "Context",
    "ContextualReinforcement",
    "Counterfactual",
    "DiminishingReturns",
    "Edge",
    "Episode",
    "FixedRate",
    "Hit",
    "IndexUnavailableError",
    "InvalidInputError",
    "MemoryRecord",
    "MemoryStore",
    "ModelUnavailableError",
    "NotAllowedError",
    "NotFoundError",
    "Procedure",
    "Realisation",
    "ReinforcementContext",
    "RemoteStore",
    "ReviewItem",
    "ScemaError",
    "ServiceUnavailableError",
    "StorageError",
    "Store",
    "SuccessRate",
    "TemporalDecay",
    "UpgradeNeededError",
    "self_ignore",
]

"""How a trial moves a procedure's confidence. The store clamps every result to [0, 1]."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real

from scema_memory.errors import InvalidInputError


@dataclass(frozen=True, slots=True)
class ReinforcementContext:
    """A procedure's past, before the trial that is being counted."""

    successes: int = 0
    failures: int = 0
    idle_seconds: float = 0.0
    first_confidence: float = 0.5

    @property
    def uses(self) -> int:
        return self.successes + self.failures

    @property
    def success_rate(self) -> float:
        return self.successes / self.uses if self.uses else 0.5


Strategy = Callable[[float, bool, ReinforcementContext], float]


def reinforced(
    strategy: Strategy, confidence: float, success: bool, context: ReinforcementContext
) -> float:
    result: object = strategy(confidence, success, context)
    if not isinstance(result, Real) or not math.isfinite(result):
        raise InvalidInputError(f"the strategy returned {result!r}, not a finite number")
    return min(1.0, max(0.0, float(result)))


@dataclass(frozen=True)
class FixedRate:
    """The same step every time."""

    gain: float = 0.1
    loss: float = 0.05

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        return confidence + (self.gain if success else -self.loss)


@dataclass(frozen=True)
class AdaptiveLearningRate:
    """Steps that halve every ten uses, down to a tenth."""

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        return confidence + (0.2 if success else -0.1) * max(0.1, math.pow(0.5, context.uses / 10))


@dataclass(frozen=True)
class DiminishingReturns:
    """Each further success, or failure, counts for less."""

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        if success:
            return confidence + 0.1 / (1 + 0.1 * context.successes)
        return confidence - 0.05 / (1 + 0.1 * context.failures)


@dataclass(frozen=True)
class TemporalDecay:
    """Idle time first takes up to a tenth away; then a fixed step."""

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        lost = min(0.1, 1 - math.pow(0.5, context.idle_seconds / 86_400 / 30))
        return FixedRate()(confidence * (1 - lost), success, context)


@dataclass(frozen=True)
class ContextualReinforcement:
    """Larger steps for a procedure that is recent, much used and mostly successful."""

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        recency = math.exp(-context.idle_seconds / 3600 / 168)
        usage = min(1.0, math.log1p(context.uses) / 10)
        rate = 0.15 * (0.5 + 0.4 * recency + 0.3 * usage + 0.3 * context.success_rate)
        return confidence + (rate if success else -rate / 2)


@dataclass(frozen=True)
class SuccessRate:
    """The Beta posterior mean, with the first confidence as a prior worth two trials."""

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        return (2 * context.first_confidence + context.successes + success) / (context.uses + 3)


@dataclass(frozen=True)
class CompositeStrategy:
    """The weighted mean of its parts' results, given as (strategy, weight) pairs."""

    parts: Sequence[tuple[Strategy, float]]

    def __post_init__(self) -> None:
        weights = [weight for _, weight in self.parts]
        if not (0 < sum(weights) < math.inf and min(weights) >= 0):
            raise InvalidInputError(f"weights must be 0 or more and not all 0, got {weights}")

    def __call__(self, confidence: float, success: bool, context: ReinforcementContext) -> float:
        total = sum(w * reinforced(part, confidence, success, context) for part, w in self.parts)
        return total / sum(weight for _, weight in self.parts)


NAMED: dict[str, Strategy] = {
    "fixed-rate": FixedRate(),
    "adaptive-learning-rate": AdaptiveLearningRate(),
    "diminishing-returns": DiminishingReturns(),
    "temporal-decay": TemporalDecay(),
    "contextual-reinforcement": ContextualReinforcement(),
    "success-rate": SuccessRate(),
}


def strategy_of(choice: object) -> Strategy:
    """A strategy given as itself or by name. Names joined by "+" are averaged."""
    if isinstance(choice, str) and all(name in NAMED for name in choice.split("+")):
        return CompositeStrategy([(NAMED[name], 1.0) for name in choice.split("+")])
    if callable(choice) and not isinstance(choice, type):
        return choice
    raise InvalidInputError(
        f"unknown strategy {choice!r}; give an instance, a function or one of {', '.join(NAMED)}"
    )

"""The expected values were worked out from the formulas in docs/memories.md, with `bc -l`."""

import pytest

from scema_memory import (
    AdaptiveLearningRate,
    CompositeStrategy,
    ContextualReinforcement,
    DiminishingReturns,
    FixedRate,
    InvalidInputError,
    ReinforcementContext,
    SuccessRate,
    TemporalDecay,
)
from tests.support import DAY, logs

SEASONED = ReinforcementContext(successes=6, failures=2, idle_seconds=2 * DAY, first_confidence=0.3)


@pytest.mark.parametrize(
    ("strategy", "context", "on_success", "on_failure"),
    [
        (FixedRate(), SEASONED, 0.7, 0.55),
        (AdaptiveLearningRate(), SEASONED, 0.714870, 0.542565),
        (AdaptiveLearningRate(), ReinforcementContext(successes=100), 0.62, 0.59),
        (DiminishingReturns(), SEASONED, 0.6625, 0.558333),
        (TemporalDecay(), SEASONED, 0.672905, 0.522905),
        (TemporalDecay(), ReinforcementContext(idle_seconds=300 * DAY), 0.64, 0.49),
        (ContextualReinforcement(), SEASONED, 0.763726, 0.518137),
        (ContextualReinforcement(), ReinforcementContext(), 0.7575, 0.52125),
        (SuccessRate(), SEASONED, 0.690909, 0.6),
        (CompositeStrategy([(FixedRate(), 3), (SuccessRate(), 1)]), SEASONED, 0.697727, 0.5625),
    ],
)
def test_each_strategy_follows_its_formula(strategy, context, on_success, on_failure):
    assert strategy(0.6, True, context) == pytest.approx(on_success, abs=1e-6)
    assert strategy(0.6, False, context) == pytest.approx(on_failure, abs=1e-6)


@pytest.mark.parametrize(("strategy", "end"), [(None, 0.75), ("success-rate", 0.5)])
def test_five_successes_and_five_failures(opened, strategy, end):
    store = opened(strategy=strategy)
    id = store.learn("p", ["s"]).id
    records = [store.reinforce(id, success) for success in [True, False] * 5]
    assert records[-1].confidence == pytest.approx(end)


def test_a_users_strategy_sees_the_past_is_clamped_and_is_not_needed_to_replay(opened, clock):
    store, seen = opened(), []
    store.learn("p", ["s"], id="p", confidence=0.2)
    store.reinforce("p", False)
    clock.now += 60
    store.reinforce("p", True, strategy=lambda *given: seen.append(given) or 7)
    assert seen == [(pytest.approx(0.15), True, ReinforcementContext(0, 1, 60, 0.2))]
    store.rebuild()
    assert store.get("p").confidence == 1


@pytest.mark.parametrize("strategy", [lambda *_: float("nan"), lambda *_: None, "nope", FixedRate])
def test_a_bad_strategy_writes_nothing(store, strategy):
    store.learn("p", ["s"], id="p")
    before = logs(store.root)
    with pytest.raises(InvalidInputError, match="strategy"):
        store.reinforce("p", True, strategy=strategy)
    assert logs(store.root) == before

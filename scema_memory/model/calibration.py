"""Projections against outcomes. An unresolved branch is counted and never scored."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Branch:
    """A counterfactual as it was first recorded, with its first realisation if there is one.

    Once it is forgotten or expired it still counts, and its `statement` is empty.
    """

    id: str
    at: int
    subject: str
    decision: str
    hypothesis: str
    statement: str
    reason: str
    projected: float
    realised: float | None


@dataclass(frozen=True)
class Accuracy:
    """`bias` is the mean of projected minus realised: above zero is optimism."""

    recorded: int
    resolved: int
    unresolved: int
    mean_abs_error: float | None
    bias: float | None


@dataclass(frozen=True)
class Calibration(Accuracy):
    by_reason: dict[str, Accuracy]
    by_subject: dict[str, Accuracy]


def calibrate(branches: Sequence[Branch]) -> Calibration:
    return Calibration(
        **vars(_accuracy(branches)),
        by_reason=_broken_down(branches, lambda branch: branch.reason),
        by_subject=_broken_down(branches, lambda branch: branch.subject),
    )


def _accuracy(branches: Sequence[Branch]) -> Accuracy:
    errors = [b.projected - b.realised for b in branches if b.realised is not None]
    return Accuracy(
        recorded=len(branches),
        resolved=len(errors),
        unresolved=len(branches) - len(errors),
        mean_abs_error=sum(map(abs, errors)) / len(errors) if errors else None,
        bias=sum(errors) / len(errors) if errors else None,
    )


def _broken_down(branches: Sequence[Branch], key: Callable[[Branch], str]) -> dict[str, Accuracy]:
    groups = defaultdict(list)
    for branch in branches:
        groups[key(branch)].append(branch)
    return {name: _accuracy(group) for name, group in sorted(groups.items())}

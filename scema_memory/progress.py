"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, the work done and the work in all (0 where unknown)."""


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""

"""Progress on stderr: bars on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scema_memory.progress import Progress

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def reporting() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _lines()
        return
    from rich import progress
    from rich.console import Console

    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        console=Console(stderr=True), transient=True, redirect_stderr=False
    ) as bars:

        def report(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=None)
            bars.update(tasks[step], completed=done, total=total or None)

        yield report


def _lines() -> Progress:
    printed: dict[str, float] = {}

    def report(step: str, done: int, total: int) -> None:
        now = time.monotonic()
        if step not in printed or now > printed[step] + _SECONDS_BETWEEN_LINES:
            share = f": {done / total:.0%}" if total else ""
            print(f"{step}{share}", file=sys.stderr, flush=True)
            printed[step] = now

    return report

"""The labelled sets, and how recall is scored on them. docs/benchmarks.md describes the files."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

TUNED = 5
"""The weights were tuned on this many of LoCoMo's files, the first by name."""


@dataclass
class Labelled:
    name: str
    memories: list[dict[str, Any]]
    questions: list[dict[str, Any]]

    @property
    def now(self) -> float | None:
        """Questions are asked a day after the last memory."""
        times = [memory["at"] for memory in self.memories if "at" in memory]
        return max(times) + 86_400 if times else None


def load(folder: Path) -> list[Labelled]:
    def rows(path: Path) -> list[dict[str, Any]]:
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    found = [
        Labelled(
            f"{folder.name}-{name}", rows(path), rows(path.with_name(f"{name}.questions.jsonl"))
        )
        for path in sorted(folder.glob("*.memories.jsonl"))
        for name in [path.name.split(".")[0]]
    ]
    if not found:
        raise SystemExit(f"no *.memories.jsonl in {folder}")
    return found


def share_found(question: dict[str, Any], ids: Sequence[str], k: int = 10) -> float:
    return mean(id in ids[:k] for id in question["evidence"])


def current_first(question: dict[str, Any], ids: Sequence[str]) -> bool:
    """Whether its evidence is in the top 10, ahead of all that is stale."""
    known = [id for id in ids[:10] if id in (*question["evidence"], *question["stale"])]
    return set(known[: len(question["evidence"])]) == set(question["evidence"])


def table(header: Sequence[str]) -> Callable[..., None]:
    """Print a Markdown table's head, and return what prints its rows."""

    def row(*cells: object) -> None:
        shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {' | '.join(shown)} |", flush=True)

    print()
    row(*header)
    print("|---" * len(header) + "|")
    return row

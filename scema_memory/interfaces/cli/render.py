"""Results for people. Every stored string is made inert, and is never read as markup."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import tzinfo
from typing import Any

from scema_memory.model.calibration import Branch, Calibration
from scema_memory.model.lines import Line
from scema_memory.model.records import Edge, MemoryRecord
from scema_memory.recall.context import Context
from scema_memory.recall.hits import Hit
from scema_memory.recall.retired import Retired
from scema_memory.recall.review import ReviewItem
from scema_memory.store.verify import Verification
from scema_memory.text.escapes import inert
from scema_memory.text.times import iso

_PREVIEW = 400


def show(result: Any, *, explain: bool = False, zone: tzinfo | None = None) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    match result:
        case MemoryRecord():
            _pairs(_described(result, zone))
        case Edge():
            _pairs(result.model_dump() | {"at": iso(result.at, zone)})
        case Context():
            print(result.text, end="\n" * bool(result.text))
        case Calibration():
            _calibration(result)
        case Verification():
            _verification(result)
        case []:
            print("nothing found", file=sys.stderr)
        case [Hit(), *_]:
            table(_hit(hit, explain, zone) for hit in result)
        case [MemoryRecord(), *_]:
            show(iter(result), zone=zone)
        case [Retired(), *_]:
            table(
                {"id": one.record.id, "state": one.state, "text": _preview(one.record.text)}
                for one in result
            )
        case [ReviewItem(), *_]:
            table(
                {
                    "reason": i.reason,
                    "ids": tuple(i.ids),
                    "memories": tuple(_preview(r.text) for r in i.records),
                }
                for i in result
            )
        case None:
            pass
        case [Line(), *_]:
            table(
                {"at": iso(line.at, zone), "change": line.body.body, "": _said(line)}
                for line in result
            )
        case [Edge(), *_]:
            table(edge.model_dump(exclude={"at"}) for edge in result)
        case [Branch(), *_]:
            table(map(_branch, result))
        case list():
            print(*map(inert, result), sep="\n")
        case Iterator():
            for r in result:
                standing = r.standing + ", superseded" * (r.superseded_at is not None)
                print(*map(_cell, (r.id, r.kind, iso(r.at, zone), standing, r.text)), sep="\t")
        case bool():
            print("removed" if result else "no such edge")
        case str() | int():
            print(result)
        case _:
            _pairs(asdict(result) if is_dataclass(result) else result)  # type: ignore[arg-type]
    sys.stdout.flush()


def table(rows: Iterable[Mapping[str, object]]) -> None:
    """The last column wraps. The others do not, so that an id can be copied."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    rows = list(rows)
    *short, last = rows[0]
    columns = [Column(name, no_wrap=True, overflow="ignore") for name in short]
    wrapping = Column(last, overflow="fold", min_width=24)
    grid = Table(*columns, wrapping, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        cells = (value if isinstance(value, tuple) else (value,) for value in row.values())
        grid.add_row(*(Text("\n".join(map(_cell, lines))) for lines in cells))
    Console(width=None if sys.stdout.isatty() else 160).print(grid, crop=False)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 9) + 0:.3g}" if abs(value) < 100 else f"{value:.0f}"
    if isinstance(value, dict | list):
        return inert(json.dumps(value, ensure_ascii=False))
    return "none" if value is None else inert(str(value).replace("\r\n", "\n").replace("\n", " ⏎ "))


def _pairs(fields: Mapping[str, object]) -> None:
    flat: dict[str, object] = {}
    for name, value in fields.items():
        nested = isinstance(value, dict) and name not in ("metadata", "properties")
        flat |= {f"{name} {k}": v for k, v in value.items()} if nested else {name: value}  # type: ignore[attr-defined]
    width = max(map(len, flat))
    for name, value in flat.items():
        print(f"{name.replace('_', ' '):{width}}  {_cell(value)}")


def _described(record: MemoryRecord, zone: tzinfo | None) -> dict[str, object]:
    fields = record.model_dump(include={"id", "kind"}) | {"text": record.text}
    fields |= {
        "standing": record.standing,
        "confidence": record.confidence,
        "at": iso(record.at, zone),
    }
    inner = record.body.model_dump(include={"decision", "hypothesis", "reason", "evidence"})
    outer = record.model_dump(include=_SHOWN_IF_SET)
    times = {name: getattr(record, name) for name in ("expires_at", "superseded_at")}
    times["last_used_at"] = record.last_used_at if record.last_used_at != record.at else None
    extra = inner | outer | {name: iso(at, zone) for name, at in times.items() if at is not None}
    return fields | {name: value for name, value in extra.items() if value}


_SHOWN_IF_SET = {
    *("subject", "tags", "source", "session", "metadata", "supersedes"),
    *("superseded_by", "key", "pinned"),
    *("evidence_for", "evidence_against"),
}


def _preview(text: str) -> str:
    return text if len(text) <= _PREVIEW else f"{text[:_PREVIEW]}…"


def _hit(hit: Hit, explain: bool, zone: tzinfo | None) -> dict[str, object]:
    notes = [hit.kind, iso(hit.record.at, zone)[:10], hit.record.source, hit.standing]
    lines = [_preview(f"…{hit.passage}" if hit.passage else hit.text)]
    lines.append(f"({'; '.join(note for note in notes if note not in ('', 'unobserved'))})")
    if explain:
        lines.append(", ".join(f"{k} {v:+.2f}" for k, v in hit.explanation.items() if v))
    if hit.later:
        lines.append(f"may be outdated by {', '.join(record.id for record in hit.later)}")
    for tie in hit.related:
        arrow = "->" if tie.direction == "outgoing" else "<-"
        lines.append(f"{arrow} {tie.edge.type}: {_preview(tie.record.text)}")
    ranked = {"relevance": f"{hit.relevance:.2f}"} if hit.explanation else {}
    return {"id": hit.id, **ranked, "confidence": f"{hit.confidence:.2f}", "memory": tuple(lines)}


def _said(line: Line) -> object:
    return line.body.model_dump(exclude={"body"}) or ""


def _branch(branch: Branch) -> dict[str, object]:
    return {
        "branch": f"{branch.decision} {branch.hypothesis}",
        "projected": branch.projected,
        "realised": "unresolved" if branch.realised is None else branch.realised,
        "statement": (_preview(branch.statement), f"({branch.reason})"),
    }


def _calibration(report: Calibration) -> None:
    groups: Sequence[tuple[str, object]] = [
        ("all", report),
        *((f"reason: {name}", group) for name, group in report.by_reason.items()),
        *((f"subject: {name}", group) for name, group in report.by_subject.items() if name),
    ]
    figures = ("recorded", "resolved", "unresolved", "mean_abs_error", "bias")
    table({k: getattr(group, k) for k in figures} | {"of": name} for name, group in groups)


def _verification(report: Verification) -> None:
    for corrupt in report.corrupt:
        print(inert(f"{corrupt.file}:{corrupt.line}: corrupt, and skipped: {corrupt.reason}"))
    for mismatch in report.mismatches:
        print(inert(mismatch))
    if report.ok:
        print(f"ok: the catalog and all {report.points} points agree with the log")
    else:
        print("the log is the truth: run `scema-memory rebuild`")

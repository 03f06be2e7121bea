"""Removes memories from the disk: the one place where a log is rewritten.

All happens under the store's lock, and the memory's own lines go last. After a kill at any step
it is therefore either gone everywhere or still in the log, where erasing again finds it.
"""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Row
from scema_memory.catalog.slots import line_key
from scema_memory.catalog.view import every_row, not_found
from scema_memory.embedding.cache import cache_key, caches
from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.index.server.identity import has_met_a_server, note_erasure
from scema_memory.log import disk
from scema_memory.log.file import Cut, LogFile, Position, RawLine, parse
from scema_memory.log.root import Root, remove_abandoned_scratch
from scema_memory.model import namesakes
from scema_memory.model.fold import states
from scema_memory.model.lines import Absorption, Line
from scema_memory.model.values import DEFAULT_NAMESPACE, KINDS, Kind
from scema_memory.settings import Settings
from scema_memory.store.verify import CorruptLine
from scema_memory.text.passages import passages

logger = logging.getLogger("scema_memory")

_STRING = rb'"(?:[^"\\]|\\.){0,8192}"'
_NAMED = {name: re.compile(rb'"%b"\s*:\s*(%b)' % (name.encode(), _STRING)) for name in ("id", "ns")}


@dataclass(frozen=True)
class Erasure:
    memories: int
    lines: int
    untraced: list[CorruptLine]
    """Corrupt lines that may belong to anything. They stay: look at them yourself."""
    server_pending: bool
    """A Qdrant server was out of reach. Its vectors go when any process next reaches it."""


@dataclass
class _Target:
    namespace: str
    id: str | None
    memories: int = 0
    last_kind: Kind | None = None
    lines: dict[int, bytes] = field(default_factory=dict)
    texts: set[bytes] = field(default_factory=set)
    cache_keys: set[int] = field(default_factory=set)


def erase(live: LiveCatalog, settings: Settings, namespace: str, id: str | None) -> Erasure:
    """One memory, or with no id the whole namespace."""
    with live.locked(create=live.root.exists()):
        target = live.read(lambda catalog: _survey(live, catalog, namespace, id))
        corrupt = {span.line: reason for span, reason in live.read(Catalog.corrupt)}
        untraced: list[CorruptLine] = []
        cuts = {k: list(_cuts(live.log.files[k], target, corrupt, untraced)) for k in KINDS}
        lines = sum(map(len, cuts.values()))
        if id is not None and not lines:
            raise not_found(id, namespace)
        if lines:
            live.reset()  # first, so that nobody can cache or index it again
            remove_abandoned_scratch()
            note_erasure(live.root)
            for cache in caches(live.root):
                with closing(cache):
                    cache.erase(target.cache_keys)
            for leftover in disk.matching(live.root.memory, "*.jsonl.*.tmp"):
                with disk.translating():
                    leftover.unlink()
            for kind in sorted(KINDS, key=lambda kind: kind == target.last_kind):
                if cuts[kind]:
                    live.log.files[kind].rewrite(cuts[kind])
    return Erasure(
        target.memories, lines, untraced, bool(lines) and not _reach_server(live.root, settings)
    )


def _survey(live: LiveCatalog, catalog: Catalog, namespace: str, id: str | None) -> _Target:
    target = _Target(namespace, id)
    rows = every_row(live, namespace) if id is None else filter(None, [catalog.row(namespace, id)])
    for row in rows:
        spans = catalog.spans(row.slot)
        target.memories += 1
        for line, memory in states(live.lines(spans)):
            if not (line.creates or line.body.body == "update"):
                continue
            # Release 0.1.0 also cached the vectors that callers supplied.
            contents = [*passages(memory.record.text), *(memory.supplied or ())[:1]]
            target.cache_keys.update(cache_key(namespace, c) for c in contents if c is not None)
            if id is not None:
                target.texts.add(_quoted(memory.record.text))
        if id is not None:
            target.last_kind = row.memory.record.kind
            target.lines = {span.line: b"" for span in spans}
            [first] = live.lines(spans[:1])
            target.lines[spans[0].line] = _placeholder(catalog, row, first)
            target.lines |= _passed_on(live, catalog, namespace, id)
    return target


def _passed_on(live: LiveCatalog, catalog: Catalog, namespace: str, id: str) -> dict[int, bytes]:
    """Its evidence went to the memory that it was merged into, and from there maybe further."""
    first = list(live.lines(catalog.merges(namespace, id)))
    shares = [line.body for line in first if isinstance(line.body, Absorption)]
    evidence = {item for share in shares for item in share.evidence_for + share.evidence_against}
    keepers, cleaned = [line.id for line in first], {}
    for keeper in keepers if evidence else ():
        for span, line in zip(
            spans := catalog.merges(namespace, keeper), live.lines(spans), strict=True
        ):
            sides = ("evidence_for", "evidence_against")
            left = {
                side: [e for e in getattr(line.body, side) if e not in evidence] for side in sides
            }
            if line.id != id:
                cleaned[span.line] = line.model_copy(
                    update={"body": line.body.model_copy(update=left)}
                ).encode()
            if line.id not in (id, *keepers):
                keepers.append(line.id)
    return cleaned


def _placeholder(catalog: Catalog, row: Row, first: Line) -> bytes:
    """Where the crate reused the id, the others would otherwise move up and change their names."""
    record = row.memory.record
    if not catalog.has_namesakes(record.namespace, first.id, row.slot):
        return b""
    return namesakes.placeholder(record, first).encode()


def _cuts(
    log: LogFile, target: _Target, corrupt: dict[int, str], untraced: list[CorruptLine]
) -> Iterator[Cut]:
    removed = 0
    for raw in log.read(Position(), log.stamp()[1]):
        key = line_key(log.kind, raw.end.number)
        if key in target.lines:
            belongs: bool | None = True
        else:
            belongs = _traced(raw, target) if key in corrupt else _refers(raw, target)
        if belongs:
            replacement = target.lines.get(key, b"")
            removed += not replacement
            yield raw.start, raw.end.offset, replacement
        elif belongs is None:
            untraced.append(CorruptLine(str(log.path), raw.end.number - removed, corrupt[key]))


def _refers(raw: RawLine, target: _Target) -> bool:
    """Whether a good line is in the namespace to be erased, or leads to the memory."""
    if raw.blank or (target.id is not None and b'"to"' not in raw.data):
        return False
    line = parse(raw.data)
    leads_there = getattr(line.body, "to", None) == target.id
    return line.ns == target.namespace and (target.id is None or leads_there)


def _traced(raw: RawLine, target: _Target) -> bool | None:
    """Whether a corrupt line belongs to the target; None if it does not say whose it is."""
    found: dict[str, str] = {}
    for name, pattern in _NAMED.items():
        if match := pattern.search(raw.data):
            with suppress(ValueError):
                found[name] = json.loads(match[1])
    namespace = found.get("ns", DEFAULT_NAMESPACE if b'"kind"' in raw.data else None)
    if target.id is None:
        return None if namespace is None else namespace == target.namespace
    if namespace not in (None, target.namespace):
        return False
    named = found.get("id") == target.id or b'"to":' + _quoted(target.id) in raw.data
    # A write that tore and was retried leaves the same text under another id.
    return True if named or any(text in raw.data for text in target.texts) else None


def _quoted(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode()


def _reach_server(root: Root, settings: Settings) -> bool:
    if not has_met_a_server(root):
        return True
    if settings.qdrant_url:
        from scema_memory.index.server.collections import Server

        try:
            with closing(Server(root, settings)) as server:
                server.drop_erased()
        except (IndexUnavailableError, StaleError) as error:
            logger.warning("the erasure reaches the server later: %s", error)
        else:
            return True
    return False

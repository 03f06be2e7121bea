"""What an erasure is to remove: which lines, and which vectors from the cache."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Row
from scema_memory.embedding.cache import cache_key
from scema_memory.log.file import RawLine, parse
from scema_memory.model import namesakes
from scema_memory.model.fold import states
from scema_memory.model.lines import Absorption, Line
from scema_memory.model.values import DEFAULT_NAMESPACE, KINDS, Kind
from scema_memory.text.passages import passages

_STRING = rb'"(?:[^"\\]|\\.){0,8192}"'
_NAMED = {
    name: re.compile(rb'"%b"\s*:\s*(%b)' % (name.encode(), _STRING)) for name in ("id", "ns", "to")
}


@dataclass
class Target:
    namespace: str
    ids: frozenset[str] | None
    """None for the whole namespace."""
    slots: set[int] = field(default_factory=set)
    found: set[str] = field(default_factory=set)
    """The ids that have a memory, or a line that speaks of one."""
    lines: dict[int, bytes] = field(default_factory=dict)
    """By key, with what takes the place of each."""
    texts: set[bytes] = field(default_factory=set)
    cache_keys: set[int] = field(default_factory=set)

    def survey(self, live: LiveCatalog, catalog: Catalog, since: dict[Kind, int]) -> None:
        """Of a namespace, only the memories that have changed since those lines are read again."""
        if self.ids is None:
            changed = partial(catalog.rows_changed, namespace=self.namespace)
            for row in (row for kind in KINDS for row in changed(kind, since[kind])):
                self._note(live, catalog, row)
            return
        rows = list(filter(None, (catalog.row(self.namespace, id) for id in sorted(self.ids))))
        for row in rows:
            self.lines |= _passed_on(
                live, catalog, self.namespace, row.memory.record.id, self.lines
            )
        for row in rows:
            self.texts |= set(map(_quoted, self._note(live, catalog, row)))
            self.found.add(row.memory.record.id)
            spans = catalog.spans(row.slot)
            [first] = live.lines(spans[:1])
            self.lines |= {span.line: b"" for span in spans}
            self.lines[spans[0].line] = _placeholder(catalog, row, first)

    def replacement(self, key: int, raw: RawLine) -> bytes | None:
        """For a good line: what takes its place, or None if it stays."""
        if raw.blank or (self.ids is not None and b'"to"' not in raw.data):
            return self.lines.get(key)
        line = parse(raw.data)
        to = getattr(line.body, "to", None)
        if line.ns != self.namespace or not (self.ids is None or to in self.ids):
            return self.lines.get(key)
        self.found.update(filter(None, [to]))
        return b""

    def owns(self, raw: RawLine) -> bool | None:
        """For a corrupt line: whether it goes too; None if it does not say whose it is."""
        said: dict[str, str] = {}
        for name, pattern in _NAMED.items():
            if match := pattern.search(raw.data):
                with suppress(ValueError):
                    said[name] = json.loads(match[1])
        namespace = said.pop("ns", DEFAULT_NAMESPACE if b'"kind"' in raw.data else None)
        if self.ids is None:
            return None if namespace is None else namespace == self.namespace
        if namespace not in (None, self.namespace):
            return False
        self.found |= (named := self.ids & {*said.values()})
        # A write that tore and was retried leaves the same text under another id.
        return True if named or any(text in raw.data for text in self.texts) else None

    def _note(self, live: LiveCatalog, catalog: Catalog, row: Row) -> set[str]:
        """Returns the texts that it has had."""
        self.slots.add(row.slot)
        texts = set()
        for line, memory in states(live.lines(catalog.spans(row.slot))):
            if line.creates or line.body.body == "update":
                texts.add(memory.record.text)
                # Release 0.1.0 also cached the vectors that callers supplied.
                contents = [*passages(memory.record.text), *(memory.supplied or ())[:1]]
                self.cache_keys.update(cache_key(self.namespace, c) for c in contents if c)
        return texts


def _passed_on(
    live: LiveCatalog, catalog: Catalog, namespace: str, id: str, replaced: dict[int, bytes]
) -> dict[int, bytes]:
    """Its evidence went to the memory that it was merged into, and from there maybe further."""
    first = list(live.lines(catalog.merges(namespace, id)))
    shares = [line.body for line in first if isinstance(line.body, Absorption)]
    evidence = {item for share in shares for item in share.evidence_for + share.evidence_against}
    keepers, cleaned = [line.id for line in first], {}
    for keeper in keepers if evidence else ():
        for span, line in zip(
            spans := catalog.merges(namespace, keeper), live.lines(spans), strict=True
        ):
            if replaced.get(span.line):  # for another of the erased, or in an earlier round
                line = parse(replaced[span.line])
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


def _quoted(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode()

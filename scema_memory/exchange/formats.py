"""Rows of every format that can be imported, as drafts. Each row says by its fields what it is."""

import reprlib
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import validating
from scema_memory.log.file import parse
from scema_memory.model.lines import Line
from scema_memory.model.records import Belief, Body, MemoryRecord
from scema_memory.model.values import check_name, check_text, digest
from scema_memory.text.times import seconds_in_file
from scema_memory.writing.batch import relation
from scema_memory.writing.bulk import Placed
from scema_memory.writing.drafts import Details, Draft, checked_details, draft, row_draft

_FLAT = {"text", "outcome", "evidence", "namespace", *Details.__annotations__}
_OTHER_NAMES = {"at": ("created_at", "timestamp"), "text": ("content",)}
_MEM0 = {"memory": "text", "user_id": "namespace", "agent_id": "source", "run_id": "session"}


def drafts(
    rows: Iterable[tuple[int, dict[str, Any]]], namespace: str, embedder: Embedder
) -> Iterator[Placed]:
    """`namespace` is for the rows that name none."""
    graph = _Graph(namespace, embedder)
    for number, row in rows:
        place = f"line {number}"
        if "explanation" in row and isinstance(row.get("record"), dict):  # a hit of `recall --json`
            row = row["record"]
        with validating(place):
            if isinstance(row.get("body"), dict) and "body" in row["body"]:
                found = [_own(row, namespace, embedder)]
            elif "text" not in row and row.keys() & {"entityType", "observations", "relationType"}:
                found = list(graph.take(place, row))
            else:
                found = [_flat(row, namespace, embedder)]
        yield from ((place, one) for one in found)
    yield from graph.finish()


def _own(row: dict[str, Any], namespace: str, embedder: Embedder) -> Draft:
    """A line of an export or of a log, the crate's too; or a record as `--json` prints it."""
    if "last_used_at" in row:
        record = MemoryRecord.model_validate(row)
        return row_draft(check_name(row.get("namespace", namespace), "namespace"), record, embedder)
    line = parse(to_json({"ns": namespace} | row))
    check_name(line.ns, "namespace")
    if isinstance(line.body, Body) and line.body.text.strip():
        check_text(line.body.text)
    return Draft(line, verbatim=True)


def _flat(row: dict[str, Any], namespace: str, embedder: Embedder) -> Draft:
    """Our flat rows, and mem0's, which differ only in their words."""
    fields, extra = _sorted_out(row)
    if fields.get("text") is None:
        raise ValueError(f'the row has no "text"; it is {reprlib.repr(row)}')
    for name in ("id", "namespace", "source", "session", "subject", "supersedes"):
        if type(fields.get(name)) is int:
            fields[name] = str(fields[name])
    for name in ("tags", "evidence"):
        if isinstance(fields.get(name), str):
            fields[name] = [fields[name]]
    if "at" in fields:
        with validating("at"):
            fields["at"] = seconds_in_file(fields["at"])
    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict):
        raise ValueError(f"metadata must be an object, got {reprlib.repr(metadata)}")
    if clash := [key for key in extra if key in metadata and metadata[key] != extra[key]]:
        raise ValueError(f"{clash[0]!r} is both a field and a key of metadata, with two values")
    fields["metadata"] = metadata | extra
    return row_draft(check_name(fields.pop("namespace", namespace), "namespace"), fields, embedder)


def _sorted_out(row: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that we know, whatever their case, and the rest."""
    if "memory" in row:  # mem0 writes null for every field that it has no use for
        row = {key: value for key, value in row.items() if value is not None}
    spelt = {key.strip().lower(): key for key in row} | {key: key for key in row}
    meanings = {name: name for name in _FLAT & spelt.keys()}
    others = [(other, name) for name, names in _OTHER_NAMES.items() for other in names]
    if "memory" in spelt and "text" not in spelt:
        others = [*_MEM0.items(), *others]
    for other, name in others:
        if other in spelt:
            meanings.setdefault(name, other)
    keys = {name: spelt[other] for name, other in meanings.items()}
    fields = {name: row[key] for name, key in keys.items() if row[key] not in _unset(name)}
    return fields, {key: value for key, value in row.items() if key not in keys.values()}


def _unset(name: str) -> tuple[object, ...]:
    return (None,) if name == "text" else (None, "")


class _Graph:
    """The MCP reference server's entities, observations and relations, as beliefs and edges."""

    def __init__(self, namespace: str, embedder: Embedder) -> None:
        self._namespace, self._embedder = namespace, embedder
        self._declared: set[str] = set()
        self._relations: dict[tuple[str, str, str], tuple[str, Draft]] = {}

    def take(self, place: str, row: dict[str, Any]) -> Iterator[Draft]:
        if "relationType" in row:
            source, target, type = (
                check_name(row.get(k), k) for k in ("from", "to", "relationType")
            )
            body = relation(source, target, type, _rest(row, "from", "to", "relationType"))
            line = Line(id=source, ns=self._namespace, kind="semantic", at=0, body=body)
            self._relations[source, target, type] = place, Draft(line)
            return
        name, sort = check_name(row.get("name"), "name"), row.get("entityType")
        self._declared.add(name)
        more = _rest(row, "name", "observations")
        yield self._belief(name, name, f"{name} ({sort})" if sort else name, more)
        for observation in TypeAdapter(list[str]).validate_python(row.get("observations") or []):
            yield self._belief(digest(name, observation), name, observation, {})

    def finish(self) -> Iterator[Placed]:
        """A relation may name an entity that is declared later, or never."""
        for (*ends, _), (place, edge) in self._relations.items():
            for name in ends:
                if name not in self._declared:
                    self._declared.add(name)
                    yield place, self._belief(name, name, name, {})
            yield place, edge

    def _belief(self, id: str, subject: str, claim: str, metadata: dict[str, Any]) -> Draft:
        details = checked_details({"id": id, "subject": subject, "metadata": metadata})
        return draft(self._namespace, Belief(claim=claim), details, self._embedder)


def _rest(row: dict[str, Any], *used: str) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in (*used, "type")}

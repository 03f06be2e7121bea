"""JSON rows: flat ones, ours, mem0's or a graph's. Each says by its fields what it is."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import validating
from scema_memory.exchange.formats.flat import flat_draft
from scema_memory.exchange.formats.graph import Graph
from scema_memory.exchange.reader import objects
from scema_memory.exchange.source import Source
from scema_memory.log.file import parse
from scema_memory.model.records import Body, MemoryRecord
from scema_memory.model.values import check_name, check_text
from scema_memory.writing.bulk import Placed
from scema_memory.writing.drafts import Draft, row_draft


def recognises(source: Source) -> bool:
    """A file in another encoding is taken too, so that the reader names that cause."""
    opening = source.head.lstrip()[:4]
    return opening[:1] in b"[{" or b"\0" in opening or source.suffix in (".json", ".jsonl")


def drafts(source: Source) -> Iterator[Placed]:
    namespace, embedder = source.namespace, source.embedder
    graph = Graph(namespace, embedder)
    for number, row in objects(source.file):
        place = f"line {number}"
        if "explanation" in row and isinstance(row.get("record"), dict):  # a hit of `recall --json`
            row = row["record"]
        with validating(place):
            if isinstance(row.get("body"), dict) and "body" in row["body"]:
                found = [_own(row, namespace, embedder)]
            elif Graph.takes(row):
                found = list(graph.take(place, row))
            else:
                found = [flat_draft(row, namespace, embedder)]
                graph.users.add(found[0].line.ns)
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

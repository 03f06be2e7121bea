"""Entities, observations and relations, as beliefs and edges: MCP memory files' and mem0's."""

from collections.abc import Iterator
from typing import Any

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import InvalidInputError, validating
from scema_memory.model.lines import Line, Relation
from scema_memory.model.records import Belief
from scema_memory.model.values import check_name, digest
from scema_memory.text.times import seconds_in_file
from scema_memory.writing.batch import relation
from scema_memory.writing.bulk import Placed
from scema_memory.writing.drafts import Draft, checked_details, draft

_MARKS = {"entityType", "observations", "relationType", "relationship"}
_ENDS = {"from": "source", "to": "target", "relationType": "relationship"}


class Graph:
    def __init__(self, namespace: str, embedder: Embedder) -> None:
        self._namespace, self._embedder = namespace, embedder
        self._declared: set[tuple[str, str]] = set()
        self._relations: dict[tuple[str | None, str, str], tuple[str, Relation]] = {}
        self.users: set[str] = set()
        """The namespaces of the file's other rows. mem0's relations do not say whose they are."""

    @staticmethod
    def takes(row: dict[str, Any]) -> bool:
        marked = row.keys() & _MARKS or row.get("type") == "_aim"
        return bool(marked) and not row.keys() & {"text", "memory", "content"}

    def take(self, place: str, row: dict[str, Any]) -> Iterator[Draft]:
        if row.keys() & {"relationType", "relationship"}:
            self._take_relation(place, dict(row))
        elif row.get("type") != "_aim":  # a header, which some servers write
            yield from self._entity(row)

    def finish(self) -> Iterator[Placed]:
        """A relation may name an entity that is declared later, or never."""
        for (user, source, _), (place, edge) in self._relations.items():
            if user is None and len(self.users) > 1:
                raise InvalidInputError(
                    f"{place}: the relation has no user_id, and the file has several users; "
                    "add one, or export each user by itself"
                )
            namespace = user or next(iter(self.users), self._namespace)
            for name in (source, edge.to):
                if (namespace, name) not in self._declared:
                    self._declared.add((namespace, name))
                    yield place, self._belief(namespace, name, id=name, subject=name)
            yield place, Draft(Line(id=source, ns=namespace, kind="semantic", at=0, body=edge))

    def _take_relation(self, place: str, row: dict[str, Any]) -> None:
        user: str | None = self._namespace
        if "relationType" not in row:
            user = row.pop("user_id", None) or row.pop("userId", None)
            row.setdefault("target", row.pop("destination", None))
            row |= {ours: row.pop(theirs, None) for ours, theirs in _ENDS.items()}
        source, target, type = (check_name(row.pop(key, None), key) for key in _ENDS)
        edge = relation(source, target, type, _without(row, "type"))
        self._relations[user and check_name(user, "user_id"), source, edge.edge] = place, edge

    def _entity(self, row: dict[str, Any]) -> Iterator[Draft]:
        name, sort, namespace = (
            check_name(row.get("name"), "name"),
            row.get("entityType"),
            self._namespace,
        )
        self._declared.add((namespace, name))
        claim, more = (
            f"{name} ({sort})" if sort else name,
            _without(row, "name", "observations", "type"),
        )
        yield self._belief(namespace, claim, id=name, subject=name, metadata=more)
        if not isinstance(observations := row.get("observations") or [], list):
            raise ValueError(f"the observations of {name!r} must be a list")
        for observation in observations:
            fields = observation if isinstance(observation, dict) else {"text": observation}
            text, at = fields.get("text", fields.get("content")), fields.get("timestamp")
            if not isinstance(text, str | None) or (text is None and observation):
                raise ValueError(f"an observation of {name!r} has no text: {observation!r:.80}")
            if text and text.strip():
                with validating("timestamp"):
                    at = seconds_in_file(at) if at else None
                more = _without(fields, "text", "content", "timestamp")
                yield self._belief(
                    namespace, text, id=digest(name, text), subject=name, at=at, metadata=more
                )

    def _belief(self, namespace: str, claim: str, **details: object) -> Draft:
        return draft(namespace, Belief(claim=claim), checked_details(details), self._embedder)


def _without(row: dict[str, Any], *used: str) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in used}

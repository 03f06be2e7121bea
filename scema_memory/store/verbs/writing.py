"""The verbs that create and change memories."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Unpack

from pydantic import PlainValidator

from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.messages import Turn, turns_of
from scema_memory.exchange.observing import new_turns, prefix_of
from scema_memory.model.lines import Fields
from scema_memory.model.records import (
    Belief,
    Body,
    Counterfactual,
    Edge,
    Episode,
    MemoryRecord,
    Procedure,
    Realisation,
)
from scema_memory.model.reinforcement import Strategy, strategy_of
from scema_memory.model.values import (
    Count,
    Duration,
    Embedding,
    JsonObject,
    Labels,
    Name,
    Number,
    Outcome,
    Share,
    Text,
    When,
    digest,
)
from scema_memory.progress import silent
from scema_memory.store.declaration import IN_PROCESS, verb
from scema_memory.store.handle import Handle, Reporter
from scema_memory.writing import curation, drafts
from scema_memory.writing.batch import Batch
from scema_memory.writing.bulk import BulkWrite, Placed
from scema_memory.writing.drafts import Details


class Changes(Fields, total=False):
    """:param embedding: Your own vector."""

    embedding: Embedding | None


class WritingVerbs(Handle):
    @verb("write")
    def remember(
        self,
        text: str,
        *,
        outcome: Outcome = "unobserved",
        evidence: Labels = (),
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record an episode: something that happened.

        :param text: What happened.
        :param outcome: How it went.
        :param evidence: What shows it.
        """
        return self._create(Episode(what=text, outcome=outcome, evidence=list(evidence)), details)

    @verb("write")
    def believe(
        self,
        claim: str,
        *,
        support: Count = 1,
        contradiction: Count = 0,
        key: Name | None = None,
        once: bool = False,
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record a belief: something held to be true.

        :param claim: What is held.
        :param support: The voices for it so far.
        :param contradiction: The voices against it so far.
        :param key: What it is the value of. Of those with one subject and key, the latest stands.
        :param once: Count an exact repeat as support for the belief that exists.
        """
        return self._create(
            Belief(claim=claim, support=support, contradiction=contradiction),
            details,
            once,
            key=key,
        )

    @verb("write")
    def learn(
        self,
        name: str,
        steps: Labels,
        *,
        confidence: Share = 0.5,
        once: bool = False,
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record a procedure: how something is done.

        :param name: What it achieves.
        :param steps: In order.
        :param confidence: Before any trial.
        :param once: For an exact repeat, return the procedure that exists.
        """
        return self._create(
            Procedure(name=name, steps=list(steps)), details, once, confidence=confidence
        )

    @verb("write")
    def decline(
        self,
        decision: Name,
        hypothesis: Name,
        statement: str,
        *,
        projected: Number,
        reason: str,
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record a counterfactual: a branch that was not taken.

        :param decision: A name for the choice.
        :param hypothesis: A name for this option.
        :param statement: What the option was.
        :param projected: What it was expected to be worth.
        :param reason: Why it was not taken.
        """
        names: dict[str, Any] = {"decision": decision, "hypothesis": hypothesis}
        body = Counterfactual(**names, statement=statement, projected=projected, reason=reason)
        return self._create(body, details)

    @verb("write")
    def resolve(
        self,
        decision: Name,
        hypothesis: Name,
        realised: Number,
        *,
        note: str = "",
        **details: Unpack[Details],
    ) -> MemoryRecord:
        """Record what a branch turned out to be worth. The first realisation stands.

        :param decision: As it was declined.
        :param hypothesis: As it was declined.
        :param realised: What it was worth.
        :param note: How that came out.
        """
        body = Realisation(decision=decision, hypothesis=hypothesis, realised=realised, note=note)
        return self._create(body, details)

    @verb("write")
    def remember_many(
        self,
        rows: Annotated[Iterable[MemoryRecord | Mapping[str, Any]], IN_PROCESS],
        *,
        progress: Reporter = silent,
    ) -> list[MemoryRecord]:
        """Write many memories, all or none.

        :param rows: Records, or dicts of `remember`'s arguments.
        :param progress: Told how far it has come.
        """
        if not isinstance(rows, Iterable):
            raise InvalidInputError(f"rows must be iterable, got a {type(rows).__name__}")
        embedder, bulk = self._setup.embedder(), BulkWrite(progress, importing=False)

        def placed() -> Iterator[Placed]:
            for number, row in enumerate(rows):
                with validating(place := f"row {number}"):
                    draft = drafts.row_draft(self._namespace, row, embedder)
                yield place, draft

        bulk.run(self._writer(), placed())
        return bulk.records

    @verb("write")
    def observe(
        self, messages: list[Any], *, session: Name | None = None, at: When | None = None
    ) -> list[MemoryRecord]:
        """Record a chat's new turns as episodes, with secrets masked, and return those.

        :param messages: The transcript so far, as OpenAI, Anthropic or LangChain holds it.
        :param session: The conversation's name. By default it is named by its first turn.
        :param at: The time of turns that have none; by default, now.
        """
        turns: list[Turn] = []
        for number, message in enumerate(messages):
            with validating(f"message {number}"):
                turns += turns_of(message)
        if not turns:
            return []
        name, embedder = session or digest(turns[0].text), self._setup.embedder()

        def plan(batch: Batch) -> list[MemoryRecord]:
            ids = batch.catalog.ids_beginning(self._namespace, prefix_of(name))
            rows = (
                turn.row(id=id, session=name, at=at) for id, turn in new_turns(name, turns, ids)
            )
            with validating():
                made = [drafts.row_draft(self._namespace, row, embedder) for row in rows]
            return list(map(batch.create, made))

        return self._writer().write(plan)

    @verb("write")
    def support(self, id: Name, *, evidence: Text | None = None) -> MemoryRecord:
        """Count for a belief.

        :param id: The belief.
        :param evidence: The same evidence counts once.
        """
        return self._change(Batch.tally, id, True, evidence)

    @verb("write")
    def contradict(self, id: Name, *, evidence: Text | None = None) -> MemoryRecord:
        """Count against a belief. It stays, and shows that it is contested.

        :param id: The belief.
        :param evidence: The same evidence counts once.
        """
        return self._change(Batch.tally, id, False, evidence)

    @verb("write")
    def reinforce(
        self,
        id: Name,
        success: bool,
        *,
        strategy: Annotated[Strategy | str, PlainValidator(strategy_of, str)] | None = None,
        evidence: Text | None = None,
    ) -> MemoryRecord:
        """Count a trial of a procedure and move its confidence.

        :param id: The procedure.
        :param success: Whether it worked.
        :param strategy: In place of the store's, such as "success-rate".
        :param evidence: The same evidence counts once.
        """
        chosen = strategy or self._setup.settings.strategy
        return self._change(Batch.reinforce, id, success, chosen, evidence)

    @verb("write")
    def update(self, /, id: Name, **fields: Unpack[Changes]) -> MemoryRecord:
        """Replace the named fields. All else stays.

        :param id: The memory.
        """
        vector = drafts.supplied(fields.pop("embedding", None), self._setup.embedder())
        return self._change(Batch.update, id, fields, vector)

    @verb("write")
    def set_ttl(self, id: Name, seconds: Duration | None) -> MemoryRecord:
        """Expire a memory this long from now.

        :param id: The memory.
        :param seconds: 0 expires it at once, and None keeps it for good.
        """
        return self._change(Batch.set_ttl, id, seconds)

    @verb("write")
    def forget(self, id: Name) -> MemoryRecord:
        """Hide a memory everywhere but in `history`. The log keeps it; `erase` does not.

        :param id: The memory.
        """
        return self._change(Batch.forget, id)

    @verb("write")
    def relate(
        self, from_id: Name, to_id: Name, type: Name, properties: JsonObject | None = None
    ) -> Edge:
        """Add a typed edge between two live memories of any kind.

        :param from_id: Where it starts.
        :param to_id: Where it ends.
        :param type: What it means, such as "fixed_by".
        :param properties: Any JSON object.
        """
        edge = from_id, to_id, type, dict(properties or {})
        return self._writer().write(lambda batch: batch.relate(self._namespace, *edge))

    @verb("write")
    def unrelate(self, edge_id: Name) -> bool:
        """Remove an edge, and say whether there was one.

        :param edge_id: As `relate` returned it.
        """
        return self._writer().write(lambda batch: batch.unrelate(self._namespace, edge_id))

    def _create(
        self, body: Body, details: Details, once: bool = False, **own_fields: Any
    ) -> MemoryRecord:
        embedder, create = self._setup.embedder(), curation.create_once if once else Batch.create
        with validating():
            draft = drafts.draft(self._namespace, body, details, embedder, **own_fields)
        return self._writer().write(lambda batch: batch.catalog.resolved(create(batch, draft)))

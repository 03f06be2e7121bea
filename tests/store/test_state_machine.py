"""All the verbs against a naive model, which keeps a whole copy of the world for every moment."""

import copy
import io
import shutil
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from scema_memory import InvalidInputError, MemoryStore, NotFoundError
from tests.support import DAY, Clock, Words

KINDS = {"e": "episodic", "b": "semantic", "p": "procedural", "c": "counterfactual"}
EXPONENTS = {"episodic": 0.5, "semantic": 0.2, "procedural": 0.5, "counterfactual": 0.3}

namespaces = st.sampled_from(["a", "a", "a", "ab"])
names = st.sampled_from(["e1", "e2", "b1", "b2", "p1", "p2", "c1"])
texts = st.sampled_from(["red fox", "red hen", "blue fox", "long " * 200 + "fox"])
tag_lists = st.sampled_from([[], ["x"], ["x", "y"]])
ttls = st.sampled_from([None, None, None, 0, DAY, 5 * DAY])
evidences = st.sampled_from([None, "v", "w"])
picks = st.integers(0, 50)


def blank():
    return {"memories": {}, "edges": {}, "branches": {}, "realised": {}}


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.root, self.clock = self.folder / "0", Clock()
        self.store = MemoryStore(self.root, model=Words(), clock=self.clock)
        self.world = {"a": blank(), "ab": blank()}
        self.past = {}
        self.saved = None

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    def scoped(self, namespace):
        return self.store.scoped(namespace)

    def live(self, space, now=None):
        now = now or self.clock.now
        memories = space["memories"].items()
        return {i: m for i, m in memories if not m["gone"] and (m["expires"] or now + 1) > now}

    def pick(self, ns, number, prefix=""):
        """Mostly a live id, and now and then one that is not."""
        live = [id for id in self.live(self.world[ns]) if id.startswith(prefix)]
        return live[number % len(live)] if live and number < 45 else f"{prefix or 'e'}1"

    def target(self, ns, *ids):
        """The memory if all the ids are live, and what the store must then do."""
        live = self.live(self.world[ns])
        if all(id in live for id in ids):
            return live[ids[0]], nullcontext()
        return None, pytest.raises(NotFoundError)

    @rule(ns=namespaces, id=names, text=texts, tags=tag_lists, ttl=ttls, older=st.none() | picks)
    def create(self, ns, id, text, tags, ttl, older):
        space, store, now = self.world[ns], self.scoped(ns), self.clock.now
        live = self.live(space)
        older = None if older is None else self.pick(ns, older)
        older = None if older == id else older
        arguments = (text, tags, ttl, older)
        known = live[id]["arguments"] if id in live else None
        if known and live[id].get("restored") and (ttl is None or known[2] == "any"):
            known = (*known[:2], ttl, known[3])
        repeated = known == arguments and ttl != 0
        refused = older and older not in live and not repeated
        details = {"id": id, "tags": tags, "ttl": ttl, "supersedes": older, "session": "s"}
        with pytest.raises(NotFoundError) if refused else nullcontext():
            if id[0] == "c":
                store.decline("d", id, text, projected=len(text), reason="r", **details)
            elif id[0] == "p":
                store.learn(text, [], **details)
            else:
                (store.remember if id[0] == "e" else store.believe)(text, **details)
        if refused or repeated:
            return
        if ttl == 0:
            live.get(id, {})["gone"] = True
            return
        space["memories"][id] = {
            "arguments": arguments,
            "text": text,
            "tags": tags,
            "at": now,
            "used": now,
            "expires": ttl and now + ttl,
            "gone": False,
            "retired": False,
            "for": int(id[0] == "b"),
            "against": 0,
            "seen": set(),
            "confidence": 0.5,
            "pinned": False,
        }
        if older:
            self.replace(space, older, id)
        if id[0] == "c":
            space["branches"].setdefault(id, len(text))

    @rule(
        ns=namespaces, number=picks, kind=st.sampled_from("bp"), good=st.booleans(), why=evidences
    )
    def weigh(self, ns, number, kind, good, why):
        id, store = self.pick(ns, number, kind), self.scoped(ns)
        memory, outcome = self.target(ns, id)
        with outcome:
            if kind == "p":
                store.reinforce(id, good, evidence=why)
            else:
                (store.support if good else store.contradict)(id, evidence=why)
        witness = why and (why, kind == "b" and good)
        if memory and witness not in memory["seen"]:
            memory["seen"] |= {witness} - {None}
            memory["for" if good else "against"] += 1
            memory["confidence"] = min(1, max(0, memory["confidence"] + (0.1 if good else -0.05)))
            if good:
                memory["used"] = self.clock.now

    def replace(self, space, older, newer):
        older, heir = space["memories"][older], space["memories"][newer]
        if not older["retired"]:
            older["retired"] = True
            heir["pinned"] |= older["pinned"]

    @rule(ns=namespaces, number=picks, pinned=st.booleans())
    def pin(self, ns, number, pinned):
        memory, outcome = self.target(ns, id := self.pick(ns, number, "e"))
        with outcome:
            self.scoped(ns).update(id, pinned=pinned)
            memory["pinned"] = pinned

    @rule(ns=namespaces, id=st.sampled_from(["e1", "e2", "b1", "b2"]))
    def revive(self, ns, id):
        memory = self.world[ns]["memories"].get(id)
        there = memory and (memory["expires"] or self.clock.now + 1) > self.clock.now
        with nullcontext() if there else pytest.raises(NotFoundError):
            self.scoped(ns).revive(id)
            memory.update(gone=False, retired=False)

    @rule(ns=namespaces, number=picks)
    def wrong_kind(self, ns, number):
        if (id := self.pick(ns, number, "e")) in self.live(self.world[ns]):
            with pytest.raises(InvalidInputError):
                self.scoped(ns).reinforce(id, True)

    @rule(ns=namespaces, number=picks, text=texts, tags=tag_lists)
    def update(self, ns, number, text, tags):
        memory, outcome = self.target(ns, id := self.pick(ns, number))
        with outcome:
            self.scoped(ns).update(id, tags=tags, **{"name" if id[0] == "p" else "text": text})
            memory.update(text=text, tags=tags)

    @rule(ns=namespaces, number=picks, ttl=ttls, forget=st.booleans())
    def end(self, ns, number, ttl, forget):
        memory, outcome = self.target(ns, id := self.pick(ns, number))
        store = self.scoped(ns)
        with outcome:
            store.forget(id) if forget else store.set_ttl(id, ttl)
            gone = forget or ttl == 0
            memory.update({"gone": True} if gone else {"expires": ttl and self.clock.now + ttl})

    @rule(ns=namespaces, one=picks, other=picks, undo=st.booleans())
    def relate(self, ns, one, other, undo):
        ends, store = (self.pick(ns, one), self.pick(ns, other)), self.scoped(ns)
        with self.target(ns, *ends)[1]:
            self.world[ns]["edges"][ends] = store.relate(*ends, "t").id
            if undo:
                assert store.unrelate(self.world[ns]["edges"].pop(ends))

    @rule(ns=namespaces, value=st.integers(0, 3))
    def resolve(self, ns, value):
        store = self.scoped(ns)
        store.forget(store.resolve("d", "c1", value).id)
        self.world[ns]["realised"].setdefault("c1", value)

    @rule(ns=namespaces, id=names)
    def erase(self, ns, id):
        known = id in self.world[ns]["memories"]
        with nullcontext() if known else pytest.raises(NotFoundError):
            self.scoped(ns).erase(id)
        for world in (self.world, *self.past.values()):
            world[ns]["memories"].pop(id, None)
            world[ns]["branches"].pop(id, None)
            world[ns]["edges"] = {k: v for k, v in world[ns]["edges"].items() if id not in k}

    @rule()
    def erase_namespace(self):
        self.store.erase_namespace("ab")
        for world in (self.world, *self.past.values()):
            world["ab"] = blank()

    @rule()
    def snapshot_or_restore(self):
        store, space = self.scoped("a"), self.world["a"]
        if not self.saved:
            live = {id: m for id, m in self.live(space).items() if id[0] == "p"}
            edges = {
                k: v for k, v in space["edges"].items() if k[0] in live and k[1] in self.live(space)
            }
            self.saved = store.snapshot("procedural"), copy.deepcopy(live), edges
            return
        (data, memories, edges), self.saved = self.saved, None
        store.restore(data)
        for id, memory in self.live(space).items():
            memory["gone"] = id[0] == "p" and id not in memories
        for id, memory in memories.items():
            if space["memories"].get(id, {}) | {"arguments": 0} != memory | {"arguments": 0}:
                # Creating a restored memory again is a retry if it says what the memory now does.
                ttl = "any" if memory["expires"] else None
                told = (memory["text"], memory["tags"], ttl, memory["arguments"][3])
                space["memories"][id] = memory | {"arguments": told, "restored": True}
        live = self.live(space)
        kept = {k: v for k, v in space["edges"].items() if k[0] not in memories or k[1] not in live}
        back = {k: v for k, v in edges.items() if k[0] in live and k[1] in live}
        same = {k: v for k, v in space["edges"].items() if k in edges}
        space["edges"] = kept | same | back

    @rule(seconds=st.sampled_from([1, DAY, 3 * DAY]))
    def wait(self, seconds):
        self.past[self.clock.now] = copy.deepcopy(self.world)
        self.clock.now += seconds

    @rule(how=st.sampled_from(["reopen", "index", "cache", "rebuild", "move"]))
    def disturb(self, how):
        if how in ("index", "cache"):
            with suppress(FileNotFoundError):  # in one step, since a thread may be writing there
                shutil.rmtree((self.root / how).rename(self.root / "gone"), ignore_errors=True)
        elif how == "rebuild":
            self.store.rebuild()
            assert self.store.verify().ok
        else:
            exported = b"".join(self.store.export(all_namespaces=True))
            self.store.close()
            if how == "move":
                self.root = self.folder / str(int(self.root.name) + 1)
            self.store = MemoryStore(self.root, model=Words(), clock=self.clock)
            added = self.store.import_file(io.BytesIO(exported)).added
            assert added == (exported.count(b"\n") if how == "move" else 0)

    @rule(ns=namespaces, moment=picks, tags=tag_lists, floor=st.sampled_from([0, 0.31, 0.62]))
    def search(self, ns, moment, tags, floor):
        as_of = sorted(self.past)[moment % len(self.past)] if self.past and moment % 2 else None
        self.compare(ns, as_of, "red fox", tags, floor)

    @invariant()
    def agrees(self):
        for ns in self.world:
            self.compare(ns, None, None, [], 0)

    def compare(self, ns, as_of, query, tags, floor):
        space, now = (self.past[as_of] if as_of else self.world)[ns], as_of or self.clock.now
        store, live, wanted = self.scoped(ns), self.live(space, now), {}
        for id, m in live.items():
            belief = (m["for"] + 1) / (m["for"] + m["against"] + 2)
            stored = {"b": belief, "p": m["confidence"]}.get(id[0], 1)
            record = store.get(id, as_of=as_of)
            assert (record.text, record.tags, record.at) == (m["text"], m["tags"], m["at"])
            assert (record.expires_at, record.last_used_at) == (m["expires"], m["used"])
            assert (record.confidence, record.realised) == (stored, space["realised"].get(id))
            if id[0] in "bp":
                assert list(record.body.model_dump().values())[-2:] == [m["for"], m["against"]]
            edges = {v for k, v in space["edges"].items() if k[0] == id and k[1] in live}
            assert {edge.id for edge in store.relations(id, as_of=as_of)} == edges
            faded = stored * max(1, (now - m["used"]) / DAY) ** -EXPONENTS[KINDS[id[0]]]
            faded = stored if m["pinned"] else faded
            if not m["retired"] and faded >= floor and set(tags) <= set(m["tags"]):
                wanted[id] = faded
        hits = store.recall(query, k=20, as_of=as_of, tags=tags, min_confidence=floor)
        assert {hit.id: hit.confidence for hit in hits} == pytest.approx(wanted)
        assert [hit.record for hit in hits] == [store.get(hit.id, as_of=as_of) for hit in hits]
        report, realised = store.calibration(as_of=as_of), space["realised"]
        errors = [abs(p - realised[id]) for id, p in space["branches"].items() if id in realised]
        assert (report.recorded, report.resolved) == (len(space["branches"]), len(errors))
        assert report.mean_abs_error == (errors[0] if errors else None)
        if not as_of:
            assert [record.id for record in store.records()] == sorted(live)


class Busy(Machine):
    """Hypothesis picks among rules evenly, and most rules need memories to work on."""

    @rule(rows=st.lists(st.tuples(namespaces, names, texts, tag_lists), min_size=3, max_size=6))
    def create_several(self, rows):
        for row in rows:
            self.create(*row, None, None)


def test_the_store_always_agrees_with_the_model(engine):
    run_state_machine_as_test(Busy, settings=settings(max_examples=25, stateful_step_count=40))

"""Keys, merges, revivals and decisions against a naive model, through time and mishaps."""

import copy
import io
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from scema_memory import MemoryStore
from tests.support import DAY, Clock, Words

picks, keys = st.integers(0, 50), st.sampled_from([None, None, "j", "k"])


class Curating(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.clock = Path(tempfile.mkdtemp()), Clock()
        self.store = MemoryStore(self.folder / "0", model=Words(), clock=self.clock)
        self.beliefs, self.past, self.made = {}, {}, 0

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    def pick(self, number, *states):
        ids = [id for id, belief in self.beliefs.items() if belief["state"] in states]
        return ids[number % len(ids)] if ids else None

    def retire(self, older, newer):
        older, newer = self.beliefs[older], self.beliefs[newer]
        older["state"] = "retired"
        newer["pinned"] |= older["pinned"]
        newer["key"] = newer["key"] or older["key"]

    def prevail(self, id):
        key = self.beliefs[id]["key"]
        for other, belief in self.beliefs.items():
            if other != id and key and (belief["key"], belief["state"]) == (key, "standing"):
                self.retire(other, id)

    def give_back(self, beliefs, belief):
        kept, share = belief.get("merged") or (None, {})
        for side, voices in share.items() if kept in beliefs else ():
            beliefs[kept][side] -= voices

    @initialize(rows=st.lists(st.tuples(keys, st.booleans()), min_size=4, max_size=4))
    def begin(self, rows):
        for row in rows:
            self.believe(*row)

    @rule(key=keys, pinned=st.booleans())
    def believe(self, key, pinned):
        self.made += 1
        id = self.store.believe(f"fox {self.made}", id=f"b{self.made}", key=key, pinned=pinned).id
        self.beliefs[id] = {"state": "standing", "key": key, "pinned": pinned, "for": 1}
        self.beliefs[id] |= {"against": 0, "kept at": 0, "merged": None}
        self.prevail(id)

    @rule(number=picks, keep=st.booleans())
    def contradict(self, number, keep):
        if id := self.pick(number, "standing"):
            self.beliefs[id]["against"] = self.store.contradict(id).tallies[1]
            if keep:
                self.store.dismiss(id)
                self.beliefs[id]["kept at"] = self.beliefs[id]["against"]

    @rule(one=picks, other=picks)
    def merge(self, one, other):
        kept, id = self.pick(one, "standing"), self.pick(other, "standing")
        if kept != id:
            self.store.merge(kept, id)
            share = {side: self.beliefs[id][side] for side in ("for", "against")}
            self.beliefs[id]["merged"] = kept, share
            for side, voices in share.items():
                self.beliefs[kept][side] += voices
            self.retire(id, kept)
            self.prevail(kept)

    @rule(number=picks)
    def revive(self, number):
        if id := self.pick(number, "retired", "forgotten"):
            self.store.revive(id)
            self.give_back(self.beliefs, self.beliefs[id])
            self.beliefs[id] |= {"state": "standing", "merged": None}
            self.prevail(id)

    @rule(number=picks)
    def forget(self, number):
        if id := self.pick(number, "standing", "retired"):
            self.beliefs[self.store.forget(id).id]["state"] = "forgotten"

    @rule(number=picks)
    def erase(self, number):
        if id := self.pick(number, "standing", "retired", "forgotten"):
            self.store.erase(id)
            for beliefs in (self.beliefs, *self.past.values()):
                self.give_back(beliefs, beliefs.pop(id, {}))

    @rule()
    def wait(self):
        self.past[self.clock.now] = copy.deepcopy(self.beliefs)
        self.clock.now += DAY

    @rule(move=st.booleans())
    def drop_the_index(self, move):
        root, exported = self.store.root, b"".join(self.store.export())
        self.store.close()
        shutil.rmtree(root / "index", ignore_errors=True)
        root = self.folder / str(int(root.name) + move)
        self.store = MemoryStore(root, model=Words(), clock=self.clock)
        self.store.import_file(io.BytesIO(exported))

    @invariant()
    def agrees(self):
        for as_of, beliefs in (*self.past.items(), (None, self.beliefs)):
            standing = {id: b for id, b in beliefs.items() if b["state"] == "standing"}
            found = [hit.record for hit in self.store.recall("fox", k=99, as_of=as_of)]
            assert {r.id: (r.key or None, r.pinned, *r.tallies) for r in found} == {
                id: (b["key"], b["pinned"], b["for"], b["against"]) for id, b in standing.items()
            }
        briefed = {hit.id for hit in self.store.brief().hits}
        assert {id for id, b in standing.items() if b["pinned"]} <= briefed <= set(standing)
        doubted = {i.ids[0] for i in self.store.review(k=99) if i.reason == "contested"}
        assert doubted == {id for id, b in standing.items() if b["against"] > b["kept at"]}


def test_the_store_always_agrees_with_the_model():
    run_state_machine_as_test(
        Curating, settings=settings(max_examples=15, stateful_step_count=25, phases=["generate"])
    )

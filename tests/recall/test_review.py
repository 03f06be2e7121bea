import shutil

from scema_memory.recall.neighbours import Neighbours
from tests.support import DAY

OFFICES = ("The office is in Berlin", "The office has moved to Lisbon")
TWINS = ("Deploys happen on Tuesdays", "Deploys are done on Tuesdays")


def reasons(store):
    return [(item.reason, [r.text for r in item.records]) for item in store.review(k=99)]


def test_each_reason_comes_up_until_it_is_decided(real, clock, root):
    real.decline("queue", "celery", "use Celery", projected=0.4, reason="heavy")
    for text in (*OFFICES, *TWINS, "Invoices are numbered by year"):
        clock.now += 10 * DAY
        last = real.believe(text)
    real.contradict(last.id)
    procedure = real.learn("restart the worker", ["stop", "start"])
    for success in (True, False, False):
        real.reinforce(procedure.id, success)
    real.remember_many(
        {"text": f"the nightly backup ran out of disk space, run {n}"} for n in range(3)
    )
    items = real.review()
    assert [item.reason for item in items] == [
        *("update", "failing", "contested", "duplicate", "recurring", "open")
    ]
    assert reasons(real)[0] == ("update", list(OFFICES))
    for item in items:
        real.dismiss(*item.ids)
    assert real.review() == []
    real.close()
    for folder in ("index", "cache"):
        shutil.rmtree(root / folder, ignore_errors=True)
    with type(real)(root, clock=clock) as again:
        assert again.review() == []
        again.contradict(last.id, evidence="a new doubt")
        assert [item.ids for item in again.review()] == [[last.id]]


def test_acting_on_an_item_settles_it_and_so_does_undoing_the_act(real):
    one, other = (real.believe(text).id for text in TWINS)
    assert reasons(real) == [("duplicate", list(TWINS))]
    real.merge(one, other)
    assert real.review() == []
    real.revive(other)
    assert real.review() == []


def test_a_lesson_settles_what_recurs(real):
    real.remember_many(
        {"text": f"the nightly backup ran out of disk space, run {n}"} for n in range(4)
    )
    assert [item.reason for item in real.review()] == ["recurring"]
    real.believe("The nightly backup needs more disk space")
    assert real.review() == []


def test_another_number_is_no_duplicate(real):
    texts = ["The request timeout is 30 seconds", "The request timeout is 60 seconds"]
    ids = [real.believe(text).id for text in texts]
    real.believe("Cats purr")
    assert reasons(real) == [("update", texts)]
    assert [hit.id for hit in real.similar(ids[0])] == ids[1:]


def test_only_what_has_changed_is_looked_up_again(store, monkeypatch):
    for n in range(100):
        store.believe(f"w{n} x{n}")
    store.review()
    looked_up, nearest = [], Neighbours.nearest

    def counting(self, places, *more):
        looked_up.extend(places)
        return nearest(self, places, *more)

    monkeypatch.setattr(Neighbours, "nearest", counting)
    store.believe("w7 x7")
    assert ("duplicate", ["w7 x7"] * 2) in reasons(store) and len(looked_up) == 1

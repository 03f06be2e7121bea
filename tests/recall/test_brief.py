import pytest

from scema_memory import MemoryStore
from tests.support import DAY


def test_it_holds_each_sort_of_memory_in_order_and_nothing_retired(store):
    store.decline("queue", "celery", "use Celery", projected=0.4, reason="heavy")
    store.remember("shipped the login page")
    store.remember("the migration timed out", outcome="failed")
    store.reinforce(store.learn("cut a release", ["tag", "push"]).id, True)
    store.believe("CI is Jenkins", key="ci")
    store.believe("CI is Buildkite", key="ci")
    store.forget(store.believe("a mistake").id)
    store.believe("never push to main", pinned=True)
    text = store.brief().text
    wanted = ["never push", "Buildkite", "cut a release", "timed out", "login page", "Celery"]
    assert sorted(wanted, key=text.index) == wanted
    assert "Jenkins" not in text and "mistake" not in text


def test_chores_do_not_crowd_out_conventions(store, clock):
    rules = ["amounts are whole cents", "times are stored in UTC", "reviews need two approvals"]
    for rule in rules:
        store.believe(rule)
    clock.now += 90 * DAY
    store.remember_many({"text": f"bumped the linter to version {n}"} for n in range(300))
    for n in range(600):
        store.believe(f"ticket {n} is closed")
    brief = store.brief(max_tokens=600)
    assert all(rule in brief.text for rule in rules)
    assert brief.text.count("bumped") == 1 and brief.omitted == 903 - len(brief.hits)


@pytest.mark.parametrize("budget", [0, 40, 200, 1000])
def test_it_keeps_to_the_budget(store, budget):
    for n in range(60):
        store.believe(f"w{n} " * (n * 9 + 1))
    brief = store.brief(max_tokens=budget, count_tokens=len)
    assert len(brief.text) <= budget and (brief.hits or budget < 1000)


def test_a_long_belief_does_not_keep_shorter_ones_out(store):
    store.believe("amounts are whole cents")
    store.support(store.believe("many words " * 400).id)
    assert "whole cents" in store.brief(max_tokens=150).text


def test_it_loads_no_model(root):
    with MemoryStore(root, model="no/such-model") as store:
        store.believe("amounts are whole cents")
        assert "whole cents" in store.brief().text

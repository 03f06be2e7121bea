"""The filters against a naive matcher, on more memories than a search's depth."""

import operator
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scema_memory import InvalidInputError, MemoryStore
from scema_memory.recall.gather import DEPTH
from tests.support import Words, ids

TIMES = ["2026-02-01T01:00:00+09:00", "2026-01-31T20:00:00-08:00", "2026-02-01T04:00:00Z"]
SCALARS = [1, 2, 2.0, 7.5, "a", "b", True, None, *TIMES]
PATHS = ["x", "y", "o.x", "o.y"]
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def made_up(chance):
    def fields():
        values = [chance.choice(SCALARS), chance.sample(SCALARS, chance.randrange(3))]
        return {name: values[chance.random() < 0.3] for name in chance.sample("xy", 1)}

    metadata = fields() | fields() | {"o": chance.choice([fields(), [fields(), fields()], 5])}
    return {
        "text": f"apple {chance.random()}",
        "metadata": metadata | ({"wide": list(range(300))} if chance.random() < 0.03 else {}),
        "tags": chance.sample("pq", chance.randrange(3)),
        "outcome": chance.choice(["failed", "succeeded"]),
    }


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    chance = random.Random(0)
    with MemoryStore(tmp_path_factory.mktemp("where"), model=Words()) as store:
        yield store, store.remember_many(made_up(chance) for _ in range(6 * DEPTH))


def found_at(value, steps):
    members = value if isinstance(value, list) else [value]
    if not steps:
        return [value, *members]
    within = [m[steps[0]] for m in members if isinstance(m, dict) and steps[0] in m]
    return [leaf for inner in within for leaf in found_at(inner, steps[1:])]


def sort_and_value(value):
    if value in TIMES:
        return "text", f"{datetime.fromisoformat(value).astimezone(UTC)}"
    return {int: "number", float: "number", str: "text"}.get(type(value), type(value)), value


def naive(metadata, where):
    [(key, test)] = where.items()
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(naive(metadata, part) for part in test)
    if key == "$not":
        return not naive(metadata, test)
    values = [sort_and_value(value) for value in found_at(metadata, key.split("."))]

    def holds(name, operand):
        if name == "$exists":
            return bool(values) == operand
        if name in ORDERS:
            sort, bound = sort_and_value(operand)
            return any(ORDERS[name](value, bound) for s, value in values if s == sort)
        options = operand if name in ("$in", "$nin") else [operand]
        return any(sort_and_value(one) in values for one in options) == (name in ("$eq", "$in"))

    return all(holds(*pair) for pair in (test if isinstance(test, dict) else {"$eq": test}).items())


scalars = st.sampled_from(SCALARS)
operations = st.one_of(
    st.tuples(st.sampled_from(["$eq", "$ne"]), scalars | st.just([])),
    st.tuples(st.sampled_from(["$in", "$nin"]), st.lists(scalars, max_size=2)),
    st.tuples(st.sampled_from(list(ORDERS)), st.sampled_from([1, 2, 7.5, "a", *TIMES])),
    st.tuples(st.just("$exists"), st.booleans()),
)
tests = scalars | st.lists(operations, min_size=1, max_size=2).map(dict)
wheres = st.recursive(
    st.builds(lambda path, test: {path: test}, st.sampled_from(PATHS), tests),
    lambda inner: (
        st.builds(lambda a, b, how: {how: [a, b]}, inner, inner, st.sampled_from(["$and", "$or"]))
        | inner.map(lambda where: {"$not": where})
    ),
    max_leaves=3,
)


@settings(max_examples=200)
@given(wheres, st.sampled_from([[], [], ["p"], ["p", "q"]]), st.sampled_from([None, "failed"]))
def test_a_search_and_a_listing_find_what_a_naive_matcher_does(filled, where, tags, outcome):
    store, records = filled
    wanted = {
        record.id
        for record in records
        if naive(record.metadata, where) and {*tags} <= {*record.tags}
        if outcome in (None, record.body.outcome)
    }
    filters = {"where": where, "tags": tags, "outcome": outcome}
    for query in ("apple", None):
        everything = ids(store.recall(query, k=999, **filters))
        assert sorted(everything) == sorted(wanted)
        assert ids(store.recall(query, k=5, **filters)) == everything[:5]


def test_a_nested_object_and_a_key_with_a_dot_are_both_paths(store):
    store.remember("x", id="nested", metadata={"owner": {"team": "ops", "level": 2}})
    store.remember("x", id="dotted", metadata={"owner.team": "ops", "range": {"gte": 1}})
    for where in ({"owner": {"team": "ops"}}, {"owner.team": "ops"}):
        assert sorted(ids(store.recall("x", where=where))) == ["dotted", "nested"]
    assert ids(store.recall(where={"range.gte": {"$eq": 1}})) == ["dotted"]


@pytest.mark.parametrize(
    "where",
    [
        {"n": {"gte": 10}},
        {"OR": [{"n": 1}]},
        {"n__lt": 3},
        {"n": {"in": [1]}},
        {"n": "*"},
        {"$nor": []},
    ],
)
def test_another_products_operator_is_refused(store, where):
    with pytest.raises(InvalidInputError, match=r"\$"):
        store.recall(where=where)


def test_each_bound_may_hold_for_another_item_of_a_list_of_objects(store):
    store.remember("red fox", metadata={"items": [{"n": 1}, {"n": 10}]})
    assert store.recall("red fox", where={"items.n": {"$gte": 3, "$lte": 5}})

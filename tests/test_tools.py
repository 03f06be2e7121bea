import json

import pytest

from scema_memory import InvalidInputError, MemoryStore
from scema_memory.tools import TOOLS
from tests.support import DAY


def call(store, tool, /, **arguments):
    return TOOLS[tool](store, arguments)


@pytest.mark.parametrize(
    "blank", [{"kinds": []}, {"tags": [""]}, {"subject": "null"}, {"since": ""}, {"k": None}]
)
def test_a_blank_argument_is_as_if_left_out(store, blank):
    call(store, "believe", claim="red fox", supersedes="")
    assert len(call(store, "recall", query="red fox", **blank)["memories"]) == 1


@pytest.mark.parametrize("tags", ["billing", '["billing"]', ["billing"]])
def test_a_list_may_come_as_a_string(store, tags):
    assert store.get(call(store, "remember", text="x", tags=tags)["id"]).tags == ["billing"]
    learned = call(store, "learn", name="n", steps='["a", "b"]')
    assert store.get(learned["id"]).body.steps == ["a", "b"]


def test_a_required_argument_is_not_guessed(store):
    with pytest.raises(InvalidInputError, match="believe takes claim"):
        call(store, "believe", claim=None)


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_each_provider_gets_a_schema_in_its_subset(tool):
    plain = json.dumps(tool.parameters)
    assert not any(word in plain for word in ("additionalProperties", "minimum", "$ref", "anyOf"))
    strict = tool.strict_parameters("openai")
    assert strict["required"] == list(strict["properties"])
    optional = set(strict["properties"]) - set(tool.parameters["required"])
    assert all({"type": "null"} in strict["properties"][name]["anyOf"] for name in optional)
    assert tool.strict_parameters("anthropic")["additionalProperties"] is False


def test_get_tells_why_and_names_the_successor(store, clock):
    old = call(store, "believe", claim="CI is Jenkins", key="ci")["id"]
    call(store, "contradict", id=old, evidence="its host is gone")
    new = call(store, "believe", claim="CI is Buildkite", key="ci")["id"]
    call(store, "relate", from_id=old, to_id=new, type="became")
    clock.now += 50 * DAY
    got = call(store, "get", id=old)
    assert (got["superseded_by"], got["evidence_against"]) == (new, ["its host is gone"])
    assert got["edges"] == [{"from": old, "type": "became", "to": new}] and got["history"]
    [listed] = call(store, "recall")["memories"]
    assert listed["confidence"] == call(store, "get", id=new)["confidence"] < 0.5


def test_resolving_a_branch_that_is_not_there_names_the_open_ones(store):
    store.decline("queue", "celery", "use it", projected=0.4, reason="heavy")
    answer = call(store, "resolve", decision="queue", hypothesis="Celery", realised=1)
    assert not answer["matched"] and answer["open"][0]["hypothesis"] == "celery"
    assert len(list(store.records())) == 1


def test_a_write_shows_its_neighbours_and_the_next_call_supersedes_one(real):
    old = call(real, "believe", claim="The office is in Berlin", key="office")
    call(real, "believe", claim="Cats purr")
    new = call(real, "believe", claim="The office has moved to Lisbon")
    assert [(near["id"], near["key"]) for near in new["similar"]] == [(old["id"], "office")]
    again = call(real, "believe", claim="The office has moved to Lisbon", supersedes=old["id"])
    assert again["repeat"] and real.get(old["id"]).superseded_by == new["id"]
    assert again["key"] == "office"


def test_no_id_of_a_shared_memory_reaches_one_of_the_agents(store):
    mine, team = store.scoped("me", also_read=["team"]), store.scoped("team")
    team.relate(team.believe("red fox").id, team.believe("blue hen", id="x").id, "chases")
    [found] = call(mine, "recall", query="red fox", k=1)["memories"]
    assert found["edges"][0]["to"] == "x@team"


def test_a_write_does_not_wait_for_a_model_that_is_not_ready(root):
    with MemoryStore(root, model="no/such-model") as store:
        first = call(store, "believe", claim="it is slow")
        assert "not looked for" in first["note"]
        assert call(store, "believe", claim="It is slow.")["id"] == first["id"]

"""Through `context` and the `recall` tool, on the default model: nothing hidden, nothing stale."""

import json
import random

import pytest

from scema_memory import InvalidInputError
from scema_memory.tools import TOOLS
from tests.support import DAY, START, ids, logs

CHORES = [
    f"{verb} the {thing}"
    for verb in ("Cleaned", "Repaired", "Ordered a part for", "Photographed", "Measured", "Sold")
    for thing in (
        "bicycle",
        "gutter",
        "printer",
        "ladder",
        "piano",
        "kettle",
        "fence",
        "tent",
        "sofa",
    )
]


@pytest.fixture
def lived(real):
    """A store with more in it than one search's depth."""
    chance = random.Random(0)
    real.remember_many({"text": t, "at": START - chance.randrange(40, 300) * DAY} for t in CHORES)
    return real


def shown(store, query, **more):
    """The ids in the prompt, which the tool must agree with."""
    found = ids(store.context(query, max_tokens=100_000, k=8, **more).hits)
    if not more:
        assert [m["id"] for m in TOOLS["recall"](store, {"query": query})["memories"]] == found
    return found


def entries(store, query, **more):
    text = store.context(query, **{"max_tokens": 100_000} | more).text
    return [json.loads(line) for line in text.splitlines()[2:-1]]


@pytest.mark.parametrize(
    ("memory", "query"),
    [
        ("The user is vegetarian", "any dietary restrictions?"),
        ("The user's daughter is 7", "do I have kids?"),
        ("I avoid noisy places and need a quiet room", "Can you suggest a hotel in Rome?"),
        ("The mortgage is with Nordbank", "morgage"),
        ("Kubernetes upgrades happen on Tuesdays", "kuberentes"),
        ("Рецепт борща записан в синей тетради", "рецепт борщ"),
    ],
)
def test_what_bears_on_the_query_is_there(lived, memory, query):
    lived.believe(memory, id="it", at=START - 200 * DAY)
    assert shown(lived, query)[0] == "it"


def test_an_off_topic_query_gets_nothing_and_the_tool_offers_the_nearest(lived):
    assert shown(lived, "who won the battle of Hastings?") == []
    assert len(TOOLS["recall"](lived, {"query": "who won the battle of Hastings?"})["weak"]) == 3


def test_a_script_that_the_model_only_spells_matches_by_its_words_alone(real):
    texts = [
        "Сервер упал ночью",
        "Кошка спит на окне",
        "Поезд приходит утром",
        "Завтра будет дождь",
    ]
    real.remember_many({"text": text} for text in texts)
    assert shown(real, "рецепт борща") == []


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("Lena lives in Porto", "Lena moved to Ghent", "where does Lena live?"),
        ("The project uses npm", "We switched from npm to pnpm", "which package manager?"),
        (
            "Friday releases are permitted",
            "Friday releases are not permitted",
            "can we release on Friday?",
        ),
        ("I live in Porto", "I moved to Ghent", "where do I live?"),
        ("I work at Siemens", "I quit and joined Airbus", "where do I work?"),
        ("Our coach is Ines Adler", "Our coach is Tomas Weber", "who is our coach?"),
    ],
)
@pytest.mark.parametrize("days", [1, 30, 3000])
def test_the_later_comes_first_and_the_earlier_never_alone(lived, clock, old, new, query, days):
    lived.believe(old, id="old", at=START - 5 * DAY)
    lived.believe(new, id="new")
    clock.now += days * DAY
    assert shown(lived, query)[:2] == ["new", "old"]
    assert ids(lived.recall(query, k=2)[1].later) == ["new"]
    for budget in range(40, 260, 15):
        text = lived.context(query, max_tokens=budget).text
        assert new in text or old not in text


def test_a_correction_that_the_query_does_not_find_is_found_from_what_it_corrects(real):
    real.remember_many({"text": f"The manager sent package {n}", "at": 0} for n in range(80))
    real.believe("Our package manager is npm", id="old", at=START - 90 * DAY)
    real.remember("Dropped npm for pnpm", id="new")
    assert shown(real, "which package manager do we use?")[:2] == ["new", "old"]


def test_a_question_about_the_past_finds_the_earlier_with_what_followed(lived):
    lived.believe("I live in Porto", id="old", at=START - 400 * DAY)
    lived.believe("I moved to Ghent", id="new")
    assert "old" in shown(lived, "where did I live before?")
    [first] = entries(lived, "where did I live before?", k=1)
    assert (first["id"], first["later"][0]["text"]) == ("old", "I moved to Ghent")


def test_news_of_someone_else_outdates_nothing_and_what_is_true_together_stays(lived):
    lived.believe("Lena lives in Porto", id="lena", at=START - 99 * DAY)
    lived.believe("Omar moved to Porto")
    lived.believe("The user likes pizza", id="pizza", at=START - 99 * DAY)
    lived.believe("The user likes sushi", id="sushi")
    assert shown(lived, "where does Lena live?")[0] == "lena"
    assert set(shown(lived, "what food does the user like?")[:2]) == {"pizza", "sushi"}


def test_a_failure_never_makes_a_procedure_look_surer(real, clock):
    real.learn("Deploy the site", ["run make deploy"], id="old")
    for _ in range(5):
        real.reinforce("old", True)
    clock.now += 67 * DAY
    [before] = real.recall("deploy the site")
    real.reinforce("old", False, strategy=lambda *_: 1.0)
    [after] = real.recall("deploy the site")
    assert after.confidence <= before.confidence and after.score <= before.score
    real.learn("Ship the site with the release script", ["run ./release"], id="new")
    real.reinforce("old", False)
    assert real.reinforce("old", False).standing == "5 succeeded, 3 failed, the last 3 in a row"
    assert shown(real, "how do I deploy the site?") == ["new", "old"]
    assert real.reinforce("old", True).standing == "6 succeeded, 3 failed"


def test_copies_take_one_entry_and_events_on_other_days_are_not_copies(lived):
    for day in (3, 3, 9, 15, 22):
        lived.remember("Went for a run, 5k", at=f"2025-03-{day:02}")
    for _ in range(90):
        lived.believe("The cache holds sessions")
    lived.believe("The cache is flushed nightly")
    runs = [e for e in entries(lived, "how many times did I run in March?") if "run" in e["text"]]
    assert sorted((e["date"][-2:], e.get("copies")) for e in runs) == [
        *(("03", 2), ("09", None), ("15", None), ("22", None))
    ]
    assert {e.get("copies") for e in entries(lived, "the cache", k=2)} == {90, None}


@pytest.mark.parametrize(
    "pair",
    [
        ("Mira knows C++", "Mira knows C#"),
        ("It was 18 degrees", "It was -18 degrees"),
        ("Alert when load > 60", "Alert when load < 60"),
        ("Copy with cp -r", "Copy with cp -R"),
    ],
)
def test_a_sign_or_a_symbol_is_news(real, pair):
    real.remember_many({"text": text} for text in pair)
    assert len(shown(real, pair[0])) == 2


def test_omitted_counts_all_that_was_relevant(real):
    real.remember_many({"text": f"Invoice {n} was paid late"} for n in range(120))
    context = real.context("which invoices were paid late?", max_tokens=100_000, k=10)
    assert (len(context.hits), context.omitted) == (10, 110)


def test_a_query_that_names_only_a_time(lived, clock):
    lived.remember("Fixed the login test", id="fix", at="2026-03-11T15:00Z")
    lived.remember("Went hiking", id="hike", at="2026-03-07T12:00Z")
    lived.remember("Planning a trip for next weekend", id="trip", at="2026-03-12T08:00Z")
    lived.remember("The dentist is on May 6", id="dentist", at="2026-03-02")
    clock.now = START + 70.4 * DAY  # 12 March
    assert (
        shown(lived, "what did I do yesterday?")
        == shown(lived, "what happened on March 11?")
        == ["fix"]
    )
    assert shown(lived, "what did I do last weekend?") == ["hike"]
    assert shown(lived, "what's coming up in May?") == ["dentist"]


def test_days_go_by_the_zone_of_now_or_else_the_setting(real, opened, clock):
    real.remember("Dinner with the team", at="2026-03-11T19:00-08:00")
    [entry] = entries(real, "what did I do yesterday?", now="2026-03-12T09:00-08:00")
    clock.now = START + 70.7 * DAY
    there = opened(model=None, timezone="America/Los_Angeles")
    assert entries(there, "what did I do yesterday?") == [entry] and entry["date"] == "2026-03-11"
    assert TOOLS["recall"](there, {})["memories"][0]["at"] == "2026-03-11T20:00:00-07:00"
    assert entries(real, "what did I do yesterday?") == []
    with pytest.raises(InvalidInputError, match="timezone"):
        opened(timezone="Mars/Olympus")


def test_a_decision_is_found_by_its_name_and_reason_and_a_memory_by_its_tag(lived):
    reason = "we chose SKIP LOCKED"
    lived.decline("job queue", "celery", "Adopt Celery", projected=0.4, reason=reason)
    lived.remember("The disk filled up", id="disk", tags=["incident"])
    for query in ("job queue", "SKIP LOCKED"):
        assert entries(lived, query)[0]["reason"] == reason
    assert shown(lived, "incident")[0] == "disk"


def test_an_edge_answers_a_question_about_it(lived):
    for name in ("Storefront", "Pricing Feed", "Warehouse"):
        lived.believe(name, id=name)
    lived.relate("Storefront", "Pricing Feed", "consumes")
    lived.relate("Pricing Feed", "Warehouse", "stored_in")
    first = entries(lived, "who consumes the Pricing Feed?")[0]
    assert first["edges"] == [{"type": "consumes", "to": "Pricing Feed", "text": "Pricing Feed"}]


def test_turns_given_their_session_later_are_neighbours(real):
    turns = ["Hello again", "Which database did you choose for billing?", "Postgres, in the end"]
    early, late = real.scoped("early"), real.scoped("late")
    early.remember_many({"text": text, "id": text, "session": "s"} for text in turns)
    late.remember_many({"text": text, "id": text} for text in turns)
    late.recall("what database does billing use?")
    for text in reversed(turns):
        late.update(text, session="s")
    one, other = (
        [(h.id, h.score) for h in s.recall("what database does billing use?")]
        for s in (early, late)
    )
    assert one == other


def test_what_is_pinned_comes_first_outside_k_and_does_not_decay(lived, clock):
    lived.believe("Never push to main", id="rule", pinned=True)
    clock.now += 900 * DAY
    assert ids(lived.context("the bicycle", max_tokens=2000, k=2).hits)[0] == "rule"
    assert len(lived.context("the bicycle", max_tokens=2000, k=2).hits) == 3
    assert ids(lived.context("who won the battle of Hastings?", max_tokens=2000).hits) == ["rule"]
    assert ids(lived.recall("push", min_confidence=0.6)) == ["rule"]
    lived.update("rule", pinned=False)
    assert lived.context("who won the battle of Hastings?", max_tokens=2000).text == ""
    versions = [json.loads(line)["v"] for line in logs(lived.root)["semantic.jsonl"].splitlines()]
    assert versions == [2, 2]

"""What comes first, with the default model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scema_memory import RELEVANCE_FLOOR, InvalidInputError, MemoryStore
from tests.support import DAY, START, ids

BACKGROUND = [
    "The nightly backup finished an hour late",
    "Renewed the certificate of the status page",
    "The team prefers short stand-up meetings",
    "Bought a new coffee machine for the kitchen",
    "Payments were slow during the sale",
]


def first(store, query, wanted, others, **details):
    """Whether the wanted text, two years old, comes before all of today's."""
    store.remember_many({"text": text} for text in [*others, *BACKGROUND])
    store.remember(wanted, id="wanted", at=START - 730 * DAY, **details)
    top = store.recall(query)[0]
    return top.id == "wanted" and top.relevance > RELEVANCE_FLOOR


@pytest.mark.parametrize(
    ("query", "wanted", "near_misses"),
    [
        ("INC-4117", "INC-4117", ["INC-4116", "INC-4171", "INC-1174", "INC-41170", "REQ-4117"]),
        ("what happened in inc-4117?", "INC-4117", [f"INC-{n}" for n in range(4000, 4117)]),
        ("4117", "INC-4117", ["INC-4116", "INC-4171"]),
        ("ERR_CONN_RESET", "ERR_CONN_RESET", ["ERR_CONN_REFUSED", "ERR_RESET_CONN", "a reset"]),
        ("v1.2.3", "v1.2.3", ["v1.3.2", "v1.2.30", "v3.2.1", "v1.2"]),
        ("getUserName", "getUserName", ["getUserNames", "setUserName", "get user name"]),
        ("/etc/app/db.yml", "/etc/app/db.yml", ["/etc/db/app.yml", "/etc/app/web.yml"]),
    ],
)
def test_an_identifier_beats_its_near_misses(real, query, wanted, near_misses):
    told = [f"The pager went off for {name} last night" for name in (wanted, *near_misses)]
    assert first(real, query, told[0], told[1:])


@pytest.mark.parametrize(
    ("query", "wanted", "others"),
    [
        ("数据库", "昨天我们的数据库连接超时了", ["今天天气很好我们去公园", "我们的服务器很快"]),
        ("猫", "私の猫は魚が好きです", ["私の犬は肉が好きです", "東京は大きいです"]),
        ("서버", "어제 서버가 다운되었습니다", ["오늘 날씨가 좋습니다", "점심을 먹었습니다"]),
        ("แมว", "ฉันมีแมวสองตัว", ["วันนี้อากาศดี", "ฉันชอบกินข้าว"]),
        ("zurich cafe", "Met them at a café in Zürich", ["Met them at a bar in Bern"]),
        ("to be or not to be", "He said: to be or not to be", ["It is not there", "Be kind"]),
        ("The Who", "Saw The Who in concert", ["Saw a play in town"]),
        ("which service is not monitored", "Mail is not monitored", ["Search is monitored"]),
        ("what is the wifi password?", "The wifi password is otter", ["The wifi was slow today"]),
    ],
)
def test_the_old_exact_answer_comes_first(real, query, wanted, others):
    assert first(real, query, wanted, others)


def test_the_last_sentence_of_a_long_text_is_found_as_one_memory(real):
    text = " ".join(BACKGROUND * 80) + " The spare key is under the blue flowerpot."
    assert first(real, "where is the spare key?", text, [])
    hits = real.recall("spare key backup")
    assert ids(hits).count("wanted") == 1
    assert real.recall("spare key")[0].passage.endswith("flowerpot.")


def test_a_short_answer_beats_long_texts_on_its_topic(real):
    filler = "The cache cluster was resized. Entries expire in the cache. Limits were discussed. "
    others = [f"Report {n}. {filler * 40}" for n in range(30)]
    assert first(
        real, "when do cache entries expire?", "Cache entries expire after an hour", others
    )


@pytest.mark.parametrize("values", [("Berlin", "Lisbon"), ("Lisbon", "Berlin")])
def test_of_two_near_equal_statements_the_fresher_or_surer_comes_first(real, values):
    old, new = (f"The user's main office is in {city}" for city in values)
    real.remember(old, at=START - 60 * DAY)
    real.remember(new, id="fresh")
    real.believe(old, contradiction=4)
    real.believe(new, support=6, id="sure")
    assert real.recall("where is the main office?", kinds="episodic")[0].id == "fresh"
    assert real.recall("where is the main office?", kinds="semantic")[0].id == "sure"


def test_a_reply_is_found_through_the_question_before_it(real):
    turns = ["Hello again", "Which database did you choose for billing?", "Postgres, in the end"]
    real.remember_many({"text": text, "session": "s", "id": text} for text in turns)
    real.remember("Postgres, in the end", id="without a session")
    found = ids(real.recall("what database does billing use?"))
    assert found.index(turns[2]) < found.index("without a session")


def test_a_named_speaker_subject_or_date_is_rewarded_and_never_required(real):
    for name, days in (("Ada Quill", 40), ("Omar", 1), ("Iris", 8)):
        details = {"source": name, "subject": f"repo:{name[:3]}-api", "at": START - days * DAY}
        real.remember("I deployed the new release", id=name, session=name, **details)
    for query, wanted in (
        ("what did Ada deploy?", "Ada Quill"),
        ("deploys of iri-api", "Iris"),
        ("what was deployed in November 2025?", "Ada Quill"),
        ("what was deployed last week?", "Iris"),
    ):
        found = ids(real.recall(query))
        assert (found[0], len(found)) == (wanted, 3), query


def test_a_score_does_not_depend_on_the_size_of_the_kind(real):
    real.remember_many({"text": text} for text in BACKGROUND * 20)
    real.remember("The cache is cold")
    real.decline("d", "h", "The cache is cold", projected=1, reason="r")
    one, other = real.recall("is the cache cold?", k=2)
    assert one.score == pytest.approx(other.score)


def test_a_store_of_one_memory_knows_relevant_from_not(real):
    real.believe("The user is allergic to peanuts")
    assert real.recall("any food allergies?")[0].relevance > RELEVANCE_FLOOR
    assert real.recall("how do I rotate the TLS keys?")[0].relevance < RELEVANCE_FLOOR


def test_a_good_match_does_not_lift_unrelated_memories_over_the_floor(real):
    real.remember_many({"text": text} for text in BACKGROUND)
    real.remember("The wifi password is otter", id="wifi")
    assert ids(real.context("what is the wifi password?", max_tokens=500).hits) == ["wifi"]


def test_an_answer_deep_in_a_very_long_text_passes_the_floor(real):
    real.remember(" ".join(BACKGROUND * 800) + "\nThe spare key is under the flowerpot.", id="a")
    assert ids(real.context("where is the spare key?", max_tokens=500).hits) == ["a"]


def test_an_irregular_verb_counts_as_a_keyword(real):
    real.remember("We bought a kayak")
    assert real.recall("what did we buy?")[0].explanation["keywords"] > 2


def test_a_namespace_that_appears_later_changes_no_score(engine, real):
    real.remember_many({"text": text} for text in BACKGROUND)
    before = real.recall("was the backup late?")
    real.scoped("other").remember_many({"text": "Was the backup late?"} for _ in range(60))
    assert real.recall("was the backup late?") == before


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with MemoryStore(tmp_path_factory.mktemp("small")) as store:
        store.remember_many({"text": t, "source": "İ (a+", "session": "s"} for t in BACKGROUND)
        yield store


_WORDS = [
    "last",
    "week",
    "May",
    "31",
    "0000-00",
    "9999 years ago",
    "between",
    "and",
    "İ",
    "(a+",
    "\0",
]


@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(_WORDS)).map(" ".join), st.floats(-4e10, 9e10))
def test_any_query_gives_finite_scores_or_a_clear_error(small, query, now):
    if not query.strip():
        with pytest.raises(InvalidInputError):
            small.recall(query)
        return
    hits = small.recall(query, now=now)
    assert len(hits) == len(BACKGROUND) and all(abs(hit.score) < 100 for hit in hits)

from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scema_memory.text.dates import mentions
from scema_memory.text.escapes import inert
from scema_memory.text.passages import PASSAGE_BYTES, passages
from scema_memory.text.terms import distinct_terms

NOW = datetime(2026, 3, 11, 15, tzinfo=UTC).timestamp()  # a Wednesday


@pytest.mark.parametrize(
    ("query", "first", "days"),
    [
        ("on 7 May, 2023", "2023-05-07", 1),
        ("May 7th 2023", "2023-05-07", 1),
        ("what broke on 2025-12-24?", "2025-12-24", 1),
        ("in February 2024", "2024-02-01", 29),
        ("in May", "2025-05-01", 31),
        ("on March 3", "2026-03-03", 1),
        ("during 2024", "2024-01-01", 366),
        ("between 3 and 9 May 2023", "2023-05-03", 7),
        ("from August 11 to September 2, 2021", "2021-08-11", 23),
        ("yesterday", "2026-03-10", 1),
        ("this morning", "2026-03-11", 1),
        ("last Monday", "2026-03-09", 1),
        ("last week", "2026-03-02", 7),
        ("last weekend", "2026-03-07", 2),
        ("three days ago", "2026-03-08", 1),
        ("in the past 10 days", "2026-03-01", 11),
        ("what's coming up in May?", "2026-05-01", 31),
        ("the dentist is on May 6", "2026-05-06", 1),
        ("what happened in may", "2025-05-01", 31),
        ("tomorrow", "2026-03-12", 1),
        ("next weekend", "2026-03-21", 2),
        ("next Monday", "2026-03-16", 1),
        ("last month", "2026-02-01", 28),
    ],
)
def test_a_period_is_read_from_a_query(query, first, days):
    [mention] = mentions(query, NOW, UTC)
    assert mention.days == (date.fromisoformat(first), days)


@pytest.mark.parametrize(
    "query",
    [
        "may I deploy?",
        "port 2048",
        "31 February",
        "v1.2.3",
        "march on",
        "this may be DNS",
        "3 may fail",
    ],
)
def test_what_only_looks_like_a_date_is_none(query):
    assert mentions(query, NOW, UTC) == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("saw ERR_CONN_RESET twice", "conn"),
        ("call parseHttpHeader()", "header"),
        ("see /var/log/app.log", "app.log"),
        ("INC-4117", "4117"),
        ("the Café", "cafe"),
        ("deploying", "deployed"),
        ("it doesn’t work", "not"),
        ("ＡＰＩ", "api"),
    ],
)
def test_a_word_is_found_in_its_other_forms(text, word):
    assert distinct_terms(word) <= distinct_terms(text)


@given(st.text(), st.integers(1, 400))
def test_passages_hold_the_whole_text_and_none_is_too_long(piece, times):
    found = passages(piece * times)
    assert "".join(found) == piece * times
    assert all(len(passage.encode()) <= PASSAGE_BYTES for passage in found)


def test_inert_text_has_no_control_characters_and_loses_nothing_else():
    assert inert("a\x1b[2J\x9b\u202eé") == "a\\u001b[2J\\u009b\\u202eé"


@pytest.mark.parametrize(
    ("text", "note", "first", "length"),
    [
        ("Flight to Rome on May 6", True, "2026-05-06", 1),
        ("Flew and landed in Rome on May 6", True, "2025-05-06", 1),
        ("The flight was booked for May 6", True, "2026-05-06", 1),
        ("what changed since March 1", False, "2026-03-01", 11),
        ("what did I do before March 10", False, "2025-03-10", 365),
        ("from March 2 to 5", False, "2026-03-02", 4),
        ("last March", False, "2025-03-01", 31),
        ("at 2026-03-09T19:00-08:00", False, "2026-03-09", 1),
    ],
)
def test_notes_ranges_and_open_periods(text, note, first, length):
    now = datetime(2026, 3, 11, 12, tzinfo=UTC).timestamp()
    assert mentions(text, now, UTC, note=note)[0].days == (date.fromisoformat(first), length)

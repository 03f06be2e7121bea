import pytest
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)
from openai.types.chat import ChatCompletionMessage

from scema_memory import InvalidInputError
from scema_memory.tools import TOOLS
from tests.support import files_holding

KEY = "sk-" + "a1B2" * 10
CALL = {"name": "ls", "arguments": '{"path": "/srv"}'}
LANGCHAIN = [
    SystemMessage("be kind"),
    HumanMessage([{"type": "text", "text": "look"}, {"type": "image_url", "image_url": "data:x"}]),
    AIMessage("", tool_calls=[{"name": "ls", "args": {"path": "/srv"}, "id": "1"}]),
    ToolMessage("app", tool_call_id="1"),
]
CHATS = {
    "chat": [
        {"role": "developer", "content": "be kind"},
        {"role": "user", "content": LANGCHAIN[1].content},
        ChatCompletionMessage(
            role="assistant", tool_calls=[{"id": "1", "type": "function", "function": CALL}]
        ),
        {"role": "tool", "tool_call_id": "1", "content": "app"},
    ],
    "responses": [
        {
            "role": "user",
            "content": [{"type": "input_text", "text": "look"}, {"type": "input_image"}],
        },
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
        {"type": "function_call", **CALL},
        {"type": "function_call_output", "output": "app"},
    ],
    "anthropic": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "look"},
                {"type": "image", "source": {"data": "x"}},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "hm"},
                {"type": "tool_use", "name": "ls", "input": {"path": "/srv"}},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "content": [{"type": "text", "text": "app"}]}],
        },
    ],
    "langchain": LANGCHAIN,
    "langchain, saved": messages_to_dict(LANGCHAIN),
}


def said(words):
    return [{"role": "user", "content": word} for word in words.split()]


@pytest.mark.parametrize("chat", CHATS.values(), ids=CHATS)
def test_every_librarys_messages_give_the_same_turns(store, chat):
    assert [(r.source, r.text) for r in store.observe(chat, session="s")] == [
        ("user", "look\n[image]"),
        ("assistant", "Called ls(path='/srv')"),
        ("tool", "app"),
    ]
    assert store.observe(chat, session="s") == []


@pytest.mark.parametrize(
    ("then", "new"),
    [
        ("a ok b ok c ok", "c ok"),
        ("a ok b ok ok", "ok"),
        ("summary b ok c ok", "summary c ok"),
        ("summary ok c", "summary c"),
        ("summary c ok", "summary c ok"),
        ("a ok edited ok", "edited"),
        ("a x y ok", "x y"),
        ("b ok c", "c"),
        ("a ok", ""),
    ],
)
def test_a_grown_edited_or_compacted_transcript_adds_only_what_is_new(store, then, new):
    assert len(store.observe(said("a ok b ok"), session="s")) == 4
    assert [record.text for record in store.observe(said(then), session="s")] == new.split()
    assert store.observe(said(then), session="s") == []
    assert len(store.observe(said(then), session="other")) == len(then.split())


def test_a_forgotten_turn_stays_forgotten(store):
    store.forget(store.observe(said("a b"))[1].id)
    assert [record.text for record in store.observe(said("a b c"))] == ["c"]


def test_what_we_gave_is_not_stored_again_and_a_huge_result_is_cut(store):
    store.believe("red fox")
    answer = str(TOOLS["recall"](store, {"query": "red fox"}))
    results = [{"role": "tool", "content": text} for text in (answer, "x " * 2_000_000)]
    asked, result = store.observe([("user", f"{store.brief().text}\n\nwhy?"), *results])
    assert asked.text == "why?" and len(result.text) < 700 and "left out" in result.text


def test_secrets_reach_no_file_from_a_chat_or_a_tool(store, root):
    cut_in_two = {"role": "tool", "content": f"{'x' * 380} {KEY} {'x' * 900}"}
    records = store.observe([("user", f"use {KEY}"), cut_in_two])
    assert [record.metadata for record in records] == [{"masked": 1}] * 2
    assert TOOLS["learn"](store, {"name": "log in", "steps": [f"export K={KEY}"]})["masked"]
    assert files_holding(root, KEY[:12]) == [] and store.remember(KEY).text == KEY


def test_a_message_without_a_role_is_named_and_nothing_is_written(store):
    with pytest.raises(InvalidInputError, match="message 1"):
        store.observe([("user", "a"), {"content": "b"}])
    assert not store.stats().total


def test_long_answers_and_tools_do_not_bury_what_the_user_said(real):
    real.observe([("user", "I can't eat peanuts, they give me a rash"), ("assistant", "Noted.")])
    for n in range(25):
        advice = (
            f"Here is snack idea {n} for your trip. You could pack crackers, nuts and fruit. " * 8
        )
        real.observe(
            [
                ("user", f"Idea {n}?"),
                ("tool", f"snacks for a trip: page {n}"),
                ("assistant", advice),
            ]
        )
    assert "peanuts" in real.context("Suggest some snacks for my trip", max_tokens=1000).text

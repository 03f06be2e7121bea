"""The verbs that an agent needs, as tools for any framework that calls functions by JSON schema.

The handle fixes the namespace, every answer is bounded in size, and erasure is never a tool.
"""

from scema_memory.tools import reading, writing
from scema_memory.tools.tool import Answer, Tool

__all__ = ["REVIEW_PROMPT", "TOOLS", "Answer", "Tool"]

TOOLS: dict[str, Tool] = {
    tool.name: tool
    for tool in (
        Tool(reading.recall, writes=False, answers=("memories",)),
        Tool(reading.get, writes=False),
        Tool(reading.calibration, writes=False, answers=("recorded", "resolved", "unresolved")),
        Tool(reading.brief, writes=False, answers=("text",)),
        Tool(writing.remember, writes=True),
        Tool(writing.believe, writes=True),
        Tool(writing.support, writes=True),
        Tool(writing.contradict, writes=True),
        Tool(writing.learn, writes=True),
        Tool(writing.reinforce, writes=True),
        Tool(writing.decline, writes=True),
        Tool(writing.update, writes=True),
        Tool(writing.relate, writes=True),
        Tool(writing.merge, writes=True),
        Tool(writing.revive, writes=True),
        Tool(writing.resolve, writes=True, answers=("matched",)),
        Tool(writing.review, writes=True, answers=("items",)),
        Tool(writing.forget, writes=True, answers=("forgotten",)),
    )
}

REVIEW_PROMPT = (
    "Tidy your long-term memory. Call `review`, and decide each item: `merge` what says the same; "
    "retire what is outdated, by `believe` or `learn` with the current words and `supersedes`; "
    "`update` what is wrong; draw a belief or a procedure from what recurs. Where all is right as "
    "it is, as with two things that are both true, call `review` with the item's ids as `keep`. "
    "Use `get` to see the evidence, and ask the user where you cannot tell. Stop when `review` "
    "has no items. `revive` undoes a mistake."
)
"""Walks any model with tool calling through a review."""

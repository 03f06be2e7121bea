"""A scripted agent works for ninety days through the MCP client, and is then briefed."""

from tests.interfaces.test_mcp import answer, in_process
from tests.support import DAY

LASTING = [
    "Money is stored as whole cents",
    "Timestamps are kept in UTC",
    "Pull requests need two approvals",
    "Public functions have type annotations",
    "Secrets never go into the repository",
    "Migrations must be reversible",
    "Feature flags expire after a quarter",
    "Log lines are structured JSON",
]
KEYED = {0: "CI runs on Jenkins", 30: "CI runs on CircleCI", 70: "CI runs on Buildkite"}
ON_WRITING = ("The database is Postgres 14", "The database is now Postgres 16")
IN_REVIEW = ("Releases go out on Thursdays", "Releases have moved to Mondays")
CHORES = ["bumped a dependency", "fixed a typo in the docs", "reran the flaky test", "rebased"]


async def work(client, day):
    for number, chore in enumerate(CHORES):
        await answer(client, "remember", text=f"{chore}, ticket {day * 4 + number}")
    if day % 3 == 0:
        await answer(client, "believe", claim=f"Ticket {day} is assigned to the platform team")
    if day < 2 * len(LASTING):
        await answer(client, "believe", claim=LASTING[day % len(LASTING)])
    if day in KEYED:
        await answer(client, "believe", claim=KEYED[day], key="CI system")
    if day in (2, 45):
        await answer(client, "believe", claim=IN_REVIEW[day > 2])
    if day in (1, 50):
        written = await answer(client, "believe", claim=ON_WRITING[day > 1])
        for near in written.get("similar", []):
            if near["text"] == ON_WRITING[0]:
                await answer(client, "believe", claim=ON_WRITING[1], supersedes=near["id"])


async def tidy(client):
    for _ in range(100):
        if not (items := (await answer(client, "review"))["items"]):
            return
        if tuple(memory["text"] for memory in items[0]["memories"]) == IN_REVIEW:
            await answer(client, "believe", claim=IN_REVIEW[1], supersedes=items[0]["ids"][0])
        else:
            await answer(client, "review", keep=items[0]["ids"])
    raise AssertionError("the review does not end")


def test_the_brief_holds_every_current_convention_once_and_no_retired_one(real, clock):
    async def story(client):
        for day in range(90):
            await work(client, day)
            if day % 30 == 29:
                await tidy(client)
            clock.now += DAY
        brief = (await answer(client, "brief"))["text"]
        current = [*LASTING, KEYED[70], ON_WRITING[1], IN_REVIEW[1]]
        assert [brief.count(rule) for rule in current] == [1] * len(current)
        assert not any(old in brief for old in (KEYED[0], KEYED[30], ON_WRITING[0], IN_REVIEW[0]))
        assert (await client.read_resource("memory://brief")).contents[0].text == brief
        assert "`review`" in (await client.get_prompt("review")).messages[0].content.text

    in_process(real, story)

"""What the page shows is true, whole and readable, and can be linked to."""

import re
from itertools import pairwise

from playwright.sync_api import expect

from tests.support import DAY


def test_the_address_holds_the_view_through_reload_and_back(store, page, visit, clock):
    team = store.scoped("team")
    team.remember("the deploy failed", id="e")
    team.learn("roll back", ["revert"], id="p")
    team.relate("e", "p", "fixed_by")
    store.remember("elsewhere")
    visit()
    page.select_option("#namespace", "team")
    page.fill("#day", "2026-02-01")
    page.get_by_text("Episodes", exact=True).click()
    page.fill("#query", "deploy")
    expect(page.locator("#count")).to_have_text("1 best matches")
    page.locator(".hit").click()
    page.locator("#detail").get_by_role("link", name="roll back").click()
    page.reload()
    expect(page.locator("#detail .whole")).to_have_text("roll back")
    assert page.url.endswith("#namespace=team&day=2026-02-01&kinds=episodic&query=deploy&id=p")
    page.go_back()
    expect(page.locator("#detail .whole")).to_have_text("the deploy failed")
    expect(page.locator("#detail .whole")).to_be_in_viewport()


def test_the_keyboard_reaches_each_part_of_a_score_and_its_total(store, page, visit):
    store.remember_many({"text": f"note {n} about a deploy"} for n in range(20))
    visit()
    expect(page.locator(".hit")).to_have_count(20)
    page.keyboard.press("/")
    page.keyboard.type("note 7")
    expect(page.locator("#count")).to_contain_text("best matches")
    expect(page.locator(".hit").first).to_contain_text("note 7")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".why tr", has_text="meaning").first).to_contain_text("how close it is")
    expect(page.locator(".why tfoot")).to_contain_text(f"{store.recall('note 7')[0].score:.2f}")
    expect(page.locator(".why")).to_be_in_viewport()


def test_as_of_shows_nothing_later_and_no_controls(store, page, visit, clock):
    store.believe("the cache is safe", id="b", key="cache", session="s")
    clock.now += 10 * DAY
    store.contradict("b", evidence="outage")
    store.believe("the cache is risky", key="cache", session="s")
    visit(id="b", day="2026-01-05")
    expect(page.locator("#detail")).to_contain_text("1 for, 0 against")
    expect(page.locator("#detail")).not_to_contain_text(re.compile("outage|risky|uperseded"))
    expect(page.locator("#detail button:visible")).to_have_count(0)
    heights = page.locator("#detail polyline").last.get_attribute("points").split()
    drops = [float(b.split(",")[1]) - float(a.split(",")[1]) for a, b in pairwise(heights)]
    assert max(drops) < 2
    page.get_by_role("link", name="Health").click()
    expect(page.locator(".tile", has_text="beliefs").locator("strong")).to_have_text("1")


def test_paging_shows_each_memory_once_while_an_agent_writes(store, page, visit):
    store.remember_many({"id": f"m{n}", "text": f"note w{n} {'x ' * n}"} for n in range(30))
    for query in ("", "note"):
        visit(query=query)
        expect(page.locator(".hit")).to_have_count(20)
        store.remember(f"note {query}")
        store.forget(gone := page.locator(".hit").nth(5).get_attribute("data-id"))
        store.forget(page.locator(".hit").nth(6).get_attribute("data-id"))
        page.click("#more")
        expect(page.locator("#more")).to_be_hidden()
        shown = page.locator(".hit").evaluate_all("hits => hits.map(hit => hit.dataset.id)")
        standing = {record.id for record in store.records() if record.id.startswith("m")}
        assert len(shown) == len(set(shown)) and standing | {gone} <= set(shown)


def test_long_lists_can_all_be_reached_and_small_and_large_numbers_read(store, page, visit):
    store.remember("hub", id="hub")
    for n in range(213):
        store.scoped(f"user{n}").remember("x")
    for n in range(60):
        store.decline(f"d{n}", "h", f"branch {n}", id=f"c{n}", projected=250_000, reason=f"r{n}")
        store.relate("hub", f"c{n}", "about")
    store.resolve("d59", "h", 249_999.997)
    store.resolve("d58", "h", 250_000.15)
    visit(id="hub")
    expect(page.locator("#namespace option")).to_have_count(214)
    page.locator("section", has_text="Relations").get_by_text("Show all 60").click()
    expect(page.locator("#detail a", has_text="branch")).to_have_count(60)
    page.get_by_role("link", name="Calibration").click()
    page.get_by_text("Show all 60").click()
    for reason, bias in (("r59", "0.003"), ("r58", "-0.15")):
        cell = page.locator("tr", has_text=reason).locator(".number").last
        expect(cell).to_have_text(bias)
        assert cell.evaluate("number => number.getClientRects().length") == 1
    expect(page.locator("circle.dot")).to_have_count(2)
    assert page.locator("svg text", has_text="250K").first.evaluate("t => t.getBBox().x") > 0
    page.get_by_text("Show all 58").click()
    page.get_by_role("link", name="branch 0", exact=True).click()
    expect(page.locator("#detail .whole")).to_have_text("branch 0")


def test_stored_text_stays_text_in_its_own_direction_and_is_cut_whole(store, page, visit):
    nasty, family = '<img src=x onerror="document.title=1">', "👨‍👩‍👧"
    theirs = store.scoped(nasty)
    theirs.remember("x" * 277 + family * 9)
    theirs.remember("Redis נפל אתמול בלילה, והוחלף")
    theirs.believe(nasty, id=nasty, subject=nasty, tags=[nasty], metadata={nasty: 1})
    visit(namespace=nasty)
    expect(page.locator(".hit .said").nth(1)).to_have_css("direction", "rtl")
    expect(page.locator(".hit .said").nth(2)).to_have_text("x" * 277 + "…")
    page.locator(".hit").first.click()
    expect(page.locator("#detail .whole")).to_have_text(nasty)
    expect(page.locator("main img")).to_have_count(0)


def test_a_turn_is_among_its_neighbours_and_a_key_has_its_values(store, page, visit, clock):
    turns = store.observe([("user", "which port?"), ("assistant", "8080"), ("user", "thanks")])
    for id, port in (("old", 80), ("new", 443)):
        store.believe(f"the port is {port}", id=id, key="port")
        clock.now += DAY
    visit(id=turns[1].id)
    expect(page.locator("section", has_text="In its conversation").locator("li")).to_have_text(
        ["userwhich port?", "assistant8080", "userthanks"]
    )
    visit(id="old")
    expect(page.locator("section", has_text="Values over time").locator("li")).to_have_text(
        ["2026-01-02currentthe port is 443", "2026-01-01the port is 80"]
    )


def test_the_prompt_view_gives_the_exact_blocks_and_what_was_left_out(store, page, visit):
    store.believe("the deploy failed on Monday")
    store.believe("the deploy failed because the disk was full, so that nothing could be unpacked")
    store.remember("lunch")
    visit(view="prompt", query="deploy failed", budget=150)
    expect(page.locator("pre")).to_have_count(2)
    blocks = [store.context("deploy failed", max_tokens=150).text, store.brief().text]
    assert page.locator("pre").all_text_contents() == blocks
    expect(page.locator(".rows .meta")).to_contain_text(["no room in the budget", "not relevant"])


def test_light_and_dark(page, visit):
    visit()
    colours = [page.evaluate("getComputedStyle(document.body).backgroundColor")]
    for _ in range(2):
        page.click("#theme")
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours[0] == colours[2] != colours[1]

"""A person puts memory right."""

from playwright.sync_api import expect

from scema_memory.interfaces.http.tokens import Grant, issue
from tests.serving import SECRET
from tests.support import DAY, files_holding


def do(page, action, confirm=None, within=None, **fields):
    page.evaluate("document.getElementById('notice').replaceChildren()")
    (within or page.locator("#detail")).get_by_role("button", name=action, exact=True).click()
    for name, value in fields.items():
        page.fill(f"dialog [name={name}]", value)
    if fields or confirm:
        page.locator("dialog").get_by_role("button", name=confirm or action, exact=True).click()
    expect(page.locator("#notice")).not_to_be_empty()
    expect(page.locator("#views")).to_have_attribute("aria-busy", "false")


def test_each_change_to_a_belief(store, page, visit):
    store.believe("the office is in Olso", id="b", metadata={"n": 2**60 + 1})
    visit(id="b")
    do(page, "Edit", "Save", text="the office is in Oslo", tags="place\nwork")
    do(page, "Pin")
    do(page, "Support", evidence="the lease")
    do(page, "Contradict", evidence="a letter")
    record = store.get("b")
    assert (record.text, record.tags) == ("the office is in Oslo", ["place", "work"])
    assert (record.pinned, record.tallies, record.metadata) == (True, (2, 1), {"n": 2**60 + 1})
    do(page, "Supersede", text="the office is in Bergen")
    expect(page.locator("#detail .whole")).to_have_text("the office is in Bergen")
    do(page, "Forget")
    visit(retired="yes", query="oslo")
    page.locator(".hit", has_text="superseded").click()
    do(page, "Revive")
    assert [hit.id for hit in store.recall()] == ["b"]


def test_a_branch_is_resolved_and_erasure_asks_first(store, page, visit):
    store.decline("d", "h", "rewrite the walrus", id="c", projected=0.5, reason="slow")
    visit(id="c")
    do(page, "Resolve", realised="0.2")
    expect(page.locator("#detail")).to_contain_text("realised 0.2")
    page.get_by_role("button", name="Erase").click()
    page.get_by_role("button", name="Cancel").click()
    assert store.get("c")
    do(page, "Erase", "Erase for good")
    assert files_holding(store.root, "walrus") == []


def test_a_refused_change_keeps_what_was_typed(store, page, visit):
    store.believe("it is up", id="b")
    visit(id="b")
    page.get_by_role("button", name="Edit").click()
    page.fill("dialog [name=text]", "it is down")
    store.forget("b")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("dialog .problem")).to_contain_text("no live memory")
    expect(page.locator("dialog [name=text]")).to_have_value("it is down")


def test_each_decision_of_a_review_takes_one_click(store, page, visit, clock):
    store.believe("we deploy on each friday morning", id="twin")
    store.believe("the staging pool size is 10", id="old")
    store.believe("backups are tested", id="doubted", contradiction=2)
    clock.now += DAY
    store.believe("we deploy on each friday morning", id="other")
    store.believe("the staging pool size is now 20", id="new")
    visit(view="review")
    for action in ("Supersede the first", "Merge into the first", "Keep it"):
        do(page, action, within=page)
    expect(page.locator("#report")).to_contain_text("Nothing needs a decision")
    assert {hit.id for hit in store.recall()} == {"twin", "new", "doubted"}


def test_a_read_only_token_shows_no_controls(store, page, visit):
    store.believe("backups are tested", id="b", contradiction=2)
    for place in ({"id": "b"}, {"view": "review"}):
        visit(issue(SECRET, Grant(None, True)), **place)
        expect(page.locator("main")).to_contain_text("backups are tested")
        expect(page.locator("main .actions")).to_have_count(0)


def test_a_shared_memory_opens_as_itself_and_without_controls(store, page, visit):
    for name in ("me", "team"):
        store.scoped(name).remember(f"a note of {name}", id="same")
    visit(issue(SECRET, Grant("me", False, ["team"])))
    page.locator(".hit", has_text="shared").click()
    expect(page.locator("#detail .whole")).to_have_text("a note of team")
    expect(page.locator("#detail .actions")).to_have_count(0)

"""Search, paging, a phone and a wrong address, in Chromium."""

import pytest

from connector.rules.request import Reason, State
from tests.console.example import TOKEN, add

FIRST_ROW = "#matches li:first-child .id"


@pytest.fixture
async def home(console, page):
    """The page is on a list of 80 requests. The 17th and 18th are about an invoice export."""
    special = {17: "the invoice export is slow", 18: "export one invoice, as in #17"}
    with console.ledger.write() as tx:
        for number in range(1, 81):
            fate = State.ANSWERED if number in special else Reason.STOPPED
            add(tx, special.get(number, "tidy up"), fate, cost=0.1)
    await page.go(f"{console.address}/?token={TOKEN}")
    return console.address


async def listed(page, *ids):
    rows = "[...document.querySelectorAll('#matches .id')].map((id) => id.innerText).join()"
    await page.until(f"{rows} === '{','.join(f'#{each}' for each in ids)}'")


async def test_paging_by_keyboard_and_coming_back_keep_place_filter_and_focus(home, page):
    await page.go(f"{home}/?q=tidy&state=closed")
    await page.press_enter(on="#older")
    await page.shows(FIRST_ROW, "#55")
    await page.has_focus("#older")
    assert await page.in_sight("#older")
    assert await page.in_sight(FIRST_ROW)
    await page.press_enter()
    await page.shows(FIRST_ROW, "#30")

    for go_back in (lambda: page.click("#back"), lambda: page.value("history.back()")):
        await page.press_enter(on="#request-9 a")
        await page.shows("h1", "Request #9")
        await go_back()
        await page.has_focus("#request-9 a")
        await page.until("document.readyState === 'complete'")
        assert await page.in_sight("#request-9")
        assert await page.text(FIRST_ROW) == "#30"
        assert await page.value("document.forms.search.q.value") == "tidy"
        assert "Closed" in await page.text(".tabs [aria-current=true]")

    await page.press_enter(on="#older")  # the last page has no such link to keep the focus
    await listed(page, 3, 2, 1)
    await page.has_focus("#request-3 a")
    await page.value("history.back()")
    await page.shows(FIRST_ROW, "#30")


async def test_a_search_finds_a_number_or_a_phrase_and_the_page_stays_still(home, page):
    await page.value("scrollTo(0, 400)")
    await page.click("[name=q]")
    before = await page.box("[name=q]")
    await page.type("#17")
    await listed(page, 17, 18)
    assert await page.box("[name=q]") == before

    await page.value("document.activeElement.select()")
    await page.type('"invoice export"')
    await listed(page, 17)
    counts = [await page.text(f"#tab-{each} span") for each in ("all", "answered", "closed")]
    assert counts == ["1", "1", "0"]


async def test_a_phone_shows_a_request_and_the_selected_tab_at_once(home, page):
    await page.emulate(390, 664, "dark")
    for path in ("/requests/17", "/spend", "/?reason=stopped", "/?state=closed"):
        await page.go(home + path)
        assert await page.value("document.documentElement.scrollWidth") == 390
    assert await page.in_sight("#request-80")
    assert await page.in_sight(".tabs [aria-current=true]")
    assert await page.value("getComputedStyle(document.body).color") == "rgb(236, 236, 241)"


async def test_a_wrong_address_or_token_gets_a_page_that_says_what_to_do(home, page):
    await page.call("Network.clearBrowserCookies")
    for path, advice in [
        ("/?token=old", "Open the link that connector console prints"),
        (f"/?token={TOKEN}&before=abc", "before must be a whole number"),
        (f"/spend?token={TOKEN}&days=-1", "days must be a whole number"),
        (f"/requests/999?token={TOKEN}", "There is no request 999"),
        (f"/threads/9?token={TOKEN}", "There is no thread 9"),
        (f"/requests/abc?token={TOKEN}", "no page at this address"),
    ]:
        await page.go(home + path)
        assert advice in await page.text("main")
        assert await page.value("getComputedStyle(document.body).fontSize") == "14px"
        assert bool(await page.text("main a")) == (TOKEN in path)
    await page.click("main a")
    await page.shows("h1", "Working")

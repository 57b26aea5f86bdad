"""A button does what it says, once. In Chromium."""

import pytest

from connector.errors import ConnectorError
from connector.ledger.tables import notes
from connector.pipeline import admin
from connector.ports import Unavailable
from connector.rules.outcome import Answer, Usage
from connector.rules.post import Kind

# Stops the page's clock, so that a second click is always "at once", however slow the machine.
HOLD_TIMERS = "window.due = []; window.running = setTimeout; setTimeout = (work) => due.push(work)"
RUN_TIMERS = "setTimeout = running; due.forEach((work) => work())"


async def double_click(page, button, opposite):
    """Click again once the opposite button is under the pointer. Returns the presses it sent."""
    await page.until("!document.body.matches('.resting')")
    await page.value(HOLD_TIMERS)
    before = len(page.fetched)
    at = await page.click(f"#{button} button")
    under_pointer = f"document.elementFromPoint({at['x']}, {at['y']}).closest('form')?.id"
    await page.until(f"{under_pointer} === '{opposite}'")
    await page.click_at(at)
    await page.value(RUN_TIMERS)
    await page.until("!document.body.matches('.resting')")
    await page.click_at(at, count=2)  # a slow double click, which the system still counts as one
    await page.value("0")
    last_parts = [each.rpartition("/")[2] for each in page.fetched[before:]]
    return [each for each in last_parts if each in (button, opposite)]


async def test_a_double_click_never_undoes_itself(team, page):
    request = await team.say("slow")
    await page.go(f"{team.console}/requests/1")
    assert await double_click(page, "stop", "retry") == ["stop"]
    assert (team.fate(request), len(team.agent.calls)) == ("stopped", 1)

    assert await double_click(page, "hold", "release") == ["hold"]
    assert await double_click(page, "retry", "stop") == ["retry"]
    assert team.steps.do(notes.on_hold)
    assert team.fate(request) == "admitted"


@pytest.mark.parametrize("keep", [True, False])
async def test_a_release_says_what_it_will_close_and_all_of_that_can_be_run(team, page, keep):
    await team.do(admin.hold)
    team.steps.hear(*(team.steps.message() for _ in range(40)))
    await team.crash()
    team.clock.advance(600)
    await team.start()
    await team.say("made after the restart")

    await page.shows("#lapsed", "Releasing closes 40 held requests")
    assert await page.text("header button") == "Release, close 40"
    if keep:
        await page.click("#release-all button")
    else:
        await page.click("header button")
        await page.shows("#let-go", "40 requests from before a restart closed")
        await page.click("#retry-let-go button")
    await page.shows("#tab-answered", "41")
    assert len(team.steps.posts(Kind.NOTICE)) == (0 if keep else 40)


async def test_a_hold_says_that_queued_work_goes_on(team, page):
    for _ in range(7):
        await team.say("slow")
    await page.click("#hold button")
    await page.shows("#going-on", "The 3 already queued will still start. The 4 running will")


async def test_a_retry_that_would_close_again_is_refused_with_the_reason(team, page):
    await team.crash()
    await team.start(max_text=20, cost_per_day=1)
    team.agent.outcomes.append(Answer("dear", usage=Usage(1, 1, 2)))
    await team.say()
    for text, limit in (("long " * 9, "may hold 20 bytes"), ("short", "a day may cost $1")):
        request = await team.say(text)
        await page.go(f"{team.console}/requests/{request.id}")
        assert limit in await page.text("#to-retry")
        assert await page.value("document.querySelector('#retry button').disabled")
        with pytest.raises(ConnectorError, match="cannot be retried"):
            team.steps.do(admin.retry, team.steps.get(request))

    await page.go(f"{team.console}/?reason=over_limit")
    await page.click("#retry-listed button")
    await page.shows("#refused", "2 of 2 requests cannot be retried")
    assert len(team.steps.posts(Kind.NOTICE)) == 2


async def test_nobody_is_offered_a_grant_that_would_not_let_them_in(team, page):
    await team.crash()
    await team.start(channel_allow={"team:general": ["team:ana"]})
    await team.say(by="eve")
    await page.go(f"{team.console}/requests/1")
    assert '[channels."team:general"]' in await page.text("#standing")
    assert not await page.text("#allow")


async def test_only_the_button_that_says_so_drops_an_answer(team, page, monkeypatch):
    async def refuse(post):
        raise Unavailable("a gateway said 403")

    monkeypatch.setattr(team.chat, "send", refuse)
    await team.say("slow")
    await page.go(f"{team.console}/requests/1")
    await page.value("Object.defineProperty(document, 'hidden', {value: true})")  # no refresh
    await team.end("done")
    await page.click("#stop button")
    await page.shows("#refused", "there is nothing to stop")

    await page.go(f"{team.console}/requests/1")
    assert "Gives up on 1 post" in await page.text("#to-drop")
    await page.click("#drop button")
    await page.shows("h1", "not posted")

"""What the pages show of the work, in Chromium."""

import asyncio
from dataclasses import replace

import pytest

from connector.ledger.tables import channels, notes, runs, threads
from connector.rules.outcome import Answer, Failure, Held, HoldCause, Usage
from connector.rules.question import Question
from tests.cluster.conftest import cluster  # noqa: F401
from tests.console.example import TOKEN, serving


async def follow_a_turn(page, turn, let_it_show):
    """The page is that of the running request."""
    turn.show("It is **the order** of a set.", "Bash: pytest -k total")
    turn.spent(Usage(900, 70, 0.42))
    await let_it_show()
    await page.shows("#draft strong", "the order")
    await page.shows("#tool", "Bash: pytest -k total")
    await page.shows("#cost", "$0.42")

    asking = asyncio.create_task(turn.ask(Question("Run this?", "rm -r <build>")))
    await page.shows("#question", "rm -r <build>")
    assert "It waits for Ana to answer" in await page.text("#standing")
    assert "working on it" not in await page.text("#standing")
    assert "withdraws its question" in await page.text("#to-stop")
    return asking


@pytest.mark.parametrize("chat_shows_drafts", [True, False])
async def test_a_running_request_shows_its_draft_tool_time_cost_and_question(
    team, page, chat_shows_drafts
):
    if not chat_shows_drafts:
        await team.do(lambda tx: runs.set_policy(tx, replace(tx.policy, edit_interval={})))
    request = await team.say("slow: why is it flaky?", thread="t")
    await page.go(f"{team.console}/requests/1")
    asking = await follow_a_turn(page, team.agent.calls[0].turn, lambda: team.wait(95))
    assert "1 min 35 s" in await page.text("#elapsed")
    assert any("the order" in text for text in team.chat.texts()) == chat_shows_drafts

    await team.say("yes", thread="t")
    await asking
    await team.end("Sorted.")
    assert team.steps.get(request).draft is None
    await page.go(team.console)
    assert "1 min 35 s" in await page.text(".chart.waiting strong")  # the "yes" is no answer


async def test_the_same_on_postgresql_with_a_worker(cluster, page):  # noqa: F811
    await cluster.run()
    worker = await cluster.worker("builder")
    cluster.say("slow: why is it flaky?")
    call = await worker.call()
    async with serving(cluster.open()) as console:
        await page.go(f"{console}/?token={TOKEN}&q=%22it+flaky%22")
        assert "1 of 4 busy on builder" in await page.text("#health")
        assert await page.text("#tab-running span") == "1"
        await page.click("#request-1 a")
        await page.shows("#standing", "on worker builder")
        asking = await follow_a_turn(page, call.turn, lambda: asyncio.sleep(0))
        await page.click("#stop button")
        await page.shows("h1", "stopped")
        assert not (await asking).granted

        await page.click("#to-thread")
        await page.shows("#spend", "$0.42")
        await page.click("#to-spend")
        await page.shows("#people", "$0.42")


async def test_a_thread_has_a_page_and_spend_is_split_by_person_and_channel(team, page):
    team.agent.outcomes += [Answer("done", usage=Usage(10, 1, cost)) for cost in (0.5, 2, 4)]
    await team.say("add an export", thread="t")
    await team.say("and test it", thread="t", by="ben")
    await team.say("elsewhere", channel="ops")
    change = {"files_changed": 3, "lines_added": 41, "lines_removed": 7}
    branch = {"branch": "connector/add-export-1", "pull_request": "https://forge.invalid/pulls/4"}
    chosen = {"options": {"model": "Large"}, "models": {"echo": ["Large"]}}
    team.steps.do(channels.record, "team", {"ops": "#operations"})
    team.steps.do(threads.update, 1, **change, **branch, **chosen)

    await page.go(f"{team.console}/requests/2")
    await page.click("#to-thread")
    await page.shows("#model", "Large")
    shown = await page.text("main")
    for fact in ("connector/add-export-1", "+41", "3 files", "$2.50", "add an export", "test it"):
        assert fact in shown
    assert "elsewhere" not in shown
    assert await page.value("document.querySelector('#branch a').href") == branch["pull_request"]

    await page.click("#to-spend")
    await page.shows("#total", "$6.50")
    people, places = [await page.text(f"#{each} tbody") for each in ("people", "channels")]
    assert people.split() == ["Ana", "team", "2", "$4.50", "Ben", "team", "1", "$2.00"]
    assert places.split() == [
        "#operations",
        "team",
        "1",
        "$4.00",
        "general",
        "team",
        "2",
        "$2.50",
    ]


async def test_five_failures_in_a_row_need_attention_until_a_turn_succeeds(team, page):
    async def fail(times):
        for _ in range(times):
            team.agent.outcomes.append(Failure("the model said <teapot>"))
            await team.say()

    async def verdict():
        await page.go(team.console)
        return await page.text("h1")

    await fail(4)
    await team.say("this one works")
    await fail(4)
    assert await verdict() == "Working"
    await fail(1)
    await team.say("help")  # a command needs no agent
    assert await verdict() == "Needs attention"
    assert "5 turns in a row" in await page.text("#failing")
    assert "the model said <teapot>" in await page.text("#failing")
    await page.go(f"{team.console}/healthz")
    assert "keep failing" in await page.text("body")
    assert "teapot" not in await page.text("body")

    await team.say("so does this")
    assert await verdict() == "Working"
    await team.do(notes.mark_stopping)
    assert await verdict() == "Stopping"


async def test_an_agent_that_is_held_for_its_login_can_be_released(team, page):
    team.agent.outcomes.append(Held(HoldCause.LOGIN))
    await team.say()
    await page.shows("#agent-held", "login has expired")
    await page.click("#release-agent button")
    await page.shows("#request-1 .badge", "answered")

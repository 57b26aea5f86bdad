import asyncio
import json
import threading
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from connector.console import pages
from connector.ledger.engine.sqlite import InProcess
from connector.ledger.engine.transaction import WorkerStatus
from connector.ledger.tables import accounts, feeds, notes, posts, requests
from connector.ledger.tables.accounts import AgentHold
from connector.ports import Unavailable
from connector.rules.outcome import HoldCause
from connector.rules.post import Kind
from connector.rules.request import Reason, State
from tests.console.example import TOKEN, add

SECRET = "the launch is on Tuesday"


async def status_of(console, method, path, **headers):
    url = console.address + path
    async with console.http.request(method, url, headers=headers, allow_redirects=False) as answer:
        return answer.status


def owe(console, kind):
    with console.ledger.write() as tx:
        request = requests.update(tx, add(tx, SECRET).id, thread_id=1)
        posts.update(tx, posts.add(tx, request, kind, SECRET), error=SECRET)


async def pass_time(console, seconds):
    console.clock.advance(seconds)
    for intake in console.feeds.values():
        intake.turning()


async def problems(console):
    status, body = await console.get("/healthz", token="")
    health = json.loads(body)
    assert (status, health["ok"]) == ((503, False) if health["problems"] else (200, True))
    assert SECRET not in body
    return health["problems"]


async def test_only_health_and_metrics_open_without_the_token(console):
    with console.ledger.write() as tx:
        add(tx, SECRET, Reason.STOPPED)
    own = {"Origin": console.address}
    of_a_request = [f"/requests/1/{action}" for action in ("retry", "stop", "drop", "allow")]
    for wrong in ("", "?token=", f"?token={TOKEN[:-1]}", "?token=ü"):
        for path in ("/", "/requests/1", "/threads/1", "/spend", "/static/live.js"):
            assert await status_of(console, "GET", path + wrong) == 401
        for path in ("/hold", "/release", "/release-all", "/retry/stopped", *of_a_request):
            assert await status_of(console, "POST", path + wrong, **own) == 401
    for path in ("/healthz", "/metrics", f"/?token={TOKEN}"):
        assert await status_of(console, "GET", path) == 200


async def test_another_host_or_origin_is_refused_even_with_the_token(console):
    hold = f"/hold?token={TOKEN}"
    for host in ("elsewhere.example", "localhost.elsewhere.example:80", "127.0.0.1.example"):
        for path in (f"/?token={TOKEN}", "/healthz", "/metrics"):
            assert await status_of(console, "GET", path, Host=host) == 403
    for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
        assert await status_of(console, "POST", hold, Origin=origin) == 403
    assert await status_of(console, "POST", hold) == 403
    assert await status_of(console, "GET", hold) == 405
    assert not await console.threaded.read(notes.on_hold)

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert await status_of(console, "POST", hold, **tunnel) == 303
    assert await console.threaded.read(notes.on_hold)


@pytest.mark.parametrize("name", ["state", "reason", "span", "before"])
async def test_a_mistyped_address_is_named_as_such(console, name):
    for value in ("nonsense", "9" * 30):
        status, body = await console.get("/", **{name: value})
        assert (status, body.startswith("This address is not")) == (400, True)


async def test_a_page_for_a_missing_or_a_huge_request(console):
    assert await console.get("/requests/1") == (404, "There is no request 1.")
    with console.ledger.write() as tx:
        add(tx, "x" * 100_000, answer="> " * 1_000_000)
    _, home = await console.get("/")
    _, page = await console.get("/requests/1")
    assert len(home) < 50_000
    assert len(page) < 300_000
    assert "<code>connector why 1</code> prints all of it" in page


async def test_the_page_names_failing_chats_and_workers(console, monkeypatch):
    builder = WorkerStatus("builder", "rack-2", 0, 4, console.clock.now())
    monkeypatch.setattr(InProcess, "workers", lambda *_: [builder])
    console.feeds["slack"].error = Unavailable("no route")
    with console.ledger.write() as tx:
        feeds.update(tx, "slack", error="no route")
        feeds.set_channel_error(tx, "matrix", "!ops", "we were removed")
    _, page = await console.get("/")
    assert "<bdi>!ops</bdi> in matrix cannot be read: we were removed" in page
    for words in ("Needs attention", "slack cannot be read.", "no route", "0 of 4 busy on rack-2"):
        assert words in page


async def test_health_follows_each_feed(console):
    assert await problems(console) == []
    console.feeds["slack"].error = Unavailable(SECRET)
    assert await problems(console) == ["slack cannot be read."]
    await console.feeds["slack"].deliver([], {})
    assert await problems(console) == []

    console.clock.advance(181)
    for name in ("basecamp", "slack"):
        console.feeds[name].turning()
    assert await problems(console) == ["The loop that reads matrix has stopped turning."]


async def test_health_follows_the_outbox_but_not_a_long_draft(console):
    owe(console, Kind.DRAFT)
    await pass_time(console, 3600)
    owe(console, Kind.ANSWER)
    await pass_time(console, 300)
    assert await problems(console) == []
    await pass_time(console, 1)
    assert await problems(console) == ["A reply has waited 5 min 1 s to be posted."]


async def test_a_held_agent_is_unhealthy_and_the_operators_hold_is_not(console):
    await console.threaded.write(notes.set_hold, True)
    assert await problems(console) == []
    now = console.clock.now()
    hold = AgentHold("claude", HoldCause.LOGIN, now, 1, now + timedelta(minutes=1), None)
    await console.threaded.write(accounts.put_hold, hold)
    assert await problems(console) == ["Work is held: the agent's login has expired or is missing."]


async def test_metrics_count_and_time_and_quote_nobody(console):
    with console.ledger.write() as tx:
        add(tx, SECRET, wait=4, answer=SECRET)
        add(tx, SECRET, State.QUEUED)
        add(tx, SECRET, Reason.NOT_ALLOWED)
    owe(console, Kind.ANSWER)
    await pass_time(console, 20)
    await console.get("/metrics")  # a second scrape must not time the same answers again
    _, text = await console.get("/metrics")
    values = {
        (sample.name.removeprefix("connector_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("requests", "answered"): 2,
        ("requests", "queued"): 1,
        ("requests_closed", "not_allowed"): 1,
        ("requests_closed", "stopped"): 0,
        ("answer_latency_seconds_count",): 2,
        ("answer_latency_seconds_sum",): 4,
        ("answer_latency_seconds_bucket", "1.0"): 1,
        ("feed_lag_seconds", "slack"): 20,
        ("outbox_age_seconds",): 20,
        ("healthy",): 1,
    }
    assert {key: values[key] for key in expected} == expected
    assert SECRET not in text
    assert "ana" not in text.lower()


async def test_a_slow_page_holds_up_neither_the_pipeline_nor_health(console, monkeypatch):
    loop, begun, go_on = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def slow(tx, *_):
        notes.on_hold(tx)
        loop.call_soon_threadsafe(begun.set)
        go_on.wait()

    monkeypatch.setattr(pages, "home", slow)
    page = asyncio.create_task(console.get("/"))
    try:
        async with asyncio.timeout(30):
            await begun.wait()
            await console.threaded.write(notes.set_hold, True)
            assert await problems(console) == []
            console.clock.advance(10)
            assert await page == (503, "The ledger does not answer.")
    finally:
        go_on.set()

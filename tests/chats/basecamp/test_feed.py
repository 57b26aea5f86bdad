"""Polling and the live stream."""

import asyncio

import pytest
import respx
from structlog.testing import capture_logs

from connector.ports import SignInRefused, Throttled, Unavailable

pytestmark = pytest.mark.slow

POLL = r"GET /\d+/(inbox|events)\.json"


def ids(things):
    """Of events or of their pointers, each once."""
    return list(dict.fromkeys(getattr(t, "message_id", None) or str(t.id) for t in things))


async def test_a_walk_goes_on_through_empty_pages_and_says_when_it_is_done(user):
    elsewhere = user.account.bucket(user.ben)
    for _ in range(3 * user.lanes.window):
        user.account.line(elsewhere, user.ben, "noise", type="Text")
    asked = user.mention()

    assert ids(await user.catch_up()) == ids([asked])


async def test_a_refused_position_resumes_after_the_last_polled_row(either):
    either.mention()
    await either.catch_up()
    missed = either.mention()
    either.lanes.signature = "rotated"

    assert ids(await either.catch_up()) == ids([missed])
    assert either.feed.gaps == []


@pytest.mark.parametrize("status", [400, 409])
async def test_with_no_polled_row_it_replays_all_since_the_first_run(start, status):
    pipeline = await start("token", first_run=False)
    for _ in range(2 * pipeline.lanes.window):
        pipeline.mention("from before the install")
    await pipeline.catch_up()
    missed = pipeline.mention()
    pipeline.server.fail("position=", status)

    assert ids(await pipeline.catch_up()) == ids([missed])


async def test_a_position_that_is_gone_is_reported_and_the_rest_is_read(either):
    either.mention("lost")
    either.lanes.epoch = (either.account.items or either.account.events)[-1].id
    kept = either.mention()

    assert ids(await either.catch_up()) == ids([kept])
    (gap,) = either.feed.gaps
    assert "after 2026-01-05 09:30 UTC may be missing" in gap


async def test_switching_from_the_inbox_to_the_feed_loses_nothing(pipeline):
    missed = pipeline.mention()
    pipeline.chat = pipeline.open(feed="events")

    assert ids(await pipeline.catch_up()) == ids([missed])
    assert pipeline.feed.checkpoint["source"].startswith("events")


@pytest.mark.parametrize(
    ("status", "response", "error", "wait"),
    [
        (502, {"text": "<h1>403 Forbidden</h1>", "content_type": "text/html"}, Unavailable, None),
        (200, {"text": "<h1>Hotel Wi-Fi</h1>", "content_type": "text/html"}, Unavailable, None),
        (200, {"text": '{"position": "p"}'}, Unavailable, None),
        (429, {"headers": {"Retry-After": "17"}}, Throttled, 17),
        (400, {"text": '{"reason": "invalid_filter"}', "times": 2}, SignInRefused, None),
        (404, {"headers": {"Reason": "Account Inactive"}}, SignInRefused, None),
    ],
)
async def test_a_failed_poll_names_its_kind_and_keeps_the_checkpoint(
    user, status, response, error, wait
):
    asked, checkpoint = user.mention(), user.feed.checkpoint
    user.server.fail(POLL, status, **response)

    with pytest.raises(error) as raised:
        await user.chat.listen(user.feed)

    assert getattr(raised.value, "retry_after", None) == wait
    assert user.feed.checkpoint == checkpoint
    assert ids(await user.catch_up()) == ids([asked])


async def test_a_bad_row_is_reported_and_spoils_no_other(user):
    user.lanes.offers_streams = False
    asked = user.mention()
    rows = [{"id": 1}, "?", asked.row | {"id": 2, "event_type": "poll.voted"}, asked.row]

    with respx.mock() as http:
        http.get(path__regex="events.json").respond(json={"events": rows, "position": "p"})
        http.route().pass_through()
        assert ids(await user.catch_up()) == ids([asked])

    assert [message_id for _, message_id, _ in user.feed.skipped] == ["1", ""]


async def test_what_is_said_while_basecamp_is_away_arrives_when_it_is_back(pipeline):
    await pipeline.world.go_away()
    asked = pipeline.mention()
    with pytest.raises(Unavailable):
        await pipeline.chat.listen(pipeline.feed)
    await pipeline.world.come_back()

    assert ids(await pipeline.catch_up()) == ids([asked])


async def test_a_pushed_mention_comes_at_once_and_only_its_poll_moves_the_checkpoint(start):
    pipeline = await start(first_run=False)
    async with pipeline.live():
        checkpoint = pipeline.feed.checkpoint
        asked = pipeline.mention()
        await pipeline.feed.until(lambda: pipeline.feed.messages)
        assert pipeline.feed.checkpoint == checkpoint

        pipeline.clock.advance(30)
        await pipeline.feed.until(lambda: pipeline.feed.checkpoint != checkpoint)

    assert [m.message_id for m in pipeline.feed.messages] == [str(asked.id)] * 2


async def next_backoff(pipeline):
    while (seconds := await pipeline.clock.sleeps.get()) == 30:  # that one is the poll's rest
        pass
    return seconds


@pytest.mark.parametrize("fault", ["drop", "disconnect", "silence", "nonsense"])
async def test_a_broken_socket_is_replaced(start, fault):
    pipeline = await start("token", first_run=False)
    async with pipeline.live() as stream:
        stream.frames.put_nowait({"identifier": stream.identifier, "message": {"id": "?"}})
        first = pipeline.mention()
        await pipeline.feed.until(lambda: pipeline.feed.messages)
        match fault:
            case "drop":
                stream.frames.put_nowait(None)
            case "disconnect":
                stream.disconnect("unauthorized")
            case "silence":
                stream.silent = True
                pipeline.clock.advance(7.5)
            case "nonsense":
                stream.frames.put_nowait(["?"])
        pipeline.clock.advance(await next_backoff(pipeline))
        await pipeline.lanes.subscribed.get()

        second = pipeline.mention()
        await pipeline.feed.until(lambda: len(pipeline.feed.messages) == 2)

    assert ids(pipeline.feed.messages) == ids([first, second])


async def test_with_no_socket_polling_alone_works_and_tries_grow_rarer(start):
    pipeline = await start("token", first_run=False)
    pipeline.lanes.offers_streams = False
    async with pipeline.feed.listening_to(pipeline.chat):
        asked, waits = pipeline.mention(), []
        for _ in range(4):
            waits.append(await next_backoff(pipeline))
            pipeline.clock.advance(waits[-1])
        pipeline.clock.advance(30)
        await pipeline.feed.until(lambda: pipeline.feed.messages)

    assert ids(pipeline.feed.messages) == ids([asked])
    assert waits[0] <= 1 < 4 <= waits[3]


async def test_a_rejected_subscription_is_not_tried_again_and_no_ticket_is_logged(start):
    pipeline = await start("token", first_run=False)
    pipeline.lanes.rejects_subscriptions = True
    pipeline.server.fail("GET /cable", 503)
    warned = asyncio.Event()

    def watch(logger, level, entry):
        if level == "warning":
            warned.set()
        return entry

    with capture_logs(processors=[watch]) as logs:
        async with pipeline.feed.listening_to(pipeline.chat):
            pipeline.clock.advance(await next_backoff(pipeline))
            await warned.wait()
            pipeline.mention()
            pipeline.clock.advance(120)
            await pipeline.feed.until(lambda: pipeline.feed.messages)

    assert sum("stream_ticket" in line for line in pipeline.server.requests) == 2
    assert "ticket-" not in str(logs)

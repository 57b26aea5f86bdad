import asyncio

import pytest
from aiohttp import web

from connector.chats.slack.listener import SECOND_TRY
from connector.ports import SignInRefused, Unavailable
from tests.support.slack.server import error, html_page, throttle
from tests.support.slack.workspace import BOT

HOUR, DAY = 3600, 86_400


@pytest.mark.parametrize("skew", [-30, 0, 30])
async def test_the_present_is_slacks_to_the_microsecond(chat, feed, world, server, clock, skew):
    world.workspace.skew = skew
    old = await world.say("Long before", ago=DAY)
    clock.advance(0.4)
    await world.say("Just before")
    await world.say("Just before, in a thread", thread=old.thread)

    async with feed.listening_to(chat):
        server.sockets.publish(server.sockets.events[0], first_attempt=1)
        await feed.heard(await world.say("Pushed"))
    await server.until(lambda: not server.sockets.open)
    await world.say("Swept")
    async with feed.listening_to(chat):
        pass

    assert feed.texts == ["Pushed", "Swept"]


async def test_a_sweep_finds_what_a_silent_socket_missed_and_replaces_it(
    chat, feed, world, server, clock
):
    async with feed.listening_to(chat):
        server.sockets.go_silent()
        said = await world.say("Anyone?")
        clock.advance(300)
        await feed.heard(said)
        await server.until(lambda: server.sockets.log == ["open", "open", "close"])
        await feed.heard(await world.say("Better"))


@pytest.mark.usefixtures("installed")
async def test_catch_up_covers_new_channels_older_threads_and_edits(
    chat, feed, world, server, clock
):
    older = await world.say("Last week", mention=False, ago=7 * DAY)
    edited = await world.say("Yesterday", mention=False, ago=DAY)
    await world.say("Top")
    await world.say("Reply", thread=older.thread)
    await world.say("Broadcast", thread=older.thread, subtype="thread_broadcast")
    world.workspace.edit(edited.channel, edited.message_id, text=f"<@{BOT}> Edited")
    for kind in ("private_channel", "im", "mpim"):
        await world.say(kind, channel=world.workspace.add_channel(kind))
    await server.sockets.aclose()
    server.methods.page_size = 1
    clock.advance(30 * DAY)

    async with feed.listening_to(chat):
        assert [m.text for m in feed.messages] == [
            *["Top", "Reply", "Broadcast", "Edited"],
            *["private_channel", "im", "mpim"],
        ]


async def test_beyond_the_horizon_only_remembered_threads_are_read(chat, feed, world, server):
    known, unknown = [await world.say("Old", mention=False, ago=20 * DAY) for _ in range(2)]
    async with feed.listening_to(chat):
        await feed.heard(await world.say("Live", thread=known.thread))
    await server.until(lambda: not server.sockets.open)
    await world.say("Found", thread=known.thread)
    await world.say("Out of sight", thread=unknown.thread)

    async with feed.listening_to(chat):
        assert feed.texts == ["Live", "Found"]


@pytest.mark.usefixtures("installed")
async def test_a_message_that_reaches_history_late_is_still_found(chat, feed, world, clock):
    clock.advance(HOUR)
    async with feed.listening_to(chat):
        await world.say("Late", ago=50)
    async with feed.listening_to(chat):
        assert feed.texts == ["Late"]


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    "fault",
    [
        lambda: html_page(502),
        lambda: html_page(200),
        lambda: error("invalid_cursor"),
        lambda: error("never_seen_before"),
        lambda: web.json_response({"ok": True}),
        lambda: web.json_response([1]),
        lambda: web.Response(text="upstream error"),
        lambda: web.Response(text="{", content_type="application/json"),
    ],
)
async def test_a_failed_page_is_read_again_by_the_next_run(chat, feed, world, server, clock, fault):
    await world.say("Hello", thread=(await world.say("Hi", mention=False)).thread)
    await server.sockets.aclose()
    clock.advance(HOUR)
    server.fail("conversations.replies", fault())

    async with feed.listening_to(chat):
        assert (feed.texts, [*feed.channel_errors]) == ([], [world.channel])
    async with feed.listening_to(chat):
        assert (feed.texts, feed.channel_errors) == (["Hello"], {})


@pytest.mark.usefixtures("installed")
async def test_a_channel_that_cannot_be_read_keeps_its_own_floor_and_the_socket(
    chat, feed, world, server, clock
):
    broken = await world.add_broken_channel()
    clock.advance(HOUR)
    await world.say("Locked away", channel=broken, ago=600)

    async with feed.listening_to(chat):
        assert "no_permission" in feed.channel_errors[broken]
        assert "no_permission" in next(f.detail for f in await chat.check() if not f.ok)
        clock.advance(SECOND_TRY)
        await feed.until(lambda: feed.sweeps == 3)
        assert server.sockets.log == ["open", "close", "open"]  # the first run's, and this one
        world.workspace.channels[broken].error = None
        clock.advance(300)
        await feed.until(lambda: feed.sweeps == 4)

    assert (feed.texts, feed.channel_errors) == (["Locked away"], {})


@pytest.mark.parametrize("settings", [{"channels": ["#Ops"]}])
async def test_only_served_channels_are_swept_and_a_new_name_changes_nothing(
    chat, feed, world, server
):
    ops = world.workspace.add_channel(name="ops")
    await world.add_broken_channel()
    async with feed.listening_to(chat):
        assert all(finding.ok for finding in await chat.check())
    world.workspace.channels[ops].name = "operations"
    await world.say("Hello", channel=ops)
    await server.sockets.aclose()

    async with feed.listening_to(chat):
        assert (feed.texts, feed.channel_errors) == (["Hello"], {})
    assert {call["channel"] for call in server.called("conversations.history")} == {ops}


@pytest.mark.usefixtures("installed")
async def test_waiting_work_waits_only_for_its_own_thread(chat, feed, world, server, clock):
    for _ in range(100):
        last = world.workspace.add_channel()
    clock.advance(HOUR)
    asked = await world.say("Deploy", channel=last, ago=60)
    await world.say("stop", channel=last, thread=asked.thread, ago=30)
    feed.waiting = [(last, asked.thread)]
    listener = asyncio.create_task(chat.listen(feed))

    await clock.next_pause()  # the sweep has used up its first minute's calls
    assert (feed.waiting, feed.texts, feed.sweeps) == ([], ["Deploy", "stop"], 1)
    listener.cancel()
    await asyncio.wait([listener])


@pytest.mark.usefixtures("installed")
async def test_work_that_begins_to_wait_during_a_long_sweep_goes_first(
    chat, feed, world, server, clock
):
    clock.advance(HOUR)
    for _ in range(60):
        asked = await world.say("Deploy", ago=60)
        await world.say("Now", thread=asked.thread, ago=30)
    server.fail("conversations.replies", first := asyncio.Event())
    listener = asyncio.create_task(chat.listen(feed))
    await server.until(lambda: server.called("conversations.replies"))

    feed.waiting = [(asked.channel, asked.thread)]  # as when the socket brings a missed event
    first.set()
    await server.until(lambda: len(server.called("conversations.replies")) >= 3)

    assert feed.waiting == []
    listener.cancel()
    await asyncio.wait([listener])


@pytest.mark.usefixtures("installed")
async def test_a_swept_request_waits_only_for_its_own_channel(chat, feed, world, server, clock):
    world.workspace.add_channel()
    clock.advance(HOUR)
    asked = await world.say("Deploy", ago=60)
    server.fail("conversations.history", first := asyncio.Event(), asyncio.Event())
    listener = asyncio.create_task(chat.listen(feed))
    await server.until(lambda: server.called("conversations.history"))

    feed.waiting = [(asked.channel, asked.thread)]
    first.set()
    await server.until(lambda: len(server.called("conversations.history")) == 2)
    assert feed.waiting == []
    listener.cancel()
    await asyncio.wait([listener])


async def test_a_first_run_in_many_channels_opens_its_socket_at_once(chat, feed, world, server):
    for _ in range(100):
        world.workspace.add_channel()
    listener = asyncio.create_task(chat.listen(feed))

    await server.until(lambda: server.sockets.open)
    await feed.heard(await world.say("Hello"))
    listener.cancel()
    await asyncio.wait([listener])


@pytest.mark.usefixtures("installed")
async def test_a_channel_that_the_bot_just_left_does_not_stop_the_rest(chat, feed, world, server):
    await world.say("Hello", channel=world.workspace.add_channel())
    server.fail("conversations.history", error("not_in_channel"))

    async with feed.listening_to(chat):
        assert feed.texts == ["Hello"]


@pytest.mark.usefixtures("installed")
async def test_a_rate_limit_is_waited_out_without_starting_over(chat, feed, world, server, clock):
    second = world.workspace.add_channel()
    server.fail("conversations.history", None, throttle(90))
    listener = asyncio.create_task(chat.listen(feed))

    for _ in range(3):
        assert await clock.next_pause() == 30
        turns = feed.turns
        clock.advance(30)
    await feed.until(lambda: feed.sweeps == 2)
    listener.cancel()
    await asyncio.wait([listener])

    assert feed.turns > turns
    read = [call["channel"] for call in server.called("conversations.history")]
    assert read == [world.channel, second, second]


@pytest.mark.usefixtures("installed")
async def test_a_sweep_paces_itself(chat, feed, world, server, clock):
    for _ in range(59):
        world.workspace.add_channel()
    listener = asyncio.create_task(chat.listen(feed))

    await clock.next_pause()
    assert len(server.called("conversations.history")) == 45
    clock.advance(60)
    await feed.until(lambda: feed.sweeps == 2)
    listener.cancel()
    await asyncio.wait([listener])

    assert len(server.called("conversations.history")) == 60


@pytest.mark.usefixtures("installed")
async def test_an_app_without_group_chat_scopes_still_sweeps(chat, feed, world, server):
    server.scopes -= {"mpim:read", "mpim:history"}
    await world.say("Hello")

    async with feed.listening_to(chat):
        assert feed.texts == ["Hello"]


async def test_a_revoked_bot_token_is_named(chat, feed, server, clock):
    listener = asyncio.create_task(chat.listen(feed))
    await feed.until(lambda: feed.caught_up)
    server.bot_token = "xoxb-another"
    clock.advance(300)

    with pytest.raises(SignInRefused, match=r"invalid_auth.*chat\.slack\.bot_token"):
        await listener


async def test_slack_going_away_is_noticed_at_once_and_nothing_is_lost(chat, feed, world):
    listener = asyncio.create_task(chat.listen(feed))
    await feed.until(lambda: feed.caught_up)

    await world.go_away()
    await world.say("Hello")
    with pytest.raises(Unavailable):
        await listener
    await world.come_back()

    async with feed.listening_to(chat):
        assert feed.texts == ["Hello"]

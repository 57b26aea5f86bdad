"""The socket, and what its events mean."""

import asyncio

import pytest
from structlog.testing import capture_logs

from connector.chats.slack import blocks
from connector.errors import LedgerError
from connector.ports import SignInRefused
from connector.rules.message import Withdrawal
from tests.support.slack.server import html_page
from tests.support.slack.workspace import BOT


async def all_acknowledged(server):
    await server.until(lambda: len(server.sockets.acknowledged) == len(server.sockets.events))


async def test_both_events_a_retry_and_the_sweep_are_one_message(chat, feed, world, server, clock):
    async with feed.listening_to(chat):
        checkpoint = feed.checkpoint
        clock.advance(10)
        await world.say("Hello")
        server.sockets.publish(server.sockets.events[0], first_attempt=2)
        await all_acknowledged(server)
        assert feed.checkpoint == checkpoint
        clock.advance(290)
        await feed.until(lambda: feed.sweeps == 2)

    assert feed.messages == [feed.messages[0]] * 4
    assert feed.messages[0].sender_name == "ana"
    assert server.sockets.log.count("open") == 1


async def test_an_event_that_could_not_be_stored_is_not_acknowledged(chat, feed, world, server):
    async def broken(events):
        raise LedgerError("the disk is full")

    listener = asyncio.create_task(chat.listen(feed))
    await feed.until(lambda: feed.caught_up)
    feed.deliver = broken
    await world.say("Hello")

    with pytest.raises(LedgerError):
        await listener
    await server.until(lambda: not server.sockets.open)
    assert server.sockets.acknowledged == []


async def test_a_slow_name_does_not_hold_up_the_acknowledgement(chat, feed, world, server, clock):
    server.fail("users.info", asyncio.Event())
    async with feed.listening_to(chat):
        await world.say("Hello")
        await server.until(lambda: server.called("users.info"))
        clock.advance(0.25)
        await all_acknowledged(server)

    assert feed.messages[0].sender_name == world.people["ana"]


async def test_each_thread_of_a_direct_chat_is_its_own(chat, feed, world):
    direct = {"channel": world.workspace.add_channel("im"), "mention": False}
    async with feed.listening_to(chat):
        first = await world.say("apple", **direct)
        second = await world.say("pear", **direct)
        await feed.heard(await world.say("which?", thread=first.thread, **direct))

    assert [(m.thread, m.addressed, m.opens_thread) for m in feed.messages] == [
        (first.message_id, True, True),
        (second.message_id, True, True),
        (first.message_id, True, False),
    ]


async def test_an_edit_that_adds_the_mention_keeps_the_id_and_takes_its_time(
    chat, feed, world, server, clock
):
    async with feed.listening_to(chat):
        said = await world.say("Look", mention=False)
        clock.advance(2)
        world.workspace.edit(said.channel, said.message_id, text=f"Look <@{BOT}>")
        await all_acknowledged(server)

    before, *after = feed.messages
    assert not before.addressed
    assert {(m.message_id, m.thread, m.text, m.addressed) for m in after} == {
        (said.message_id, said.thread, "Look", True)
    }
    assert (after[0].made_at - before.made_at).total_seconds() == 2


async def test_a_deletion_is_a_withdrawal_even_if_replies_remain(chat, feed, world, server):
    async with feed.listening_to(chat):
        parent = await world.say("One")
        reply = await world.say("Two", thread=parent.thread)
        for said in (parent, reply):
            world.workspace.delete(said.channel, said.message_id)
        await all_acknowledged(server)

    assert feed.events[-2:] == [Withdrawal(s.channel, s.message_id) for s in (parent, reply)]


async def test_bots_are_marked_and_our_own_posts_left_out(chat, feed, world, server):
    async with feed.listening_to(chat):
        for author in (
            {"user": BOT, "bot_id": "B0BOT"},
            {"user": "U0APP", "bot_id": "B0APP"},
            {"subtype": "bot_message", "bot_id": "B0OLD"},
        ):
            world.workspace.post(world.channel, f"<@{BOT}> go", **author)
        await all_acknowledged(server)

    assert {(m.sender, m.from_bot) for m in feed.messages} == {("B0APP", True), ("B0OLD", True)}


async def test_nonsense_is_acknowledged_logged_and_skipped(chat, feed, world, server):
    sound = {"type": "message", "channel": world.channel, "user": "U0ANA"}
    async with feed.listening_to(chat):
        with capture_logs() as logs:
            for frame in ("<html>", "[]", '{"type": "news"}'):
                await server.sockets.open[0].send_str(frame)
            for event in (None, {"type": "news"}, sound, sound | {"ts": "soon"}):
                server.sockets.publish(event)
            await world.say("Still here")
            await all_acknowledged(server)

    assert feed.texts == ["Still here"]
    assert sum(line["event"].startswith("skipped") for line in logs) == 5
    assert [place for *place, _ in feed.skipped] == [[world.channel, ""], [world.channel, "soon"]]


async def test_a_message_that_we_fail_on_is_reported_and_spoils_no_other(
    chat, feed, world, monkeypatch
):
    monkeypatch.setattr(blocks, "render_card", lambda card: 1 / 0)
    async with feed.listening_to(chat):
        bad = await world.say("Secret", attachments=[{}])
        await feed.heard(await world.say("Still here"))

    assert feed.texts == ["Still here"]
    assert set(feed.skipped) == {
        (bad.channel, bad.message_id, "it could not be converted (ZeroDivisionError)")
    }


@pytest.mark.parametrize("reason", ["warning", "refresh_requested", "too_many_websockets", "new"])
async def test_a_disconnect_brings_a_new_socket_and_a_sweep(chat, feed, world, server, reason):
    async with feed.listening_to(chat):
        await server.sockets.disconnect(reason)
        await feed.until(lambda: feed.sweeps == 2)
        await feed.heard(await world.say("Hello"))
        await server.until(lambda: len(server.sockets.log) == 3)

        assert len(server.sockets.open) == 1
        if reason == "warning":
            assert server.sockets.log == ["open", "open", "close"]


async def test_socket_mode_switched_off_is_for_the_operator(chat, feed, server):
    listener = asyncio.create_task(chat.listen(feed))
    await feed.until(lambda: feed.caught_up)

    await server.sockets.disconnect("link_disabled")

    with pytest.raises(SignInRefused, match="Socket Mode is off"):
        await listener
    assert len(server.called("apps.connections.open")) == 1


@pytest.mark.usefixtures("installed")
async def test_a_refused_app_token_is_named_after_a_sweep(chat, feed, world, server):
    server.app_token = "xapp-another"
    await world.say("Hello")

    with pytest.raises(SignInRefused, match=r"chat\.slack\.app_token") as refusal:
        await chat.listen(feed)

    assert "stand-in" not in str(refusal.value)
    assert feed.texts == ["Hello"]


async def test_sweeps_go_on_while_the_socket_backs_off(chat, feed, world, server, clock):
    server.fail("apps.connections.open", *(html_page(502) for _ in range(20)))
    async with feed.listening_to(chat):
        said = await world.say("Hello")
        pauses = []
        for _ in range(10):
            pauses.append(await clock.next_pause())
            clock.advance(pauses[-1])
        await feed.heard(said)

    assert pauses == [1, 2, 4, 8, 16, 32, 60, 60, 60, 60]
    assert server.sockets.log == []

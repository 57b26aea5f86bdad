"""What was said while the connector was down, or while one channel was out of reach."""

import asyncio

import pytest

from connector.chats.discord.listener import POLL
from connector.ports import Edit, Reaction, SignInRefused, Unavailable
from tests.support.discord.guild import (
    FORUM,
    GUILD,
    HISTORY,
    PRIVATE_THREAD,
    VIEW,
    VOICE,
)
from tests.support.discord.server import LOST, error

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("installed")]

DAY = 86_400


async def test_mentions_are_found_in_every_kind_of_place(world, guild, harness, feed, clock):
    forum, voice = guild.add_channel("help", FORUM), guild.add_channel("lounge", VOICE)
    kinds = {"active": {}, "archived": {}, "private": {"kind": PRIVATE_THREAD}}
    threads = {name: guild.add_thread(world.channel, **kind) for name, kind in kinds.items()}
    said = [await world.say(name, thread=thread) for name, thread in threads.items()]
    said += [
        await world.say("channel"),
        await world.say("forum", channel=forum, thread=guild.add_thread(forum)),
        await world.say("voice", channel=voice),
    ]
    for thread in (threads["archived"], threads["private"], said[4].thread):
        guild.archive(thread)
    clock.advance(DAY)

    await harness.catch_up()

    found = {(m.channel, m.thread, m.message_id) for m in feed.messages if m.addressed}
    assert found == {(each.channel, each.thread, each.message_id) for each in said}


async def test_an_allowed_persons_very_first_direct_chat_is_found(
    world, guild, harness, feed, server
):
    feed.allowed.add(world.people["ben"])
    direct = guild.direct_chat(world.people["ben"])
    for text in ("Hello", "Are you there?"):
        await world.say(text, by="ben", mention=False, channel=direct)

    assert await harness.catch_up() == ["Hello", "Are you there?"]
    await harness.catch_up()

    assert {(m.channel, m.thread, m.opens_thread) for m in feed.messages} == {
        (direct, direct, False)
    }
    assert len(server.called("open_direct_chat")) == 1


async def test_a_backlog_of_many_pages_comes_whole_and_in_order(world, guild, harness, clock):
    texts = [f"number {n}" for n in range(250)]
    for text in texts:
        await world.say(text)
    for kind in ({}, {"kind": PRIVATE_THREAD}):
        threads = [guild.add_thread(world.channel, **kind) for _ in range(105)]
        await world.say(f"oldest of {kind}", thread=threads[0])
        for thread in threads:
            clock.advance(1)
            guild.archive(thread)

    found = await harness.catch_up()

    assert (found[:250], len(found)) == (texts, 252)


async def test_a_thread_that_is_reopened_during_the_sweep_is_not_missed(
    world, guild, harness, server
):
    thread = guild.add_thread(world.channel)
    await world.say("Asked, and archived", thread=thread)
    guild.archive(thread)

    async def reopen():
        guild.archive(thread, archived=False)

    server.fail("archived_public", reopen)

    assert await harness.catch_up() == ["Asked, and archived"]


async def test_quiet_and_unserved_channels_are_not_read(world, guild, harness, server):
    quiet, other = guild.add_channel("quiet"), guild.add_channel("other")
    world.settings["channels"] = ["#General", quiet]
    await world.say("Served")
    await world.say("Not served", channel=other)

    assert await harness.catch_up() == ["Served"]
    assert {call.channel for call in server.called("history")}.isdisjoint([quiet, other])

    guild.channels[world.channel]["name"] = "renamed"
    await world.say("Still served")
    assert await harness.catch_up() == ["Served", "Still served"]


@pytest.mark.parametrize(
    ("denied", "said"), [(HISTORY, "lacks Read Message History in #general"), (VIEW, "no longer")]
)
async def test_a_channel_that_cannot_be_read_stops_no_other_and_is_caught_up_later(
    world, guild, harness, feed, clock, server, denied, said
):
    await world.say("In the closed one")
    await world.say("In the open one", channel=guild.add_channel("open"))
    guild.deny(world.channel, denied)
    for _ in range(2):
        clock.advance(DAY)
        assert await harness.catch_up() == ["In the open one"]
    assert said in feed.channel_errors[world.channel]
    assert 403 not in {call.status for call in server.calls}  # too many of these earn a ban

    guild.deny(world.channel, 0)

    assert await harness.catch_up() == ["In the open one", "In the closed one"]
    assert feed.channel_errors == {}


async def test_a_hidden_channel_is_no_error_for_long(world, guild, harness, feed, clock):
    guild.deny(guild.add_channel("never seen"), VIEW)
    guild.deny(world.channel, VIEW)
    await harness.catch_up()
    assert [*feed.channel_errors] == [world.channel]

    clock.advance(8 * DAY)
    await harness.catch_up()

    assert feed.channel_errors == {}


@pytest.mark.parametrize("call", ["history", "channels"])
async def test_a_server_error_is_reported_and_tried_again_soon(
    world, guild, harness, feed, clock, server, call
):
    new = guild.add_channel("new")
    await world.say("Not lost", channel=new)
    clock.advance(DAY)
    server.fail(call, error(500), channel=new if call == "history" else None)

    async with harness.listening():
        assert ([*feed.channel_errors], feed.texts) in (([new], []), ([f"server {GUILD}"], []))
        await harness.sweep_after(POLL)

    assert (feed.channel_errors, feed.texts, server.gateway.sign_ins) == ({}, ["Not lost"], 2)


async def test_an_outage_leaves_the_checkpoint_alone(world, harness, feed, server):
    await world.say("Kept")
    before = feed.checkpoint
    server.fail("history", LOST, LOST, channel=world.channel)  # aiohttp tries a read twice

    with pytest.raises(Unavailable, match="cannot reach Discord"):
        await harness.chat.listen(feed)

    assert feed.checkpoint == before
    assert await harness.catch_up() == ["Kept"]


async def test_edits_and_answers_from_while_we_were_down_are_found(world, harness, feed):
    question = harness.post(await harness.ask(), "May I?")
    feed.questions.append((question.to, (await harness.chat.send(question)).message_id))
    for emoji in ("🎉", "👍🏽"):
        await world.react((await world.posts())[0], emoji)
    await world.edit(await world.say("Build 24"), "Build 42")

    await harness.catch_up()

    assert [e.text for e in feed.events if isinstance(e, Edit)] == ["Build 42"]
    assert [(e.sender, e.emoji) for e in feed.events if isinstance(e, Reaction)] == [
        (world.people["ana"], "👍🏽")
    ]


async def test_no_thread_waits_for_a_slow_sweep_and_each_keeps_its_order(
    world, harness, feed, server
):
    waiting, busy = await world.say("Left over"), await world.say("First")
    await world.say("stop", thread=waiting.thread)
    await world.say("Second", thread=busy.thread)
    feed.waiting.append((waiting.channel, waiting.thread))
    server.fail("guilds", asyncio.Event().wait)

    async with asyncio.TaskGroup() as tasks:
        listening = tasks.create_task(harness.chat.listen(feed))
        await server.until(lambda: server.called("guilds"))
        assert (feed.waiting, "stop" in feed.texts) == ([], True)
        await harness.heard(await world.say("Third", thread=busy.thread))
        listening.cancel()

    assert feed.texts[-2:] == ["Second", "Third"]


async def test_nothing_is_read_without_the_intent_or_with_a_revoked_token(harness, feed, server):
    server.routes.has_intent = False
    with pytest.raises(SignInRefused, match="Message Content intent is off; switch it on"):
        await harness.chat.listen(feed)
    server.token = "reset"
    with pytest.raises(SignInRefused, match="refuses the token"):
        await harness.chat.listen(feed)

    assert (server.gateway.sign_ins, server.called("history")) == (1, [])

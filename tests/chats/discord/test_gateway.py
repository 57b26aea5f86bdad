"""The live lane, with the real discord.py."""

import asyncio
import threading
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from connector.chats.discord import sign_ins
from connector.chats.discord.listener import POLL
from connector.chats.discord.settings import DiscordSettings
from connector.ports import Choice, Edit, Reaction, SignInRefused, Withdrawal
from connector.testing import MemoryNotes
from tests.support.discord.guild import BOT

pytestmark = pytest.mark.slow


async def test_live_events_never_move_the_checkpoint(world, harness, feed):
    async with harness.listening():
        checkpoint = feed.checkpoint
        await harness.heard(await world.say("Live"))

    assert (feed.checkpoint, feed.sweeps) == (checkpoint, 1)


async def test_a_dropped_socket_is_resumed_and_a_lost_session_is_swept(
    world, harness, feed, server
):
    gateway = server.gateway
    async with harness.listening():
        await gateway.drop()
        await harness.heard(await world.say("Replayed"))
        assert (gateway.sign_ins, gateway.resumes, feed.sweeps) == (1, 1, 1)

        gateway.silent = True
        said = await world.say("Only in the history")
        await gateway.drop(resumable=False)
        await harness.heard(said)

    assert gateway.sign_ins == 2


async def test_a_silent_socket_is_replaced_and_a_quiet_one_is_not(world, harness, server, clock):
    async with harness.listening():
        clock.advance(10)
        await harness.heard(await world.say("Heard"))
        for _ in range(2):
            await harness.sweep_after(300)
        assert len(server.called("gateway")) == 2  # to connect, and to sign in

        server.gateway.silent = True
        clock.advance(10)
        said = await world.say("Unheard")
        await harness.sweep_after(300)
        await harness.heard(said)
        await server.until(lambda: server.gateway.sign_ins == 2)


async def test_a_crash_loop_runs_out_of_sign_ins_and_polls(world, harness, server, monkeypatch):
    monkeypatch.setattr(sign_ins, "BURST", 2)
    for _ in range(3):
        await harness.catch_up()

    async with harness.listening():
        said = await world.say("Polled")
        await harness.sweep_after(POLL)
        await harness.heard(said)
        assert server.gateway.sign_ins == 2
        assert [f.check for f in await harness.chat.check() if not f.ok] == ["gateway"]

        await harness.sweep_after(sign_ins.REFILL.total_seconds())
        await server.until(lambda: server.gateway.sign_ins == 3)


async def test_the_librarys_own_sign_ins_are_rationed_too(harness, feed, server, monkeypatch):
    monkeypatch.setattr(sign_ins, "BURST", 1)
    async with harness.listening():
        await server.gateway.drop(resumable=False)
        await feed.until(lambda: feed.sweeps > 1)

    assert server.gateway.sign_ins == 1
    for heartbeat in [each for each in threading.enumerate() if "keep-alive" in each.name]:
        heartbeat.join(10)
        assert not heartbeat.is_alive()


async def test_no_day_has_as_many_sign_ins_as_discord_allows(clock):
    notes, count = MemoryNotes(), 0
    for second in range(0, 86_400, 30):
        now = clock.now() + timedelta(seconds=second)
        if await sign_ins.SignIns(notes).left(now, remaining=1000):
            await sign_ins.SignIns(notes).count(now)
            count += 1

    assert 600 < count < 700
    assert await sign_ins.SignIns(MemoryNotes()).left(now, remaining=100) == 0


async def test_a_gateway_that_keeps_dropping_us_is_left_for_a_while(harness, feed, server):
    with capture_logs() as logged:
        async with harness.listening():
            server.gateway.close_with = 4000
            await server.gateway.drop()
            await feed.until(lambda: feed.sweeps > 1)

    assert "keeps dropping" in logged[0]["why"]
    assert server.gateway.resumes < 20


@pytest.mark.parametrize(("code", "said"), [(4004, "token"), (4014, "intent")])
async def test_a_refusal_by_the_gateway_says_what_to_do(harness, feed, server, code, said):
    server.gateway.close_with = code

    with pytest.raises(SignInRefused, match=said):
        await asyncio.wait_for(harness.chat.listen(feed), 30)


def test_the_token_follows_no_address_in_the_clear_and_none_off_a_local_api():
    local = DiscordSettings(token="t", base_url="http://127.0.0.1:1")
    hosted = local.model_copy(update={"base_url": "https://api.example"})
    addresses = ["ws://127.0.0.1:1", "wss://gateway.example", "ws://gateway.example"]

    assert [*map(local.may_follow, addresses)] == [True, False, False]
    assert [*map(hosted.may_follow, addresses)] == [False, True, False]


async def test_an_event_that_makes_no_sense_stops_nothing(world, harness, feed, server):
    async with harness.listening():
        odd = await world.say("secret words", author={"id": "nobody"})
        server.gateway.publish("MESSAGE_DELETE", [])
        server.gateway.publish("GUILD_CREATE", {})  # which discord.py itself cannot read
        await harness.heard(await world.say("After it"))

    assert feed.skipped[0] == (
        world.channel,
        odd.message_id,
        "its field `author` is not as Discord documents it",
    )
    assert (len(feed.skipped), server.gateway.sign_ins) == (2, 1)


async def test_only_an_edit_that_adds_the_mention_makes_a_request(
    world, guild, harness, feed, clock
):
    pinned = await world.say("Pinned later")
    await world.edit(pinned, "Edited long ago")
    plain = [guild.find((await world.say(t, mention=False)).message_id) for t in ("a", "b")]
    clock.advance(3600)

    async with harness.listening():
        clock.advance(1)
        guild.announce("MESSAGE_UPDATE", guild.find(pinned.message_id))
        guild.edit(plain[0], "yes")
        guild.edit(plain[1], f"<@{BOT}> Now for you")
        await feed.until(lambda: len(feed.events) == 3)

    assert [(m.text, m.made_at) for m in feed.messages] == [("Now for you", clock.now())]
    assert [e.text for e in feed.events if isinstance(e, Edit)] == ["yes", "Now for you"]


async def test_deletions_in_a_thread_name_its_channel(world, guild, harness, feed):
    thread = guild.add_thread(world.channel)
    async with harness.listening():
        said = await world.say("Never mind", thread=thread)
        guild.delete(guild.find(said.message_id))
        guild.announce("MESSAGE_DELETE_BULK", {"channel_id": thread, "ids": ["7", "8"]})
        await feed.until(lambda: len(feed.events) == 4)

    assert feed.events[1:] == [Withdrawal(world.channel, id) for id in (said.message_id, "7", "8")]


async def test_a_direct_chat_takes_lines_reactions_and_presses(world, guild, harness, feed, server):
    direct = guild.direct_chat(world.people["ana"])
    async with harness.listening():
        said = await world.say("Deploy it", mention=False, channel=direct)
        await feed.until(lambda: feed.texts == ["Deploy it"])
        await harness.chat.send(harness.post(feed.messages[0], "?", choices=(Choice("Go", "go"),)))
        (question,) = await world.posts(direct)
        await world.react(question, "👍")
        await world.press(question, "Go")
        await feed.until(lambda: len(feed.events) == 3)

    answers = [e for e in feed.events if isinstance(e, Reaction)]
    assert [(e.channel, e.sender_name, e.emoji or e.choice) for e in answers] == [
        (said.channel, "Ana", "👍"),
        (said.channel, "Ana", "go"),
    ]
    assert [call.arguments for call in server.called("acknowledge")] == [{"type": 6}]

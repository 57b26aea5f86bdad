"""No event, room or look-up stops the feed, and what it misses is read later or reported."""

import json
import re

import pytest
from aiohttp import web

from connector.chats.matrix import mentions
from connector.chats.matrix.backlog import KEPT_FOR
from connector.ports import Address
from tests.support.process import eventually


async def test_an_event_that_cannot_be_read_is_reported_and_the_next_is_read(
    world, bot, proxy, monkeypatch
):
    async def with_an_impossible_time(forward):
        answer = json.loads((await forward()).body)
        answer["rooms"]["join"][world.channel]["timeline"]["events"][0]["origin_server_ts"] = 2**53
        return web.json_response(answer)

    text_of = mentions.text_of
    monkeypatch.setattr(
        mentions, "text_of", lambda said, *us: text_of(said, *us) if "crash" not in said else 1 / 0
    )
    await bot.catch_up()
    timeless = await world.send(world.content("When?"))
    crashing = await world.send(world.content("Secret words") | {"crash": True})
    await world.send(world.content("") | {"formatted_body": "<soup>Soup</soup>"})
    await world.say("Next")
    proxy.spoil("/sync", with_an_impossible_time)

    await bot.catch_up()

    assert bot.mentions() == ["Soup", "Next"]
    assert bot.feed.skipped == [
        (world.channel, timeless, "its id, sender, type or time is not valid"),
        (world.channel, crashing, "reading it raised ZeroDivisionError"),
    ]


async def test_a_room_whose_gap_cannot_be_filled_waits_while_the_others_go_on(
    world, bot, proxy, small_syncs
):
    other = await world.create_room("bot")
    await bot.catch_up()
    in_the_gap = await world.say("One")
    for text in ("Two", "Three", "Four"):
        await world.say(text)
    await world.say("Elsewhere", room=other)
    proxy.break_down("/messages")

    await bot.catch_up()
    assert set(bot.mentions()) == {"Two", "Three", "Four", "Elsewhere"}
    assert world.channel in bot.feed.channel_errors

    proxy.lasting.clear()
    await bot.restart()
    async with bot.listening():
        await bot.heard(in_the_gap.message_id)
    assert (bot.feed.channel_errors, bot.feed.gaps) == ({}, [])
    assert bot.feed.checkpoint["backlog"] == {}


async def test_a_look_up_that_fails_for_a_day_is_given_up_and_reported(world, bot, proxy):
    old = await world.say("Look", mention=False)
    await bot.catch_up()
    await world.edit(old, "Look at this")
    await world.say("Next")
    proxy.break_down("/event/")
    proxy.break_down("/state/m.room.member")

    await bot.catch_up()
    assert (set(bot.mentions()), bot.feed.gaps) == ({"Next"}, [])
    bot.clock.advance(KEPT_FOR + 1)
    await bot.catch_up()

    assert [world.channel in gap for gap in bot.feed.gaps] == [True]
    assert (bot.feed.channel_errors, bot.feed.checkpoint["backlog"]) == ({}, {})


async def test_a_server_that_pages_only_as_the_specification_requires(world, bot, proxy):
    async def without_tokens(forward):
        return web.json_response({"event": json.loads((await forward()).body)["event"]})

    proxy.lasting["/context/"] = without_tokens
    for misuse in ("m.thread?dir=b&limit=60&from=", "%22limit%22:+0"):
        proxy.break_down(misuse)
    await bot.catch_up()
    room = await world.create_room(invite=["bot"])
    root = await world.say("One", room=room)
    said = [await world.say(text, room=room, thread=root.thread) for text in ("Two", "Three")]
    await world.say("Four", room=room, thread=root.thread)
    await world.say("Five", room=room)

    await bot.catch_up()

    asked = Address(room, root.thread, said[1].message_id, world.people["ana"], {})
    assert bot.mentions() == ["One", "Two", "Three", "Four", "Five"]
    assert [message.text for message in await bot.chat.history(asked, 50)] == ["One", "Two"]
    assert [message.text for message in await bot.chat.channel_history(asked, 50)] == ["One"]


@pytest.mark.parametrize("ahead", [0, 1_000_000])
async def test_what_a_restored_server_puts_before_our_token_is_read(world, bot, ahead):
    await world.say("From before the install")
    await bot.catch_up()
    await world.say("Since the restore")
    room = await world.create_room(invite=["bot"])
    await world.say("In a new room", room=room)
    now = (await world.call("bot", "GET", "sync"))["next_batch"]
    bot.feed.checkpoint["since"] = re.sub(r"\d+", lambda n: str(int(n[0]) + ahead), now, count=1)

    await bot.catch_up()
    await bot.catch_up()

    assert bot.mentions() == ["Since the restore", "In a new room"]


async def test_a_lost_response_and_a_forbidden_search_give_one_answer(world, proxy, operator):
    async def lose_the_response(forward):
        await forward()
        return web.Response(status=502)

    async def is_sent_again():
        return proxy.count("/send/m.room.message/") == 2

    for search in ("/relations/", "/messages"):
        proxy.break_down(search, 403, "M_FORBIDDEN")
    proxy.spoil("/send/m.room.message/", lose_the_response)
    operator.configure(chat={"matrix": world.settings | {"homeserver": proxy.url}})
    run = await operator.start("--allow", world.people["ana"])

    await world.say("Hello")
    await eventually(is_sent_again)
    await operator.states("answered")

    assert await run.stop() == 0
    assert ["Hello" in post.text for post in await world.posts()] == [True]

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest
from aiohttp import web

from connector.clock import Clock
from connector.ports import Address, File, Refused, Throttled, TooLarge, Unavailable
from connector.rules.message import Attachment


@pytest.fixture
async def asked(world):
    said = await world.say("What changed?")
    return Address(said.channel, said.thread, said.message_id, world.people["ana"], {})


async def test_sending_again_after_a_lost_response_makes_no_copy(world, bot, proxy, asked):
    async def lose_response(forward):
        await forward()
        return web.Response(status=504)

    post = bot.post(asked, "Done")
    proxy.spoil("/send/", lose_response)

    with pytest.raises(Unavailable):
        await bot.chat.send(post)
    sent = await bot.chat.send(post)

    assert [post.message_id for post in await world.posts()] == [sent.message_id]


async def test_an_edit_that_a_deletion_overtakes_is_refused(world, bot, proxy, asked):
    sent = await bot.chat.send(bot.post(asked, "Working"))

    async def delete_first(forward):
        await world.delete(*await world.posts())
        return await forward()

    proxy.spoil("/send/", delete_first)

    with pytest.raises(Refused, match="deleted"):
        await bot.chat.edit(bot.post(asked, "Done"), sent.message_id)


@pytest.mark.parametrize("threaded", [True, False])
async def test_a_post_is_found_from_another_device_after_an_edit(world, bot, asked, threaded):
    post = bot.post(asked if threaded else replace(asked, thread=None), "Working")
    sent = await bot.chat.send(post)
    await bot.chat.edit(replace(post, text="Done"), sent.message_id)

    await bot.restart(token=None, user=world.bot.id, password=world.bot.password)

    assert (await bot.chat.find(post)).message_id == sent.message_id


async def test_the_search_for_a_post_ends_where_it_cannot_be(world, bot, proxy, asked, monkeypatch):
    monkeypatch.setattr("connector.chats.matrix.timeline.PAGE", 1)
    slightly_early = bot.post(asked, "Done", created_at=Clock().now() + timedelta(minutes=5))
    await bot.chat.send(slightly_early)
    for text in ("One", "Two"):
        await world.say(text, thread=asked.thread)
    much_later = bot.post(asked, "Done", created_at=Clock().now() + timedelta(hours=1))

    assert await bot.chat.find(much_later) is None
    assert proxy.count("/relations/") == 1
    assert await bot.chat.find(slightly_early)


async def test_a_new_ledgers_keys_are_not_taken_for_repeats(world, bot, asked):
    post = bot.post(asked, "First")
    other = await world.say("And now?")
    await bot.chat.send(post)

    to = replace(asked, thread=other.thread, message_id=other.message_id)
    await bot.chat.send(replace(post, to=to, text="Second"))

    assert [post.text for post in await world.posts()] == ["First", "Second"]


async def test_a_rate_limit_says_how_long_to_wait(world, bot, asked):
    limit = {"messages_per_second": 1, "burst_count": 1}
    path = f"v1/users/{world.bot.id}/override_ratelimit"
    await asyncio.to_thread(world.server.as_admin, "POST", path, limit)
    sent = []

    with pytest.raises(Throttled) as refusal:
        for _ in range(50):
            sent.append(await bot.chat.send(bot.post(asked, "Again")))

    assert 0 < refusal.value.retry_after <= 1
    assert len(await world.posts()) == len(sent)


async def test_a_limit_met_after_posting_does_not_claim_that_nothing_happened(bot, proxy, asked):
    proxy.answer("/event/", 429, {"errcode": "M_LIMIT_EXCEEDED"})

    with pytest.raises(Unavailable) as failure:
        await bot.chat.send(bot.post(asked, "May I?", expects_reply=True))

    assert not isinstance(failure.value, Throttled)


async def test_the_server_pings_the_asker_once_and_only_on_purpose(world, bot, asked):
    loud = f"@room ana {asked.sender}"
    quiet = await bot.chat.send(bot.post(asked, loud))
    meant = await bot.chat.send(bot.post(asked, "Finished", notify=True))
    for sent in (quiet, meant):
        await bot.chat.edit(bot.post(asked, loud, notify=True), sent.message_id)

    pings = await world.call("ana", "GET", "notifications", only="highlight")

    assert [ping["event"]["event_id"] for ping in pings["notifications"]] == [meant.message_id]


async def test_each_edit_lands_up_to_the_largest_part(world, bot, asked):
    post = bot.post(asked, "Working \ud83d")
    sent = await bot.chat.send(post)
    largest = bot.chat.split("語 <b> " * 20_000)[0]

    for text in ("Still working", largest):
        await bot.chat.edit(replace(post, text=text), sent.message_id)

    assert [post.text for post in await world.posts()] == [largest]


async def test_a_post_names_whom_it_pings_and_its_edit_pings_nobody_again(world, bot, asked):
    post = bot.post(asked, "May I?", mentions=(world.people["ben"], "schedule"))
    sent = await bot.chat.send(post)
    await bot.chat.edit(replace(post, text="Allowed"), sent.message_id)

    pings = await world.call("ben", "GET", "notifications", only="highlight")

    (ping,) = [ping["event"]["content"] for ping in pings["notifications"]]
    pill = f'<a href="https://matrix.to/#/{world.people["ben"]}">ben</a>'
    assert (ping["body"], ping["formatted_body"]) == ("ben: May I?", f"<p>{pill}: May I?</p>")


async def test_a_thread_whose_root_is_hidden_can_still_be_searched(world, bot, proxy):
    hidden = {"type": "m.room.history_visibility", "content": {"history_visibility": "joined"}}
    room = await world.create_room(invite=["bot"], initial_state=[hidden])
    root = await world.say("Before the bot came", room=room)
    await world.call("bot", "POST", f"join/{room}", {})
    await world.say("Earlier", room=room, thread=root.thread)
    await world.say("Elsewhere", room=room)
    said = await world.say("Help", room=room, thread=root.thread)
    post = bot.post(Address(room, root.thread, said.message_id, world.people["ana"], {}), "Done")

    assert await bot.chat.find(post) is None
    sent = await bot.chat.send(post)
    assert (await bot.chat.find(post)).message_id == sent.message_id
    assert [message.text for message in await bot.chat.history(post.to, 50)] == ["Earlier"]


async def test_a_files_name_survives_in_any_script(world, bot):
    name = "बिक्री.csv"
    async with bot.listening():
        asked = await bot.heard((await world.say("Read", file=(name, b"1"))).message_id)

    await bot.chat.send(bot.post(asked, name, file=File(name, b"2")))

    assert asked.attachments[0].name == (await world.events())[-1]["content"]["filename"] == name


async def test_a_picture_is_posted_as_one(world, bot, asked):
    await bot.chat.send(bot.post(asked, "plot.png", file=File("plot.png", b"pixels")))

    content = (await world.events())[-1]["content"]
    assert (content["msgtype"], content["info"]["mimetype"]) == ("m.image", "image/png")


async def test_a_file_past_the_servers_limit_is_refused_before_it_is_sent(bot, proxy, asked):
    proxy.answer("/media/config", 200, {"m.upload.size": 3})

    with pytest.raises(TooLarge, match="3 bytes"):
        await bot.chat.send(bot.post(asked, "a.txt", file=File("a.txt", b"four")))

    assert proxy.count("/upload") == 0


async def test_an_attachment_is_fetched_from_the_media_store_or_not_at_all(bot, proxy):
    for url in ("", f"{proxy.url}/file", "mxc://../config", "mxc://localhost/../../config"):
        with pytest.raises(Refused):
            await bot.chat.download(Attachment("a", None, {"url": url}), 100)
    assert proxy.requests == []

    with pytest.raises(Refused, match="M_NOT_FOUND"):
        await bot.chat.download(Attachment("a", None, {"url": "mxc://localhost/gone"}), 100)

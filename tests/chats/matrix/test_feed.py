import asyncio

import pytest
from structlog.testing import capture_logs

from connector.ports import Unavailable
from connector.rules.message import Edit, Message, Withdrawal
from connector.testing import address_of
from tests.support.matrix import in_thread

OVERFLOW = 8  # events that are more than a sync holds, under `small_syncs`


async def say_many(world, room=None):
    texts = [f"number {n}" for n in range(OVERFLOW)]
    for text in texts:
        await world.say(text, room=room)
    return texts


async def has_joined(world, room):
    return room in (await world.call("bot", "GET", "joined_rooms"))["joined_rooms"]


# Catching up


async def test_a_gap_is_filled_in_order_and_the_checkpoint_moves_last(world, bot, small_syncs):
    await bot.catch_up()
    texts = await say_many(world)
    deliveries, deliver = [], bot.feed.deliver

    async def record(events, checkpoint=None, *, more=False):
        deliveries.append((len(events), checkpoint is not None, more))
        await deliver(events, checkpoint, more=more)

    bot.feed.deliver = record
    await bot.catch_up()

    assert bot.mentions() == texts
    assert deliveries[:4] == [(4, False, True), (4, False, True), (0, True, True), (0, True, False)]


async def test_error_pages_are_an_outage_and_cost_no_mention(world, bot, proxy, small_syncs):
    await bot.catch_up()
    texts = await say_many(world)
    proxy.answer("/sync", 502, "<h1>403 Forbidden</h1>")
    proxy.answer("/sync", 200, "<h1>Sign in to the hotel's network</h1>")
    proxy.answer("/sync", 401, "<h1>Unauthorized</h1>")
    proxy.answer("/messages", 403, "<h1>Blocked</h1>")

    for _ in range(3):
        with pytest.raises(Unavailable):
            await bot.chat.listen(bot.feed)
    await bot.catch_up()

    assert (list(dict.fromkeys(bot.mentions())), bot.feed.gaps) == (texts, [])


async def test_mentions_from_before_the_bot_was_removed_are_read(world, bot, small_syncs):
    await bot.catch_up()
    texts = await say_many(world)
    await world.remove_bot()

    await bot.catch_up()

    assert bot.mentions() == texts


@pytest.mark.parametrize("change", [{"since": "nonsense"}, {"user": "@other:localhost"}])
async def test_a_useless_checkpoint_is_reported_and_reading_goes_on(world, bot, change):
    await bot.catch_up()
    bot.feed.checkpoint |= change

    async with bot.listening():
        await bot.heard((await world.say("Still there?")).message_id)

    assert ["reading from the present" in gap for gap in bot.feed.gaps] == [True]


async def test_a_mention_costs_one_sync_and_its_answer_one_put(world, bot, proxy):
    async def exchange():
        asked = await bot.heard((await world.say("Ping")).message_id)
        await bot.chat.send(bot.post(asked, "Pong"))
        return asked

    async with bot.listening():
        await exchange()
        proxy.requests.clear()
        asked = await exchange()

    assert (asked.sender_name, asked.opens_thread) == ("ana", True)
    assert proxy.count("/send/") == 1
    assert proxy.count("/sync") == len(proxy.requests) - 1


# What people do


async def test_an_edit_that_adds_the_mention_asks_in_the_originals_thread(world, bot):
    root = await world.say("The build is red", mention=False)
    said = await world.say("Look at it", thread=root.thread, mention=False)
    async with bot.listening():
        edit_id = await world.edit(said, "Look at it, please")
        asked = await bot.heard(said.message_id)

    (edit,) = [event for event in await world.events() if event["event_id"] == edit_id]
    assert (asked.text, asked.thread, asked.addressed) == ("Look at it, please", root.thread, True)
    assert round(asked.made_at.timestamp() * 1000) == edit["origin_server_ts"]


async def test_other_edits_ask_nothing(world, bot):
    old_mention = await world.say("Answered long ago")
    anas = await world.say("Not for the bot", mention=False)
    deleted = await world.say("Oops", mention=False)
    await bot.catch_up()
    await world.edit(old_mention, "Answered long ago, with a typo mended")
    await world.edit(anas, "Words in her mouth", by="ben")
    await world.edit(deleted, "Thought better of")
    await world.delete(deleted)

    await bot.catch_up()

    mended, withdrawal = bot.feed.events
    assert (type(mended), mended.message_id) == (Edit, old_mention.message_id)
    assert withdrawal == Withdrawal(world.channel, deleted.message_id)


async def test_corrections_count_in_a_catch_up_and_in_a_history(world, bot):
    await bot.catch_up()
    first = await world.say("Drop table A")
    await world.edit(first, "Drop table B")
    await world.edit(first, "Drop everything", by="ben")
    second = await world.say("Done yet?", thread=first.thread)

    await bot.catch_up()
    history = await bot.chat.history(address_of(await bot.heard(second.message_id)), 50)

    assert [(type(event), event.text) for event in bot.feed.events] == [
        (Message, "Drop table A"),
        (Edit, "Drop table B"),
        (Message, "Done yet?"),
    ]
    assert [message.text for message in history] == ["Drop table B"]


async def test_a_sticker_and_a_poll_are_quoted_but_ask_for_nothing(world, bot):
    await bot.catch_up()
    poll = {"org.matrix.msc1767.text": "Ship it?\n1. Yes\n2. No"}
    root = await world.send(poll, kind="org.matrix.msc3381.poll.start")
    under = {"m.relates_to": {"rel_type": "m.thread", "event_id": root}}
    await world.send({"body": "a shrug", "url": "mxc://x/y"} | under, kind="m.sticker")
    asked = await world.say("Which won?", thread=root)

    await bot.catch_up()
    history = await bot.chat.history(address_of(await bot.heard(asked.message_id)), 50)

    assert [event.text for event in bot.feed.events] == ["Which won?"]
    assert [each.text for each in history] == [
        "[A poll]\nShip it?\n1. Yes\n2. No",
        "[A sticker: a shrug]",
    ]


async def test_messages_sent_at_the_same_moment_are_all_in_the_history(world, bot):
    root = await world.say("Opening")
    async with bot.listening():
        await asyncio.gather(*(world.say(str(n), thread=root.thread) for n in range(4)))
        *earlier, last = [event["event_id"] for event in (await world.events())[-5:]]
        history = await bot.chat.history(address_of(await bot.heard(last)), 50)

    assert [message.message_id for message in history] == earlier


async def test_a_reply_opens_a_thread_whose_history_has_the_alert_it_replies_to(world, bot):
    alert = await world.send({"msgtype": "m.notice", "body": "Disk full"}, by="ben")
    reply = world.content("Fix this") | {"m.relates_to": {"m.in_reply_to": {"event_id": alert}}}
    async with bot.listening():
        asked = await bot.heard(await world.send(reply))

    history = await bot.chat.history(address_of(asked), 50)

    assert (asked.opens_thread, asked.reply_to) == (True, alert)
    assert [(message.text, message.from_bot) for message in history] == [("Disk full", True)]


async def test_notices_and_other_connectors_posts_are_from_bots(world, bot):
    async with bot.listening():
        await world.send(world.content("A notice") | {"msgtype": "m.notice"})
        await world.send(world.content("A ping") | {"chat_connector.post": "x"})
        await bot.heard((await world.say("A person")).message_id)

    assert [message.from_bot for message in bot.feed.messages] == [True, True, False]


async def test_a_borrowed_name_does_not_change_the_sender(world, bot):
    ben = world.people["ben"]
    async with bot.listening():
        await bot.heard((await world.say("Hello", by="ben")).message_id)
        member = {"membership": "join", "displayname": "ana"}
        await world.call("ben", "PUT", f"rooms/{world.channel}/state/m.room.member/{ben}", member)
        await bot.heard((await world.say("Deploy", by="ben")).message_id)

    assert [(m.sender, m.sender_name) for m in bot.feed.messages] == [(ben, "ben"), (ben, "ana")]


async def test_odd_messages_do_not_stop_the_next(world, bot):
    plain = {"msgtype": "m.text", "body": "Bot, stop", "m.mentions": {"user_ids": [world.bot.id]}}
    async with bot.listening():
        await world.send({"msgtype": "m.file", "body": "x", "info": [], "url": 2})
        await world.send(plain | {"m.new_content": 3, "formatted_body": None})
        await world.send({"body": 1}, kind="m.room.encrypted", by="ben")
        await bot.heard((await world.say("Next")).message_id)

    assert bot.mentions() == ["stop", "Next"]


async def test_only_the_mention_is_taken_from_a_request_that_uses_the_bots_name(world, bot):
    listed = {"msgtype": "m.text", "m.mentions": {"user_ids": [world.bot.id]}}
    async with bot.listening():
        first = await world.send(listed | {"body": f"{world.bot.id} bot farms are bad"})
        reply = {"m.relates_to": {"m.in_reply_to": {"event_id": first}}}
        await world.send(listed | reply | {"body": "bot farms, I said"})
        await bot.heard(await world.send(listed | {"body": "bot bot farms"}))

    assert bot.mentions() == ["bot farms are bad", "bot farms, I said", "bot farms"]


async def test_whom_a_line_is_for(world, bot):
    root = await world.say("Deploy it")
    ben, us = world.people["ben"], world.bot.id
    pill = world.content("look", mention="ben")
    both = {"m.mentions": {"user_ids": [ben, us]}}
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": root.message_id}}}
    lines = [  # each with `addressed` and `to_other`
        ({"body": "@Ben could you?"}, False, True),
        ({"body": "Ben: could you?", "m.mentions": {"user_ids": [ben]}}, False, True),
        ({"body": f"> a quote\n\n{ben} could you?"}, False, True),
        ({"body": "@room lunch"}, False, True),
        (pill | both | reply, False, True),
        ({"body": "@benchmark is slow"}, False, False),
        ({"body": "Ben says no"}, False, False),
        ({"body": f"{us} {ben} says no"}, True, False),
    ]
    async with bot.listening():
        for content, *_ in lines:
            last = await world.send({"msgtype": "m.text"} | in_thread(root.thread) | content)
        await bot.heard(last)

    assert [(m.addressed, m.to_other) for m in bot.feed.messages] == [line[1:] for line in lines]


# Invitations and direct chats


async def test_only_what_follows_the_invitation_is_read(world, bot, small_syncs):
    await bot.catch_up()
    room = await world.create_room()
    await world.say("Before the invitation", room=room)
    await world.call("ana", "POST", f"rooms/{room}/invite", {"user_id": world.bot.id})
    texts = await say_many(world, room)

    await bot.catch_up()

    assert bot.mentions() == texts


async def test_nothing_is_lost_when_we_die_just_after_joining(world, bot, proxy, small_syncs):
    async def join_and_lose_the_next_sync(forward):
        proxy.answer("/sync", 502, "")
        return await forward()

    await bot.catch_up()
    room = await world.create_room(invite=["bot"])
    await world.say("Before the join", room=room)
    proxy.spoil("/join/", join_and_lose_the_next_sync)
    with pytest.raises(Unavailable):
        await bot.chat.listen(bot.feed)
    texts = await say_many(world, room)

    await bot.restart()
    await bot.catch_up()

    assert bot.mentions() == ["Before the join", *texts]


async def test_the_first_run_accepts_a_waiting_invitation_and_reads_no_past(world, bot):
    room = await world.create_room(invite=["bot"])
    await world.say("From before the install", room=room)

    async with bot.listening():
        await bot.heard((await world.say("Now", room=room)).message_id)

    assert bot.mentions() == ["Now"]


async def test_a_failed_join_is_tried_again_later_and_after_a_restart(world, bot, proxy):
    await bot.catch_up()
    room = await world.create_room(invite=["bot"])
    said = await world.say("Anyone here?", room=room)
    proxy.answer("/join/", 500, "")
    proxy.answer("/join/", 403, {"errcode": "M_FORBIDDEN"})

    with capture_logs() as logs:
        await bot.catch_up()
    assert [log["room"] for log in logs if log["event"] == "could not join a room"] == [room]
    await bot.restart()
    async with bot.listening():
        assert proxy.count("/join/") == 2
        bot.clock.advance(1)
        await bot.heard(said.message_id)

    assert bot.feed.checkpoint["invites"] == {}


async def test_a_strangers_invitation_waits_until_a_run_allows_them(world, bot):
    await bot.catch_up()
    room = await world.create_room(by="ben", invite=["bot"])

    await bot.catch_up()
    assert not await has_joined(world, room)
    bot.feed.allowed.add(world.people["ben"])
    await bot.catch_up()

    assert await has_joined(world, room)


async def test_a_direct_chat_is_one_thread_of_mentions_until_someone_joins(world, bot):
    async with bot.listening():
        room = await world.create_room(invite=["bot"], is_direct=True)
        first = await bot.heard((await world.say("One", room=room, mention=False)).message_id)
        answer = bot.post(first, "Two")
        sent = await bot.chat.send(answer)
    await bot.restart()
    async with bot.listening():
        third = await bot.heard((await world.say("Three", room=room, mention=False)).message_id)
        await world.call("ana", "POST", f"rooms/{room}/invite", {"user_id": world.people["ben"]})
        await world.call("ben", "POST", f"join/{room}", {})
        await bot.heard((await world.say("Hello, Ben", room=room, mention=False)).message_id)

    history = await bot.chat.history(address_of(third), 50)

    assert bot.mentions() == ["One", "Three"]
    assert first.thread == third.thread == room
    assert [(post.thread, post.text) for post in await world.posts(room)] == [(None, "Two")]
    assert [(message.text, message.ours) for message in history] == [("One", False), ("Two", True)]
    assert (await bot.chat.find(answer)).message_id == sent.message_id


async def test_a_room_of_two_is_no_direct_chat_unless_opened_as_one(world, bot):
    async with bot.listening():
        room = await world.create_room(invite=["bot"])
        heard = await bot.heard((await world.say("A note", room=room, mention=False)).message_id)

    assert not heard.addressed

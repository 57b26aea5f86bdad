"""Rooms by alias, and through upgrades."""

import secrets


async def upgrade(world, room, by="ana"):
    answer = await world.call(by, "POST", f"rooms/{room}/upgrade", {"new_version": "11"})
    return answer["replacement_room"]


async def public_room(world, *members, by="ana"):
    """Returns its id and its alias."""
    name = secrets.token_hex(4)
    room = await world.create_room(*members, by=by, preset="public_chat", room_alias_name=name)
    return room, f"#{name}:localhost"


async def test_only_the_names_of_rooms_that_the_bot_is_in_are_resolved(world, bot, proxy):
    room, alias = await public_room(world, "bot")
    others = [*await public_room(world), "#none:localhost", "#away:example.org"]
    proxy.answer("#away", 502, {"errcode": "M_UNKNOWN"})

    found = await bot.chat.resolve_channels([alias, room, *others])

    assert found == {alias: [room], room: [room]}


async def test_an_allowed_persons_upgrade_is_followed_and_keeps_the_rooms_names(world, bot):
    old, alias = await public_room(world, "bot")
    await bot.catch_up()
    new = await upgrade(world, old)
    await world.say("Before the bot has followed", room=new)

    await bot.catch_up()
    await bot.restart()

    assert bot.mentions() == ["Before the bot has followed"]
    assert await bot.chat.resolve_channels([alias, old]) == {alias: [new, old], old: [new, old]}


async def test_a_strangers_upgrade_is_not_followed(world, bot):
    old, _ = await public_room(world, "bot", by="ben")
    await bot.catch_up()
    new = await upgrade(world, old, by="ben")

    await bot.catch_up()

    assert await bot.chat.resolve_channels([old, new]) == {old: [old]}


async def test_an_upgrade_to_a_private_room_is_reported_until_an_invitation_comes(world, bot):
    await bot.catch_up()
    new = await upgrade(world, world.channel)
    await bot.catch_up()
    assert ["have an allowed person invite it" in gap for gap in bot.feed.gaps] == [True]

    await world.call("ana", "POST", f"rooms/{new}/invite", {"user_id": world.bot.id})
    await bot.catch_up()

    assert await bot.chat.resolve_channels([world.channel]) == {world.channel: [new, world.channel]}

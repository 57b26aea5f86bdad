import asyncio

import pytest

from connector.chats.matrix.homeserver import password_login
from connector.ports import SignInRefused, Unavailable


@pytest.fixture
async def with_password(world, bot):
    await bot.restart(token=None, user=world.bot.id, password=world.bot.password)


async def test_a_revoked_token_is_named_and_a_new_one_catches_up(world, bot):
    await bot.catch_up()
    await world.call("bot", "POST", "logout", {})
    await world.say("While it was locked out")

    with pytest.raises(SignInRefused, match=r"chat\.matrix\.token") as refusal:
        await bot.chat.listen(bot.feed)
    await bot.restart(
        token=await password_login(world.server.url, world.bot.id, world.bot.password)
    )
    await bot.catch_up()

    assert world.bot.token not in str(refusal.value)
    assert bot.mentions() == ["While it was locked out"]


async def test_a_login_is_kept_and_renewed_once_when_it_ends(world, bot, proxy, with_password):
    await bot.chat.whoami()
    await bot.restart()
    await bot.chat.whoami()
    assert proxy.count("/login") == 1
    await world.call("bot", "POST", "logout/all", {})

    people = await asyncio.gather(*(bot.chat.whoami() for _ in range(5)))

    assert {person.id for person in people} == {world.bot.id}
    assert proxy.count("/login") == 2


async def test_each_installation_has_a_device_of_its_own_and_keeps_it(world, bot, with_password):
    async def devices():
        return {
            each["device_id"] for each in (await world.call("bot", "GET", "devices"))["devices"]
        }

    for _ in range(2):
        await password_login(world.server.url, world.bot.id, world.bot.password)
    await bot.chat.whoami()
    before = await devices()
    bot.notes.values["login"]["login"]["token"] = "expired"
    await bot.restart()
    await bot.chat.whoami()

    assert len(before) == 4  # with the one that registered
    assert await devices() == before


async def test_the_first_releases_login_stays_on_its_device(world, bot, proxy, with_password):
    login = {"user": world.bot.id, "device": "CONNECTOR", "token": "expired"}
    await bot.notes.put("login", {"for": [proxy.url, world.bot.id, "CONNECTOR"], "login": login})

    await bot.chat.whoami()

    assert (await bot.notes.get("login"))["login"]["device"] == "CONNECTOR"


async def test_doctor_tries_abilities_whatever_version_is_advertised(bot, proxy):
    async def failed():
        return [finding.detail for finding in await bot.chat.check() if not finding.ok]

    proxy.answer("/versions", 200, {"versions": ["v1.2"]})
    assert await failed() == []
    proxy.answer("/media/config", 404, {"errcode": "M_UNRECOGNIZED"})
    assert "does not serve files" in (await failed())[0]
    proxy.answer("/relations/", 404, "404 page not found")
    assert "does not serve threads" in (await failed())[0]


async def test_a_kept_login_is_not_used_for_another_account(world, bot, with_password):
    await bot.chat.whoami()
    ben = world.accounts["ben"]

    await bot.restart(user=ben.id, password=ben.password)

    assert (await bot.chat.whoami()).id == ben.id


async def test_a_wrong_password_is_a_clear_error(world, bot):
    await bot.restart(token=None, user=world.bot.id, password="not-the-password")

    with pytest.raises(SignInRefused, match=r"check `chat\.matrix\.user` and `password`"):
        await bot.chat.listen(bot.feed)


async def test_an_address_that_is_no_homeserver_is_named(bot, proxy):
    proxy.answer("/whoami", 404, "<h1>Not found</h1>")

    with pytest.raises(Unavailable, match=r"check the address \(`chat\.matrix\.homeserver`"):
        await bot.chat.whoami()


async def test_doctor_names_a_channel_that_the_bot_is_not_in(world, bot):
    await bot.restart(channels=[world.channel, "!elsewhere:localhost"])

    failed = [finding.detail for finding in await bot.chat.check() if not finding.ok]

    assert failed == ["the bot is not in !elsewhere:localhost"]
    assert await bot.chat.person("@nobody:localhost") is None

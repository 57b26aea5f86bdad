import asyncio
import sys
import tomllib

import pytest

from connector.chats.discord import permissions
from connector.chats.discord.payloads import Channel, Role
from connector.chats.discord.permissions import Permission
from connector.chats.discord.plugin import plugin
from connector.config.sources import Sources
from connector.ports import UsageError
from connector.setup.init import Flags, init
from connector.setup.interview import Interview
from tests.support.discord.guild import ATTACH, BOT, HISTORY, INVITED_WITH, REACT, VIEW


async def failures(chat):
    return [(f.check, f.detail) for f in await chat.check() if not f.ok]


async def test_init_prints_the_invitation_and_waits_until_the_bot_has_joined(
    world, guild, clock, tmp_path, monkeypatch
):
    class Operator(Interview):
        screen = ""

        def say(self, text=""):
            self.screen += f"{text}\n"

        def _read(self, question, default, secret):
            guild.has_bot |= "joined" in question
            answers = {"Bot token": f" Bot {world.server.token}\r", "Names or ids": "@Ana"}
            return answers.get(question.partition(",")[0], default)

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CONNECTOR_CHAT__DISCORD__BASE_URL", world.settings["base_url"])
    guild.has_bot, operator, file = False, Operator(at_terminal=True), tmp_path / "config.toml"

    await asyncio.to_thread(
        init, Sources(file), Flags(chat="discord", agent="echo"), operator, clock
    )

    assert f"authorize?client_id={BOT}&scope=bot&permissions={INVITED_WITH}\n" in operator.screen
    assert tomllib.loads(file.read_text())["allow"] == [f"discord:{world.people['ana']}"]


async def test_doctor_names_the_missing_intent_and_each_missing_permission(world, guild, harness):
    world.server.routes.has_intent = False
    guild.deny(world.channel, HISTORY)
    guild.deny(guild.add_channel("news"), REACT | ATTACH)
    guild.deny(guild.add_channel("hidden"), VIEW)

    assert await failures(harness.chat) == [
        ("intent", "the Message Content intent is off"),
        (
            "permissions",
            "the bot lacks Read Message History in #general, so it cannot catch up or read a "
            "thread there",
        ),
        ("permissions", "the bot lacks Add Reactions, Attach Files in #news"),
    ]

    world.settings["channels"] = ["#hidden"]
    await harness.restart()
    assert (await failures(harness.chat))[1:] == [
        ("permissions", "the bot lacks View Channel in #hidden")
    ]


async def test_a_name_stands_for_one_channel_or_for_none(world, guild, harness):
    direct, thread = guild.direct_chat(world.people["ana"]), guild.add_thread(world.channel)
    twin, _ = guild.add_channel("twin"), guild.add_channel("twin")
    names = ["#GENERAL", "#twin", "#absent", twin, direct, thread, "1" * 18]

    assert await harness.chat.resolve_channels(names) == {
        "#GENERAL": [world.channel],
        twin: [twin],
        direct: [direct],
    }


@pytest.mark.parametrize(
    ("everyone", "overwrites", "sees"),
    [
        (VIEW, [], True),
        (VIEW, [(1, 0, VIEW)], False),
        (0, [(2, VIEW, 0), (1, 0, VIEW)], True),  # a role outranks everyone
        (0, [(2, VIEW, 0), (3, 0, VIEW)], True),  # among roles, allowing wins
        (0, [(9, 0, VIEW), (2, VIEW, 0)], False),  # the member outranks its roles
        (0, [(4, VIEW, 0)], False),  # a role that the bot does not hold
        (1 << 3, [(9, 0, VIEW)], True),  # an administrator
    ],
)
def test_permissions_are_worked_out_in_discords_order(everyone, overwrites, sees):
    listed = [dict(zip(("id", "allow", "deny"), each, strict=True)) for each in overwrites]
    channel = Channel(id=5, type=0, guild_id=1, permission_overwrites=listed)
    roles = [Role(id=1, permissions=everyone), Role(id=4, permissions=VIEW)]

    assert (Permission.VIEW_CHANNEL in permissions.granted(channel, roles, [2, 3], bot=9)) == sees


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "discord", None)

    with pytest.raises(UsageError, match=r"extra `discord`.* install .*discord"):
        plugin.open(plugin.settings(token="t"), None)

import re
from importlib.util import find_spec

from connector.chats.discord import snowflakes
from connector.chats.discord.settings import DiscordSettings
from connector.ports import (
    Chat,
    ChatContext,
    ChatPlugin,
    IdShape,
    Link,
    Setup,
    SignInRefused,
    UsageError,
    how_to_add_extra,
)


def _require_library() -> None:
    if find_spec("discord") is None:
        raise UsageError(
            f"Discord needs the extra `discord`. To add it, {how_to_add_extra('discord')}"
        )


def _open(settings: DiscordSettings, context: ChatContext) -> Chat:
    _require_library()
    from connector.chats.discord.chat import DiscordChat

    return DiscordChat(settings, context)


def _set_up(setup: Setup) -> None:
    _require_library()
    if setup.at_terminal and "token" not in setup.given:
        setup.say(
            "\nAt https://discord.com/developers/applications, create an application. On its Bot "
            "page,\nswitch on Message Content Intent, and choose Reset Token."
        )

    def token() -> None:
        setup.propose(token=setup.ask("token", "Bot token", secret=True))
        setup.sign_in()

    def invitation() -> None:
        findings = {finding.check: finding for finding in setup.check()}
        if not findings["servers"].ok:
            setup.say(f"\nInvite the bot to your server:\n\n  {findings['invitation'].detail}\n")
            setup.ask("invited", "Press Enter once it has joined", "")
            findings = {finding.check: finding for finding in setup.check()}
        for finding in (findings["servers"], findings["intent"]):
            if not finding.ok:
                raise SignInRefused(f"{finding.detail}: {finding.fix}")

    setup.retrying(token)
    if setup.at_terminal:  # a script finds the link among the checks that `init` prints
        setup.retrying(invitation)


def _read_link(text: str) -> Link | None:
    """The host differs from client to client. "Copy Message ID" may put the channel's first."""
    found = re.search(r"(?:/channels/(?:\d+|@me)/\d+/|^\d+-)(\d+)", text)
    return Link(found[1]) if found else None


plugin = ChatPlugin(
    about="you create a bot, and invite it with our link",
    settings=DiscordSettings,
    open=_open,
    person=IdShape(snowflakes.PATTERN, "80351110224678912"),
    channel=IdShape(snowflakes.PATTERN, "41771983423143937"),
    channel_name=IdShape(r"#.+", "#general"),
    set_up=_set_up,
    first_step="In a channel that it can see, write: @{name} help",
    read_link=_read_link,
)

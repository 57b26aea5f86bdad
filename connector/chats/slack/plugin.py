import re
from importlib import resources

from connector.chats.slack.settings import SlackSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Link, Setup, SignInRefused


def manifest() -> str:
    """Read the app's definition, to paste at https://api.slack.com/apps."""
    return (resources.files(__package__) / "manifest.json").read_text(encoding="utf-8")


def _open(settings: SlackSettings, context: ChatContext) -> Chat:
    from connector.chats.slack.chat import SlackChat

    return SlackChat(settings, context.notes, context.clock)


def _set_up(setup: Setup) -> None:
    if setup.at_terminal and "bot_token" not in setup.given:
        setup.say(
            "\nAt https://api.slack.com/apps, create an app from this manifest and install it."
        )
        setup.say(f"\n{manifest()}")
    bot = ""

    def bot_token() -> None:
        nonlocal bot
        bot = setup.ask("bot_token", "Bot token (xoxb-, under OAuth & Permissions)", secret=True)
        setup.propose(bot_token=bot.strip(), app_token="unknown")
        setup.sign_in()

    def app_token() -> None:
        where = "xapp-, under Basic Information, with connections:write"
        app = setup.ask("app_token", f"App-level token ({where})", secret=True)
        setup.propose(bot_token=bot.strip(), app_token=app.strip())
        for finding in setup.check():
            if finding.check == "app token" and not finding.ok:
                raise SignInRefused(finding.detail)

    setup.retrying(bot_token)
    setup.retrying(app_token)


def _in_capitals(text: str) -> str:
    """Put an id in capitals. A word without digits is a name, and must not pass for an id."""
    return text.upper() if any(map(str.isdigit, text)) else text


def _read_link(text: str) -> Link | None:
    """A link holds the message's `ts` without its point."""
    found = re.search(r"/archives/\w+/p(\d+)(\d{6})\b", text)
    return Link(f"{found[1]}.{found[2]}") if found else None


plugin = ChatPlugin(
    about="you create an app from our manifest",
    settings=SlackSettings,
    open=_open,
    person=IdShape(r"[UWB][A-Z0-9_]+", "U012AB3CD", _in_capitals),
    channel=IdShape(r"[A-Z][A-Z0-9_]+", "C012AB3CD"),
    channel_name=IdShape(r"#\S+", "#general"),
    bot=IdShape(r"B[A-Z0-9_]+", "B012AB3CD", _in_capitals),
    set_up=_set_up,
    first_step="In a channel, write `/invite @{name}`, and then: @{name} help",
    read_link=_read_link,
)

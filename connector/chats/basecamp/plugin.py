import asyncio
import re
from dataclasses import asdict

from connector.chats.basecamp.settings import BasecampSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Link, Setup

_CREDENTIALS = ("token", "client_id", "client_secret", "refresh_token")


def _open(settings: BasecampSettings, context: ChatContext) -> Chat:
    from connector.chats.basecamp.chat import BasecampChat
    from connector.chats.basecamp.signin import sign_in

    login = sign_in(settings, context.notes, context.clock, context.folder)
    return BasecampChat(settings, login, context.notes, context.clock)


def _set_up(setup: Setup) -> None:
    def sign_in() -> None:
        if given := {key: setup.given.pop(key) for key in _CREDENTIALS if key in setup.given}:
            setup.propose(account=_account(setup), **given)
        else:
            _approve_in_browser(setup)
        setup.sign_in()

    setup.retrying(sign_in)


def _approve_in_browser(setup: Setup) -> None:
    from connector.chats.basecamp.approval import NoAgents, connect_agent, sign_in_user

    def show(link: str, code: str) -> None:
        setup.say(f"\nOpen {link} and approve the code {code}.\nWaiting for that…")

    settings = setup.propose(account=1, token="unknown")
    question = "Is the bot an agent, or a user with a login of its own? (agent/user)"
    if not setup.at_terminal or setup.ask("sign_in", question, "agent").strip().lower() != "user":
        try:
            agent = asyncio.run(connect_agent(settings, show, setup.clock))
        except NoAgents as error:
            setup.say(f"\n{error}, so the bot needs a login of its own: invite one.")
        else:
            setup.propose(**asdict(agent))
            return
    setup.say("\nIn your browser, sign in as the bot: whoever approves the code becomes the bot.")
    user = sign_in_user(settings, show, setup.clock)
    setup.propose(account=_account(setup, user.account), refresh_token=user.refresh_token)


def _account(setup: Setup, known: str = "") -> int | str:
    question = "Account (the first number in its addresses, as in 3.basecamp.com/1234567)"
    account = known or setup.ask("account", question)
    return int(account) if account.isdecimal() else account


def _read_link(text: str) -> Link | None:
    """The last number is the recording's: a comment's after `#__recording_`, a line's after @."""
    found = re.fullmatch(r"https?://[^?#]+[/@](\d+)/?(?:\?[^#]*)?(?:#__recording_(\d+))?", text)
    if not found:
        return None
    return Link(url_endings=tuple(f"{before}{found[2] or found[1]}" for before in "/@_"))


plugin = ChatPlugin(
    about="you approve the bot in the browser",
    settings=BasecampSettings,
    open=_open,
    person=IdShape(r"\d+", "1049715915"),
    channel=IdShape(r"\d+", "2085958499"),
    channel_name=IdShape(r".*\S.*", "The Leto Laptop"),
    set_up=_set_up,
    first_step="Add {name} to a project, and write in a comment or in its chat: @{name} help",
    read_link=_read_link,
)

"""What the worlds of GitHub and Gitea share."""

import re

from connector.testing import BotPost

_PING = re.compile(r"(?<![\w`])@([a-z][\w-]*)")


def as_seen(thread, message_id, body, people, file=None):
    """A post of the bot's, without what a reader cannot see."""
    shown = re.sub(r"\A(<!--.*-->\n)+\n", "", body)
    pings = tuple(people.get(login, login) for login in _PING.findall(shown))
    return BotPost(thread, message_id, shown.replace("\u2060", ""), pings, file)

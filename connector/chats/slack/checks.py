"""What `connector doctor` says about the Slack app. Nothing here changes anything."""

import json

from connector.chats.slack.api import REACTIONS_SCOPE, Api
from connector.chats.slack.channels import joined_channels, resolve
from connector.chats.slack.plugin import manifest
from connector.ports import ChatError, Finding, Throttled

MAX_PROBES = 20  # channels whose history is tried, well within Slack's 50 calls a minute


async def check_app(api: Api, served: tuple[str, ...]) -> list[Finding]:
    return [
        await _scopes(api),
        await _buttons(api),
        await _socket(api),
        await _channels(api, served),
    ]


async def _scopes(api: Api) -> Finding:
    granted = (await api.identity()).scopes
    if granted is None:
        return Finding("scopes", True, "Slack did not list them")
    wanted = json.loads(manifest())["oauth_config"]["scopes"]["bot"]
    if missing := [scope for scope in wanted if scope not in {*granted, REACTIONS_SCOPE}]:
        fix = "add them under OAuth & Permissions, then reinstall the app"
        return Finding("scopes", False, f"missing {', '.join(missing)}", fix)
    return Finding("scopes", True, "all granted")


async def _buttons(api: Api) -> Finding:
    if (await api.identity()).is_interactive:
        return Finding("buttons", True, "questions have them")
    # No failure: people can still answer in words.
    fix = (
        f"switch on Interactivity, add the scope {REACTIONS_SCOPE} and the bot event"
        " reaction_added, reinstall the app, and restart the connector"
    )
    return Finding("buttons", True, "questions have none, and a reaction waits for a sweep", fix)


async def _socket(api: Api) -> Finding:
    try:
        await api.socket_url()  # connecting to it would take events from a running connector
    except ChatError as error:
        return Finding("app token", False, str(error), "see the app's Basic Information page")
    return Finding("app token", True, "may open a socket")


async def _channels(api: Api, served: tuple[str, ...]) -> Finding:
    try:
        joined = await joined_channels(api, api.call)
    except ChatError as error:
        return Finding("channels", False, str(error), "mend the scopes, or try again")
    wanted = list(resolve(served, joined).values() if served else joined)
    if unreadable := await _unreadable(api, wanted[:MAX_PROBES]):
        fix = "let the app read them, or list the others in chat.slack.channels"
        return Finding("channels", False, f"cannot read {'; '.join(unreadable)}", fix)
    return Finding("channels", True, f"the bot is in {len(joined)}; /invite it to add one")


async def _unreadable(api: Api, channels: list[str]) -> list[str]:
    problems = []
    for channel in channels:
        try:
            await api.call("conversations.history", channel=channel, limit=1)
        except Throttled:
            break  # a running connector is sweeping, and reports what it cannot read
        except ChatError as error:
            problems.append(f"{channel}: {error}")
    return problems

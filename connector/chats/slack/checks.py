"""What `connector doctor` says about the Slack app. Nothing here changes anything."""

import json

from connector.chats.slack.api import Api, pages
from connector.chats.slack.plugin import manifest
from connector.chats.slack.sweep import conversation_kinds
from connector.ports import ChatError, Finding


async def check_app(api: Api, served: tuple[str, ...]) -> list[Finding]:
    return [await _scopes(api), await _socket(api), await _channels(api, served)]


async def _scopes(api: Api) -> Finding:
    granted = (await api.identity()).scopes
    if granted is None:
        return Finding("scopes", True, "Slack did not list them")
    wanted = json.loads(manifest())["oauth_config"]["scopes"]["bot"]
    if missing := [scope for scope in wanted if scope not in granted]:
        fix = "add them under OAuth & Permissions, then reinstall the app"
        return Finding("scopes", False, f"missing {', '.join(missing)}", fix)
    return Finding("scopes", True, "all granted")


async def _socket(api: Api) -> Finding:
    try:
        await api.socket_url()  # connecting to it would take events from a running connector
    except ChatError as error:
        return Finding("app token", False, str(error), "see the app's Basic Information page")
    return Finding("app token", True, "may open a socket")


async def _channels(api: Api, served: tuple[str, ...]) -> Finding:
    kinds = await conversation_kinds(api)
    found = pages(api.call, "users.conversations", "channels", types=kinds, exclude_archived=True)
    try:
        joined = {channel.get("id") async for channel in found}
    except ChatError as error:
        return Finding("channels", False, str(error), "mend the scopes, or try again")
    if missing := [channel for channel in served if channel not in joined]:
        fix = "list channels by id (such as C012AB3CD), and /invite the bot to each"
        return Finding("channels", False, f"the bot is not in {', '.join(missing)}", fix)
    return Finding("channels", True, f"the bot is in {len(joined)}; /invite it to add one")

"""What `connector doctor` says about the bot. Nothing here changes anything."""

from collections import defaultdict
from collections.abc import Sequence

from connector.chats.discord import permissions
from connector.chats.discord.api import Api
from connector.chats.discord.directory import Access, Directory, served
from connector.chats.discord.payloads import Application, GatewayInfo
from connector.chats.discord.permissions import Permission
from connector.chats.discord.sign_ins import SignIns
from connector.ports import Finding, Refused

_INTENT_OFF = "the Message Content intent is off"
_SWITCH_IT_ON = "switch it on at https://discord.com/developers/applications, on the Bot page"
NO_INTENT = f"{_INTENT_OFF}; {_SWITCH_IT_ON}"

_MOST_NAMED = 10


async def check_bot(
    api: Api, directory: Directory, sign_ins: SignIns, names: Sequence[str]
) -> list[Finding]:
    application = await api.get(Application, "/applications/@me")
    link = permissions.invitation(application.id)
    intent = Finding("intent", True, "Message Content is on")
    if not application.reads_content:
        intent = Finding("intent", False, _INTENT_OFF, _SWITCH_IT_ON)
    findings = [intent, Finding("invitation", True, link), await _sign_ins(api, sign_ins)]
    if not (guilds := await directory.guilds()):
        return [*findings, Finding("servers", False, "the bot is in no server", f"open {link}")]
    findings.append(Finding("servers", True, _listed([guild.name for guild in guilds])))
    channels: list[Access] = []
    for guild in guilds:
        try:
            channels += served(await directory.channels(guild), names)
        except Refused as error:
            findings.append(Finding("permissions", False, f"{guild.name}: {error}", f"open {link}"))
    # A channel that is hidden from the bot is no fault, unless the configuration names it.
    return [*findings, *_permissions([each for each in channels if each.granted or names])]


async def _sign_ins(api: Api, sign_ins: SignIns) -> Finding:
    limit = (await api.get(GatewayInfo, "/gateway/bot")).session_start_limit
    if left := await sign_ins.left(api.now(), limit.remaining):
        return Finding("gateway", True, f"{left} sign-ins in hand")
    fix = "find what restarts the connector or shares its token; they come back by themselves"
    return Finding("gateway", False, "too many sign-ins lately, so the connector polls", fix)


def _permissions(channels: list[Access]) -> list[Finding]:
    lacking: dict[Permission, list[str]] = defaultdict(list)
    for access in channels:
        missing = permissions.needed(access.channel) & ~access.granted
        if missing:
            lacking[missing if access.granted else Permission.VIEW_CHANNEL].append(access.label)
    findings = []
    fix = "grant that to the bot's role, or list only the channels to serve in `channels`"
    for missing, labels in lacking.items():
        detail = f"the bot lacks {permissions.in_words(missing)} in {_listed(labels)}"
        if Permission.READ_MESSAGE_HISTORY in missing:
            detail += ", so it cannot catch up or read a thread there"
        findings.append(Finding("permissions", False, detail, fix))
    if not channels:
        return [Finding("permissions", False, "the bot sees no channel to serve", "add it to one")]
    everywhere = _listed([access.label for access in channels])
    return findings or [Finding("permissions", True, f"all that it needs, in {everywhere}")]


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")

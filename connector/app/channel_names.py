"""Keeps the stored policy's record of which channels the configuration's names stand for."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import replace

import structlog

from connector import plugins
from connector.clock import Clock
from connector.config.settings import Settings
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import runs
from connector.pipeline.faults import as_chat_error
from connector.ports import Chat, ChatError, Finding, Refused, ResolvesChannels, Unavailable
from connector.rules.ids import ChannelId, channel_id
from connector.rules.policy import Policy

log = structlog.get_logger()

Resolved = dict[ChannelId, list[str]]

_TIMEOUT = 20.0  # seconds
_FRESH_FOR = 300.0


def names_in(settings: Settings, chat: str) -> list[str]:
    """List a chat's channels as the configuration writes them."""
    prefixed = [*settings.channels, *(each.channel for each in settings.schedule)]
    own = [name.partition(":")[2] for name in prefixed if name.startswith(f"{chat}:")]
    return sorted({*own, *settings.chats[chat].channels})


async def resolve(settings: Settings, name: str, chat: Chat, clock: Clock) -> Resolved:
    """Ask the chat what each name stands for. Raises `ChatError`."""
    names = names_in(settings, name)
    shape = plugins.chats.load(name).channel
    by_shape = {channel_id(name, n): [n] if shape.matches(n) else [] for n in names}
    if not names or not isinstance(chat, ResolvesChannels):
        return by_shape
    try:
        async with clock.timeout(_TIMEOUT):
            found = await chat.resolve_channels(names)
    except Refused as error:  # waiting would not help, and would leave the whole chat unread
        log.warning("cannot resolve the channels' names", chat=name, why=str(error))
        return by_shape
    except TimeoutError:
        raise Unavailable("it did not say in time what the channels' names stand for") from None
    except Exception as error:
        raise as_chat_error(error) from None
    return {channel_id(name, n): list(found.get(n, ())) for n in names}


def problems(settings: Settings, resolved: Resolved) -> list[Finding]:
    """Find the names that match no channel, and the tables that lose theirs to another."""
    findings, policy = [], Policy(channel_ids=resolved)
    for name, ids in resolved.items():
        chat = name.partition(":")[0]
        is_table = name in settings.channels
        what = f'[channels."{name}"]' if is_table else name
        if not ids:
            example = plugins.chats.load(chat).channel.example
            fix = f'invite the bot there, or write the channel\'s id, as in "{chat}:{example}"'
            findings.append(Finding("channels", False, f"{what} matches no channel", fix))
        elif is_table:
            first = next(n for n in policy.names_of(chat, ids[0]) if n in settings.channels)
            if first != name:
                detail = f'{what} has no effect: [channels."{first}"] is the same channel'
                findings.append(Finding("channels", False, detail, "make one table of the two"))
    return findings


class ChannelNames:
    def __init__(self, ledger: AsyncLedger, chats: Mapping[str, Chat], settings: Settings) -> None:
        self._ledger = ledger
        self._chats = chats
        self._settings = settings
        self._resolved: Resolved = {}
        self._stored: Resolved = {}
        self._asked_at: dict[str, float] = {}
        self._met: set[ChannelId] = set()
        self._reported: set[Finding] = set()
        self._asking = {name: asyncio.Lock() for name in chats}

    async def added_to(self, policy: Policy) -> Policy:
        """Resolve the names for a new run. A chat that is away keeps the last run's answers."""
        earlier = await self._ledger.read(lambda tx: tx.policy.channel_ids)
        self._resolved = {name: list(ids) for name, ids in earlier.items()}
        outcomes = await asyncio.gather(*map(self._ask, self._chats), return_exceptions=True)
        for chat, error in zip(self._chats, outcomes, strict=True):
            if error:
                log.warning("cannot resolve the channels' names yet", chat=chat, why=str(error))
        self._stored = self._resolved
        return replace(policy, channel_ids=self._resolved)

    async def before_intake(self, chat: str, channels: Collection[str]) -> None:
        """Ask again for a channel that is new to this run, or if the answers have grown old.

        Raises `ChatError` while a name has never been resolved: a request that was admitted
        meanwhile could run in the wrong folder.
        """
        if not channels or not names_in(self._settings, chat):
            return
        met = {channel_id(chat, channel) for channel in channels}
        async with self._asking[chat]:
            age = self._ledger.clock.monotonic() - self._asked_at.get(chat, float("-inf"))
            if age > _FRESH_FOR or not met <= self._met:
                await self._ask(chat)
                self._met |= met
            await self._store()

    async def follow(self, settings: Settings) -> None:
        """Resolve the names that a reload adds. Raises `ChatError`."""
        before = self._settings
        self._settings = settings
        try:
            for chat in self._chats:
                if {*names_in(settings, chat)} - {*names_in(before, chat)}:
                    await self._ask(chat)
        except ChatError:
            self._settings = before
            raise
        await self._store()

    def ask_again(self, chat: str) -> None:
        """Trust the chat's answers no longer than until its next event."""
        self._asked_at.pop(chat, None)

    async def _ask(self, chat: str) -> None:
        clock = self._ledger.clock
        try:
            found = await resolve(self._settings, chat, self._chats[chat], clock)
        except ChatError as error:
            if any(
                channel_id(chat, n) not in self._resolved for n in names_in(self._settings, chat)
            ):
                raise
            log.warning("keeping the channels' names as they were", chat=chat, why=str(error))
            found = {}
        # A channel that loses its name keeps its settings, which may narrow who is allowed.
        kept = {name: ids or self._resolved.get(name, []) for name, ids in found.items()}
        self._resolved = self._resolved | kept
        self._asked_at[chat] = clock.monotonic()
        self._met |= {channel_id(chat, channel) for ids in found.values() for channel in ids}
        for finding in problems(self._settings, found):
            if finding not in self._reported:
                self._reported.add(finding)
                log.warning("a channel's name needs mending", why=finding.detail, fix=finding.fix)

    async def _store(self) -> None:
        if (resolved := self._resolved) != self._stored:
            await self._ledger.write(_set_channel_ids, resolved)
            self._stored = resolved


def _set_channel_ids(tx: Tx, resolved: Resolved) -> None:
    runs.set_policy(tx, replace(tx.policy, channel_ids=resolved))

"""Applies a changed allowlist to the live run, on SIGHUP or `connector reload`."""

import asyncio
import signal
from dataclasses import replace
from typing import NoReturn

import structlog

from connector.app.channel_names import ChannelNames
from connector.config import loading
from connector.config.environment import from_environment
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import notes
from connector.pipeline import admin
from connector.ports import ChatError
from connector.rules.policy import Policy

log = structlog.get_logger()

_LIVE = ("allow", "bots", "approvers", "channel_allow")  # the parts of the policy that can change


async def watch(
    ledger: AsyncLedger, sources: Sources, started_with: Settings, names: ChannelNames
) -> NoReturn:
    hangups = asyncio.Event()
    with ledger.wakeup(Topic.RELOAD) as wakeup:

        def on_hangup() -> None:
            hangups.set()
            wakeup.set()

        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, on_hangup)
        while True:
            tickets = await ledger.read(notes.every, notes.RELOADS)
            waiting = [ticket for ticket, result in tickets.items() if not result]
            if waiting or hangups.is_set():
                hangups.clear()
                result = await _reload(ledger, sources, started_with, names)
                await ledger.write(_report, waiting, result)
            await wakeup.wait()


async def _reload(
    ledger: AsyncLedger, sources: Sources, old: Settings, names: ChannelNames
) -> dict[str, object]:
    try:
        new = loading.load(sources)
        await names.follow(new)
    except (UsageError, ChatError) as error:
        said = f"{error}\nThe old settings stay in force."
        log.error("not reloaded", why=said)
        return {"ok": False, "said": said}
    sentences = [await ledger.write(_apply, policy_of(new))]
    if "allow" in sources.flags:
        sentences.append("This run was started with --allow, which overrides the file's `allow`.")
    elif "allow" in from_environment():
        sentences.append("This run has CONNECTOR_ALLOW set, which overrides the file's `allow`.")
    if others := _other_changes(old, new):
        sentences.append(f"Changes to {', '.join(others)} take a restart.")
    log.info("reloaded", result=" ".join(sentences))
    return {"ok": True, "said": "\n".join(sentences)}


def _apply(tx: Tx, new: Policy) -> str:
    old = tx.policy
    admin.apply(tx, replace(old, **{name: getattr(new, name) for name in _LIVE}))
    changes = (("Added", new.allow - old.allow), ("Removed", old.allow - new.allow))
    said = [f"{verb}: {', '.join(sorted(people))}." for verb, people in changes if people]
    return " ".join([f"Reloaded: {len(new.allow)} allowed.", *said])


def _other_changes(old: Settings, new: Settings) -> list[str]:
    def workspaces(settings: Settings) -> list[object]:
        channels = sorted({*old.channels, *new.channels})
        return [settings.agent_in(channel) for channel in channels]

    changed = {name for name, value in new if value != getattr(old, name)}
    if workspaces(old) == workspaces(new):
        changed.discard("channels")
    return sorted(changed - {"allow", "allow_bots", "approvers"})


def _report(tx: Tx, tickets: list[str], result: dict[str, object]) -> None:
    for ticket in tickets:
        notes.put(tx, notes.RELOADS, ticket, result)
    tx.notify(Topic.REPLIES)

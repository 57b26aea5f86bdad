"""Applies a changed configuration to a live run or worker: all that can be, or none of it."""

from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, replace

import structlog

from connector.app import adapters, timers
from connector.app.channel_names import ChannelNames
from connector.app.live import Agents, Live, Proposal
from connector.config import changes
from connector.config.environment import from_environment
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.errors import LedgerError, UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import workers
from connector.ledger.tables.orders import Order
from connector.pipeline import admin
from connector.pipeline.intake import schedules
from connector.pipeline.service import Service, with_abilities
from connector.pipeline.turns.runner import Runner
from connector.ports import Chat, Forge
from connector.rules.policy import Policy

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class RunReload:
    ledger: AsyncLedger
    live: Live
    chats: dict[str, Chat]
    names: ChannelNames
    service: Service
    agents: Agents
    runner: Runner | None  # None where workers take the turns

    async def __call__(self, _: Order) -> str:
        old = self.live.settings
        async with AsyncExitStack() as staged, AsyncExitStack() as staged_chats:
            with _changing_nothing():
                proposal = await self.live.propose()
                new = proposal.settings
                reopened = _reopen(self.ledger, self.live, self.chats, new, staged_chats)
                chats = self.chats | reopened
                resources = await self.agents.open(new, chats, staged) if self.runner else None
                policy = with_abilities(policy_of(new, self.live.sources), chats)
                await self.names.follow(new)
            staged_chats.pop_all()
            replaced = {name: self.chats[name] for name in reopened}
            self.chats.update(reopened)
            for name, chat in [*replaced.items()]:
                if self.runner and isinstance(chat, Forge):  # a running turn may yet push there
                    self.agents.close_with_the_current(replaced.pop(name).aclose)
            # The ledger runs transactions in the order given. With no wait between these steps,
            # a turn begins with the old agents and the old policy, or with both new.
            self.live.adopt(new)
            if self.runner and resources:
                self.agents.switch(self.runner, resources, staged.pop_all())
            people = await self.ledger.write(_apply, policy, timers.schedules_in(new))
        for name in reopened:
            async with self.service.paused(name):
                self.names.ask_again(name)
                if name in replaced:
                    await replaced[name].aclose()
        return _report(old, proposal, people, *self._overrides())

    def _overrides(self) -> Iterator[str]:
        flags = self.live.sources.flags
        if "allow" in flags:
            yield "This run was started with --allow, which overrides the file's `allow`."
        elif "allow" in from_environment():
            yield "This run has CONNECTOR_ALLOW set, which overrides the file's `allow`."
        if "agent" in flags:
            yield "This run was started with --agent, which overrides the file's `agent.kind`."


@dataclass(frozen=True, slots=True)
class WorkerReload:
    ledger: AsyncLedger
    live: Live
    forges: dict[str, Chat]
    agents: Agents
    runner: Runner
    name: str

    async def __call__(self, _: Order) -> str:
        old = self.live.settings
        async with AsyncExitStack() as staged, AsyncExitStack() as staged_forges:
            with _changing_nothing():
                proposal = await self.live.propose()
                new = proposal.settings
                reopened = _reopen(self.ledger, self.live, self.forges, new, staged_forges)
                resources = await self.agents.open(new, self.forges | reopened, staged)
            staged_forges.pop_all()
            for name in reopened:
                self.agents.close_with_the_current(self.forges[name].aclose)
            self.forges.update(reopened)
            self.live.adopt(new)
            self.agents.switch(self.runner, resources, staged.pop_all())
        await self.ledger.write(workers.set_concurrency, self.name, resources.concurrency)
        return _report(old, proposal, "Reloaded.")


def _reopen(
    ledger: AsyncLedger, live: Live, names: Iterable[str], new: Settings, into: AsyncExitStack
) -> dict[str, Chat]:
    """Open a second adapter for each of these chats whose settings have changed."""
    state_dir, reopened = live.sources.locations().state_dir, {}
    for name in names:
        if dict(new.chats[name]) != dict(live.settings.chats[name]):
            context = adapters.context_for(name, ledger, state_dir)
            reopened[name] = adapters.open_chat(name, new.chats[name], context)
            into.push_async_callback(reopened[name].aclose)
    return reopened


@contextmanager
def _changing_nothing() -> Iterator[None]:
    """Refuse the reload if the block fails, for whatever reason a start would have failed."""
    try:
        yield
    except LedgerError:
        raise
    except Exception as error:
        log.debug("the reload failed", exc_info=error)
        raise UsageError(f"{error}\nThe old settings stay in force.") from None


def _report(old: Settings, proposal: Proposal, first: str, *more: str) -> str:
    """Log what the reload did, and return that."""
    sentences = [first]
    if applied := [key for key in changes.changed(old, proposal.settings) if key != "allow"]:
        sentences.append(f"Applied the changes to {', '.join(applied)}.")
    if proposal.take_a_restart:
        sentences.append(f"Changes to {', '.join(proposal.take_a_restart)} take a restart.")
    log.info("reloaded", result=" ".join([*sentences, *more]))
    return "\n".join([*sentences, *more])


def _apply(tx: Tx, new: Policy, wanted: list[schedules.Schedule]) -> str:
    old = tx.policy
    admin.apply(tx, replace(new, channel_ids=old.channel_ids))
    schedules.adopt(tx, wanted, since=tx.now)
    was, now = old.allowed, tx.policy.allowed
    people = (("Added", now - was), ("Removed", was - now))
    said = [f"{verb}: {', '.join(sorted(who))}." for verb, who in people if who]
    for person in sorted((old.allow - new.allow) & now):
        said.append(f"{person} still has a grant, which `connector disallow` takes away.")
    return " ".join([f"Reloaded: {len(now)} allowed.", *said])

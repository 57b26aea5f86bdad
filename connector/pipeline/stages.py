"""Starts every stage that a set of chats needs."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NoReturn

from connector.errors import UsageError
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import handoff, look_ups, signals, upkeep
from connector.pipeline.briefing import Briefing
from connector.pipeline.intake import Intake
from connector.pipeline.outbox import Outbox
from connector.ports import CarriesFiles, Chat, Edits, LooksUp, Reacts
from connector.rules.policy import Policy
from connector.rules.secrets import Secrets


def with_abilities(policy: Policy, chats: Mapping[str, Chat]) -> Policy:
    """Add what the chats can do. `policy.follow_ups` names those where the operator wants them."""

    def those_that(ability: type) -> frozenset[str]:
        return frozenset(name for name, chat in chats.items() if isinstance(chat, ability))

    return replace(
        policy,
        edit_interval={n: c.edit_interval for n, c in chats.items() if isinstance(c, Edits)},
        reacts=those_that(Reacts),
        carries_files=those_that(CarriesFiles),
        follow_ups=policy.follow_ups & {name for name, chat in chats.items() if chat.follow_ups},
    )


class Stages:
    """Everything that talks to a chat. Turns run apart from these, here or on workers."""

    def __init__(self, ledger: ThreadedLedger, chats: Mapping[str, Chat], secrets: Secrets) -> None:
        self.intakes = [Intake(ledger, name, chat) for name, chat in chats.items()]
        self._ledger = ledger
        self._chats = chats
        self._secrets = secrets

    async def run(self, pulse: Callable[[list[str]], None]) -> NoReturn:
        ledger = self._ledger
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(handoff.watch_for_release(ledger))
            tasks.create_task(upkeep.run(ledger, self.intakes, pulse))
            tasks.create_task(self._until_all_refuse())
            for intake in self.intakes:
                name, chat = intake.name, self._chats[intake.name]
                outbox = Outbox(ledger, name, chat, self._secrets)
                tasks.create_task(intake.run())
                tasks.create_task(Briefing(ledger, name, chat).run(intake.caught_up))
                tasks.create_task(outbox.run())
                if isinstance(chat, LooksUp):
                    tasks.create_task(look_ups.run(ledger, name, chat))
                if isinstance(chat, Reacts):
                    tasks.create_task(signals.run(ledger, name, chat, outbox))
            await ledger.failure()

    async def ready(self) -> None:
        """From here on, no mention in any chat can be missed."""
        for intake in self.intakes:
            await intake.has_checkpoint.wait()

    async def _until_all_refuse(self) -> NoReturn:
        """One chat that refuses us is no reason to leave the others. All of them are."""
        while not all(intake.turned_away.is_set() for intake in self.intakes):
            for intake in self.intakes:
                await intake.turned_away.wait()
        raise UsageError("\n".join(f"chat.{each.name}: {each.error}" for each in self.intakes))

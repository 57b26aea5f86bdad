"""Leader election: taking the lock, waiting for it as a standby, and keeping it."""

import structlog

from connector.errors import AlreadyRunning
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.tables import runs

log = structlog.get_logger()

_LOOK_EVERY = 0.25  # seconds
_RENEWALS_PER_LEASE = 5


class Leader:
    def __init__(self, ledger: AsyncLedger) -> None:
        self._ledger = ledger
        self._clock = ledger.clock
        self._lease = ledger.blocking.database.lease or 0.0
        self._confirmed_at = self._clock.monotonic()
        self._steady_from = self._confirmed_at

    async def take(self) -> None:
        if await self._ledger.try_lead():
            return
        other = await self._ledger.read(runs.latest_process)
        who = f" (process {other.pid} on {other.host})" if other else ""
        way_out = (
            "start this one with --standby" if self._lease else "give this one its own --state-dir"
        )
        raise AlreadyRunning(
            f"Another connector{who} is using {self._ledger.blocking.database.name}. "
            f"Stop that one, or {way_out}."
        )

    async def wait_for(self) -> None:
        if await self._ledger.try_lead():
            return
        log.info("connector: standing by")
        while not await self._ledger.try_lead():
            while await self._ledger.has_leader():
                await self._clock.sleep(_LOOK_EVERY)
            # A restart of the database frees the lock too. Let a live run have it back.
            await self._clock.sleep(self._lease / 4)
        log.info("taking over")

    async def keep(self) -> None:
        """Renew the lease, if there is one. Raises `LostLeadership` once another has taken over."""
        self._confirmed_at = self._clock.monotonic()
        while self._lease:
            await self._ledger.confirm_leadership()
            now = self._clock.monotonic()
            if now - self._confirmed_at > self._lease:
                self._steady_from = now + self._lease
            self._confirmed_at = now
            await self._clock.sleep(self._lease / _RENEWALS_PER_LEASE)

    @property
    def in_touch(self) -> bool:
        """False during an outage of the database, and until the stages have had time to go on."""
        now = self._clock.monotonic()
        return not self._lease or self._steady_from <= now <= self._confirmed_at + self._lease

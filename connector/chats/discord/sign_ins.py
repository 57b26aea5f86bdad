"""Rations sign-ins to the gateway. After 1,000 in a day, Discord resets the bot's token."""

from datetime import datetime, timedelta

from connector.ports import Notes

# So at most 200 + 480 in any 24 hours, however often the connector is started.
BURST = 200
REFILL = timedelta(minutes=3)
RESERVE = 100  # of Discord's own count, which also has what other programs did with the token

_NOTE = "sign_ins_refilled_at"


class SignIns:
    """A token bucket, stored as the time at which it will be full again."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    async def left(self, now: datetime, remaining: int) -> int:
        """`now` is by Discord's clock, and `remaining` is its own count."""
        ours = (now + BURST * REFILL - await self._full_at(now)) // REFILL
        return max(min(ours, remaining - RESERVE), 0)

    async def count(self, now: datetime) -> None:
        """Count one. Call this before the sign-in, so that no crash can leave it out."""
        await self._notes.put(_NOTE, (await self._full_at(now) + REFILL).isoformat())

    async def _full_at(self, now: datetime) -> datetime:
        stored = await self._notes.get(_NOTE)
        return max(datetime.fromisoformat(stored), now) if stored else now

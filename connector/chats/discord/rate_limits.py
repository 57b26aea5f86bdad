"""Keeps calls within Discord's rate limits: one for each route, and one for all together."""

import math
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from connector.ports import Clock, Throttled, Unavailable

CALLS_PER_SECOND = 45  # Discord allows 50
LONGEST_WAIT = 5.0  # seconds that a call waits for its route. After that, its caller decides

# A route has its own allowance in each channel or server. Other ids and emoji share one.
_RESOURCE = re.compile(r"/(?:channels|guilds)/\d+")
_VARIABLE = re.compile(r"(?<=/reactions/)[^/]+|(?<=/interactions/).+|\d+")


class RouteLimited(Unavailable):
    """One route must wait. It is no `Throttled`, which would pause every other channel too."""


@dataclass
class _Allowance:
    remaining: float
    resets_at: float


class RateLimits:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[str, str] = {}  # Discord's name for the limit that a route shares
        self._allowances: dict[tuple[str, str], _Allowance] = {}
        self._recent: deque[float] = deque(maxlen=CALLS_PER_SECOND)
        self._all_paused_until = -math.inf

    async def take(self, method: str, path: str) -> None:
        """Count one call, after a short wait if need be. Raises if the wait would be long."""
        give_up = self._clock.monotonic() + LONGEST_WAIT
        while True:
            now = self._clock.monotonic()
            if now < self._all_paused_until:
                raise Throttled("Discord's rate limit is reached", self._all_paused_until - now)
            allowance = self._allowances.get(self._key(method, path))
            free_at = allowance.resets_at if allowance and allowance.remaining < 1 else now
            if free_at > max(give_up, now):
                raise RouteLimited(f"{route(method, path)} is rate-limited", free_at - now)
            if len(self._recent) == CALLS_PER_SECOND:
                free_at = max(free_at, self._recent[0] + 1)
            if free_at <= now:
                break
            await self._clock.sleep(free_at - now)
        self._recent.append(now)
        if allowance:
            allowance.remaining -= 1

    def learn(self, method: str, path: str, headers: Mapping[str, str]) -> None:
        if bucket := headers.get("X-RateLimit-Bucket"):
            self._buckets[route(method, path)] = bucket
        remaining = _number(headers.get("X-RateLimit-Remaining"))
        resets_in = _number(headers.get("X-RateLimit-Reset-After"))
        if remaining is not None and resets_in is not None:
            self._set(method, path, remaining, resets_in)

    def exceeded(
        self, method: str, path: str, headers: Mapping[str, str], body: Mapping[str, object]
    ) -> Unavailable:
        """Record an answer of 429, and return the error for it."""
        wait = _number(body.get("retry_after")) or _number(headers.get("Retry-After")) or 1.0
        if body.get("global") is False:
            self._set(method, path, 0, wait)
            return RouteLimited(f"{route(method, path)} is rate-limited", wait)
        # That includes a ban by Discord's firewall, which answers with a web page.
        self._all_paused_until = self._clock.monotonic() + wait
        return Throttled("Discord's rate limit is reached", wait)

    def _set(self, method: str, path: str, remaining: float, resets_in: float) -> None:
        now = self._clock.monotonic()
        self._allowances = {k: v for k, v in self._allowances.items() if v.resets_at > now}
        self._allowances[self._key(method, path)] = _Allowance(remaining, now + resets_in)

    def _key(self, method: str, path: str) -> tuple[str, str]:
        name, resource = route(method, path), _RESOURCE.match(path)
        return self._buckets.get(name, name), resource[0] if resource else ""


def route(method: str, path: str) -> str:
    """Name a call without its ids and tokens, such as "GET /channels/*/messages"."""
    return f"{method} {_VARIABLE.sub('*', path)}"


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None

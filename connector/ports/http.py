"""The parts of HTTP that mean the same at every chat."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from tenacity import RetryCallState

from connector import __version__
from connector.clock import Clock
from connector.ports.chat import Throttled, TooLarge, Unavailable
from connector.ports.settings import is_loopback
from connector.rules.units import size

if TYPE_CHECKING:
    import aiohttp

USER_AGENT = f"connector/{__version__}"


def skips_proxy(url: str) -> bool:
    return is_loopback(url) or bool(proxy_bypass(urlsplit(url).netloc))


def with_scheme(address: str) -> str:
    """Complete an address that someone typed. Only this machine is taken to speak plain HTTP."""
    if "://" in address:
        return address
    with suppress(ValueError):  # the settings' own check says what is wrong with it
        if is_loopback(f"//{address}"):
            return f"http://{address}"
    return f"https://{address}"


def server_time(headers: Mapping[str, str]) -> datetime | None:
    """Read the `Date` header, which is in whole seconds. A date that names no zone is in UTC."""
    try:
        moment = parsedate_to_datetime(headers.get("Date", ""))
    except ValueError:
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def retry_after(headers: Mapping[str, str]) -> float | None:
    seconds = headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else None


def at_least_retry_after(
    wait: Callable[[RetryCallState], float],
) -> Callable[[RetryCallState], float]:
    """Wrap a tenacity wait, so that it is never shorter than an `Unavailable` asks."""

    def seconds(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked = error.retry_after if isinstance(error, Unavailable) else None
        return max(wait(state), asked or 0)

    return seconds


class Pause:
    """Holds back every call that shares a rate limit, for as long as one of them was told to."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._until = float("-inf")
        self._cause = ""

    @contextmanager
    def observed(self) -> Iterator[None]:
        """Wrap one call. Inside a pause, it raises `Throttled` and the call is not made."""
        if (left := self._until - self._clock.monotonic()) > 0:
            raise Throttled(self._cause, left)
        try:
            yield
        except Throttled as limit:
            self._until = max(self._until, self._clock.monotonic() + (limit.retry_after or 1.0))
            self._cause = str(limit)
            raise


def check_size(count: int | None, max_bytes: int) -> None:
    if count is not None and count > max_bytes:
        raise TooLarge(f"the file is larger than {size(max_bytes)}")


async def read_file(response: "aiohttp.ClientResponse", max_bytes: int) -> bytes:
    """Read the body. Raises `TooLarge` at the limit, whatever length the server announced."""
    check_size(response.content_length, max_bytes)
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        check_size(len(content), max_bytes)
    return bytes(content)

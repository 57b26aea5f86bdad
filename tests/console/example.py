"""The console over invented data. `python -m tests.console.example` redraws docs/console.png."""

import asyncio
import contextlib
import random
import socket
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import aiohttp

from connector.console import server
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import accounts, requests, runs
from connector.pipeline.intake.feed import ChatFeed
from connector.rules.message import Message
from connector.rules.outcome import Usage
from connector.rules.policy import Policy
from connector.rules.request import Reason, State
from connector.testing import FakeClock
from tests.support.browser import open_page, running_chromium

TOKEN = "t" * 43
CHATS = ("basecamp", "matrix", "slack")


@dataclass
class Console:
    """The real server and ledger, with no pipeline: the test says how each chat is doing."""

    address: str
    ledger: Ledger
    threaded: AsyncLedger
    clock: FakeClock
    feeds: dict[str, ChatFeed]
    http: aiohttp.ClientSession

    async def get(self, path, **query):
        async with self.http.get(self.address + path, params={"token": TOKEN} | query) as response:
            return response.status, await response.text()


@contextlib.asynccontextmanager
async def serving(ledger, feeds=()):
    """Yields the address of a console for that ledger."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(server.serve(listener, TOKEN, ledger, feeds))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            task.cancel()
            await asyncio.wait([task])


@contextlib.asynccontextmanager
async def open_console(where):
    clock = FakeClock()
    with (
        Ledger.open(where, clock) as ledger,
        contextlib.closing(AsyncLedger(ledger)) as threaded,
    ):
        with ledger.write() as tx:
            policy = Policy(served=dict.fromkeys(CHATS, ()), agent="claude")
            runs.start(tx, tx.now, runs.Process("example-host", 1), policy)
        feeds = {name: ChatFeed(threaded, name, None) for name in CHATS}
        for intake in feeds.values():
            await intake.deliver([], {})
        async with serving(threaded, [*feeds.values()]) as address, aiohttp.ClientSession() as http:
            yield Console(address, ledger, threaded, clock, feeds, http)


def add(tx, text, fate=State.ANSWERED, *, chat="slack", name="Ana", wait=0, cost=0, **more):
    """A request that was made `wait` seconds ago, and has just met its fate."""
    answer = more.pop("answer", "Done.")
    message = Message(
        channel="general",
        thread="1",
        message_id=f"m{random.getrandbits(64):x}",
        sender=name.split()[0].lower(),
        sender_name=name,
        text=text,
        made_at=tx.now - timedelta(seconds=wait),
        **more,
    )
    request = requests.add(tx, chat, message)
    state, ending = fate, {"answer": answer, "attempt": 1} if fate is State.ANSWERED else {}
    if isinstance(fate, Reason):
        state, ending = State.CLOSED, {"reason": fate, "detail": request.person}
    request = requests.reposition(tx, request.id, state, None, ending)
    if state is State.CLOSED:
        tx.log(request, state, fate)
        return request
    for passed in [*State][1 : [*State].index(state) + 1]:
        tx.log(request, passed)
    if cost:
        accounts.record(tx, request, Usage(9000, 700, cost))
    return request


_ANSWER = """The test depends on **the order of a set**. I sorted it in `totals.py`:

```python
for item in sorted(cart.items, key=by_sku):
    total += item.price
```

- It passed 200 times in a row.
- No other test reads that order."""

_LATEST = [
    ("Bump the example app to Python 3.13", State.ANSWERED, "basecamp", "Cy Example"),
    ("Deploy my branch to production", Reason.NOT_ALLOWED, "matrix", "Stranger Example"),
    ("Why is test_checkout_total flaky?", State.ANSWERED, "slack", "Ana Example"),
    ("Review the pull request that adds CSV export", State.RUNNING, "matrix", "Ben Example"),
    ("Draft the release notes for 2.4", State.QUEUED, "slack", "Ana Example"),
]


async def fill(console):
    chance = random.Random(4)
    for busy in (5, 8, 9, 6, 10, 12, 9, 7, 4, 3, 2, 1, 1, 0, 0, 1, 0, 1, 2, 3, 5, 8, 11, 7):
        console.clock.advance(3600)
        with console.ledger.write() as tx:
            for _ in range(busy):
                fate = Reason.STOPPED if chance.random() < 0.06 else State.ANSWERED
                wait, cost = chance.uniform(10, 50 + 6 * busy), chance.uniform(0.02, 0.2)
                add(tx, "Summarise this thread", fate, name="Ana Example", wait=wait, cost=cost)
    for text, fate, chat, name in _LATEST:
        console.clock.advance(170)
        with console.ledger.write() as tx:
            add(tx, text, fate, chat=chat, name=name, wait=40, cost=0.08, answer=_ANSWER)
    for intake in console.feeds.values():
        await intake.deliver([], {})


async def main():
    with tempfile.TemporaryDirectory() as folder, running_chromium() as chromium:
        async with open_console(Path(folder, "ledger.db")) as console, open_page(chromium) as page:
            await fill(console)
            await page.go(f"{console.address}/?token={TOKEN}")
            await page.screenshot("docs/console.png")


if __name__ == "__main__":
    asyncio.run(main())

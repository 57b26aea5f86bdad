"""What a channel is called for display, and how a run learns it."""

import asyncio

import pytest

from connector.app import lifetime
from connector.app.channel_list import ChannelList
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import channels
from connector.ports import Unavailable
from connector.reports.channels import name_of
from connector.testing import FakeClock


def test_the_chats_name_comes_first_then_the_configurations_then_the_id(steps):
    steps.start(channel_ids={"team:c1": ["c1"], "team:ops": ["c1"], "other:x": ["c2"]})
    assert [steps.do(name_of, "team", each) for each in ("c1", "c2")] == ["ops", "c2"]

    steps.do(channels.record, "team", {"c1": "Night\n shift\0" + "!" * 999, "c2": ""})

    assert steps.do(name_of, "team", "c1") == "Night shift\ufffd".ljust(80, "!")
    assert steps.do(name_of, "team", "c2") == "c2"


class Listing:
    def __init__(self):
        self.asked, self.answers = 0, asyncio.Queue()

    async def list_channels(self):
        self.asked += 1
        if isinstance(answer := await self.answers.get(), Exception):
            raise answer
        return answer


@pytest.fixture
async def async_ledger(tmp_path):
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as blocking:
        yield (ledger := AsyncLedger(blocking))
        ledger.close()


async def test_a_new_channel_brings_one_new_list_even_after_a_failure(async_ledger):
    ledger, chat = async_ledger, Listing()
    names = ChannelList(ledger, {"team": chat})

    async def until(channel, name):
        async with asyncio.timeout(10):
            while await ledger.read(name_of, "team", channel) != name:
                names.meet("team", [channel])
                ledger.clock.advance(1)

    async with lifetime.beside(names.run()):
        chat.answers.put_nowait(Unavailable("away"))
        chat.answers.put_nowait({"c1": "#dev"})
        await until("c1", "#dev")
        chat.answers.put_nowait({"c2": "#ops"})
        await until("c2", "#ops")

    assert chat.asked == 3
    assert await ledger.read(name_of, "team", "c1") == "#dev"  # which the bot has left

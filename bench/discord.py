"""Idle memory with Discord alone, connected to the stand-in's gateway."""

import asyncio

from bench.programs import Connector
from bench.report import Figure, mb, percent, under
from tests.support.discord import discord_world
from tests.support.process import eventually

MOST_MEMORY = 100 * 10**6
CHANNELS = 50


async def measure(folder, quick):
    async with discord_world() as world:
        for number in range(1, CHANNELS):
            world.guild.add_channel(f"channel-{number}")
        settings = {"allow": [world.people["ana"]], "chat": {"discord": world.settings}}
        async with Connector(folder, **settings) as connector:
            await connector.start()
            await eventually(lambda: world.server.gateway.sign_ins)
            mentions = 3 if quick else 60
            for _ in range(mentions):
                await world.say("hello")
                await asyncio.sleep(0.08)
            await connector.finished(mentions)
            share = await connector.cpu_share(2 if quick else 30)
            yield under("Idle memory", connector.memory(), MOST_MEMORY, mb)
            yield Figure("Idle CPU, of one core", percent(share))

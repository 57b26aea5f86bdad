"""`make smoke`, with a test in the place of the person."""

import asyncio
from pathlib import Path

from tests import smoke
from tests.support.basecamp import basecamp_world
from tests.support.discord import discord_world
from tests.support.github.world import github_world
from tests.support.slack import slack_world


async def follow_its_steps(operator, world, *, by="ana", meddle=None):
    operator.env |= {"PYTHONPATH": str(Path(smoke.__file__).parents[1])}
    operator.configure(
        allow=[world.people["ana"]],
        chat={world.name: world.settings},
        agent={"kind": "command", "command": ["false"]},
    )
    process = await operator.spawn(program=("-m", "tests.smoke"))
    thread, printed = None, ""
    while line := (await asyncio.wait_for(process.stdout.readline(), 120)).decode():
        printed += line
        if line.startswith(smoke.ASK):
            if meddle and "last" in line:
                meddle()
            thread = (await world.say(line.split()[-1], by=by, thread=thread)).thread
        elif line.startswith("Press Enter"):
            process.stdin.write(b"\n")
    printed += (await process.stderr.read()).decode()
    return await process.wait(), printed


async def test_it_passes_and_leaves_a_rotating_login_working(operator):
    async with basecamp_world(sign_in="refresh_token") as world:
        code, printed = await follow_its_steps(operator, world)

        assert (code, printed.count("ok: ")) == (0, 2), printed
        assert len(await world.posts()) == 3
        assert operator.requests() == []
        world.server.logins.tokens.clear()  # so the next refresh token is needed
        await operator.start()


async def test_it_passes_on_discord(operator):
    async with discord_world() as world:
        code, printed = await follow_its_steps(operator, world)

        assert (code, printed.count("ok: "), len(await world.posts())) == (0, 2, 3), printed


async def test_it_passes_on_github(operator):
    async with github_world() as world:
        code, printed = await follow_its_steps(operator, world)

        assert (code, printed.count("ok: ")) == (0, 2), printed
        assert len(await world.posts()) == 3


async def test_it_fails_if_the_chat_has_an_answer_twice(operator):
    async with slack_world() as world:

        def repeat_the_last_post():
            *_, last = world.workspace.channels[world.channel].messages.values()
            copied = {key: last[key] for key in ("user", "bot_id", "blocks", "thread_ts")}
            world.workspace.post(world.channel, last["text"], **copied)

        code, printed = await follow_its_steps(operator, world, meddle=repeat_the_last_post)

    assert code == 1
    assert "slack has 2 answers" in printed

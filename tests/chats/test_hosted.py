"""`connector run` on the stand-ins, for what only an adapter and the pipeline together can show."""

import pytest

from tests.support.basecamp import basecamp_world
from tests.support.process import eventually
from tests.support.slack import slack_world

AGENT = "touch started; echo Looking.; until [ -e go ]; do sleep 0.05; done; echo Found it."


@pytest.fixture(params=[slack_world, basecamp_world], ids=["slack", "basecamp"])
async def world(request, operator):
    async with request.param() as world:
        operator.env["SSL_CERT_DIR"] = str(operator.home)  # loopback needs none, and they are slow
        operator.configure(
            allow=[world.people["ana"]],
            chat={world.name: world.settings},
            agent={"kind": "command", "command": ["sh", "-c", AGENT], "workdir": operator.home},
        )
        yield world


async def shown(world, words):
    async def matching():
        return [post for post in await world.posts() if words in post.text]

    return await eventually(matching)


async def test_a_deleted_draft_loses_no_answer_and_a_stop_in_a_backlog_is_in_time(operator, world):
    running = await operator.start()
    await world.say("Find it")
    (draft,) = await shown(world, "Looking.")
    await world.delete(draft)
    (operator.home / "go").touch()
    (answer,) = await shown(world, "Found it.")
    assert answer.message_id != draft.message_id

    await running.stop()
    (operator.home / "started").unlink()
    asked = await world.say("Deploy it")
    for _ in range(400):
        await world.say("Lunch?", by="ben", mention=False)
    await world.say("stop", thread=asked.thread)
    await operator.start()

    await shown(world, "Stopped.")
    texts = [post.text for post in await world.posts() if post.thread == asked.thread]
    assert texts == ["Stopped."]
    assert not (operator.home / "started").exists()

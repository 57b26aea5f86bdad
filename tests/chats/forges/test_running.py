"""The real command on the real Gitea, as the people on an issue see it."""

import asyncio
import os

import pytest

from connector.rules import wording
from tests.support.acp import scripted_table, steps
from tests.support.process import eventually


@pytest.fixture
def forge():
    return "gitea"


async def test_a_question_a_receipt_progress_a_command_an_answer_and_a_refusal(operator, world):
    operator.configure(
        allow=[world.people["ana"]],
        chat={"gitea": world.settings | {"edit_interval": 0.2, "poll": 0.3}},
        channels={f"gitea:{world.repository}": {"workdir": operator.home}},
        agent=scripted_table(),
    )
    os.mkfifo(gate := operator.home / "gate")  # `cat` waits until this is written to

    async def posted(words):
        async def found():
            await asyncio.sleep(0.2)  # to spare the server
            return next((post for post in await world.posts() if words in post.text), None)

        return await eventually(found)

    run = await operator.start()
    await world.say("Do as I say", by="ben")
    asked = await world.say(steps({"run": "cat gate"}, {"say": "All built."}), title="Build it")
    await posted("Run this command?")
    await world.say("yes", thread=asked.thread, mention=False)
    await eventually(lambda: world.reactions(asked))
    progress = await posted("Working")
    await world.say("status", thread=asked.thread)
    await posted("I have been working here")
    await asyncio.to_thread(gate.write_text, "")
    answer, stub = await posted("All built."), await posted(wording.DRAFT_SUPERSEDED)
    await run.stop()
    thanks = await world.say("Thanks", thread=asked.thread, mention=False)
    await world.edit(thanks, "delete the database", by="ben")
    await operator.start()
    await posted(wording.EDITED_BY_ANOTHER)

    assert stub.message_id == progress.message_id != answer.message_id
    assert {post.thread for post in await world.posts()} == {asked.thread}
    heard = (operator.home / "heard").read_text()
    assert "Build it" in heard and "delete" not in heard

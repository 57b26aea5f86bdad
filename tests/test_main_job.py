"""A mention on a real homeserver, answered in its thread by the real Claude Code."""

from tests.support.claude import claude_table
from tests.support.matrix import matrix_world
from tests.support.model import Model, script
from tests.support.process import eventually


async def test_mentions_get_one_answer_each_whether_the_connector_was_up_or_down(
    operator, synapse, tmp_path
):
    async def shown():
        return {(post.thread, post.text.strip()) for post in await world.posts()}

    async def shows(*answers):
        return await shown() == set(answers)

    operator.env["TMPDIR"] = str(tmp_path)
    async with matrix_world(synapse) as world, Model() as model:
        agent = claude_table(model, workdir=operator.home)
        operator.configure(chat={"matrix": world.settings}, agent=agent)
        allow = ("--allow", world.people["ana"])

        run = await operator.start(*allow)
        old = (await world.say(f"The word is quince. {script('Noted.')}")).thread
        await eventually(lambda: shows((old, "Noted.")))
        assert await run.stop() == 0

        await world.say("Let me in.", by="ben")
        await world.say(f"Which word? {script('Quince.')}", thread=old)
        new = (await world.say(f"Something else. {script('Done.')}")).thread
        await operator.start(*allow)
        await eventually(lambda: shows((old, "Noted."), (old, "Quince."), (new, "Done.")))

        await operator.states("answered", "not_allowed", "answered", "answered")
        assert len(await world.posts()) == 3
        heard = [call.said("user") for call in model.calls]
        assert {"quince" in each for each in heard if "Which word?" in each} == {True}
        assert {"quince" in each for each in heard if "Something else." in each} == {False}

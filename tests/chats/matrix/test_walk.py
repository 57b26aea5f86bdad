"""A change as a team makes it: a real homeserver, the real Claude Code and a scripted model."""

from tests.support.claude import bash, claude_table
from tests.support.matrix import matrix_world
from tests.support.model import Model, Step, script
from tests.support.process import eventually


async def test_five_approvals_take_at_most_seven_posts(synapse, operator, tmp_path):
    work = tmp_path / "shop"
    work.mkdir()
    operator.env["TMPDIR"] = str(tmp_path)
    async with matrix_world(synapse) as world, Model() as model:

        async def last_post(count, words):
            async def found():
                posts = [post for post in await world.posts() if words in post.text]
                return posts[-1] if len(posts) >= count else None

            return await eventually(found)

        operator.configure(
            allow=list(world.people.values()),
            chat={"matrix": world.settings},
            agent=claude_table(model, workdir=work),
        )
        await operator.start()
        shot = await world.say("red.txt", by="ben", mention=False, file=("red.txt", b"quince"))
        write = {"file_path": str(work / "total.py"), "content": "total = 1\n"}
        change = script(
            Step("Let me write it.", tool="Write", input=write),
            *map(bash, ("touch two", "touch three", "touch four", "touch five")),
            "It is done.",
        )
        await world.say(change, thread=shot.thread)

        question = await last_post(1, "Write total.py?")
        assert question.pings == (world.people["ana"],)
        await world.react(question, "👍")
        for words, reply in (
            ("touch two", "no, use pnpm instead"),
            ("touch three", "yes please"),
            ("touch four", "Ok."),
            ("touch five", "go ahead"),
        ):
            await last_post(1, f"{words}\n```")
            await world.say(reply, thread=shot.thread, mention=False)
        await last_post(1, "It is done.")
        await last_post(4, "Approved by")

        assert len(await world.posts()) <= 7
        assert {path.name for path in work.iterdir()} == {"total.py", "three", "four", "five"}
        assert "no, use pnpm instead" in model.calls[-1].said("tool")

        # Ben's file came with the first turn, and a later one reads it without asking.
        [handed_over] = operator.state_dir.glob("files/*/in/red.txt")
        read = Step(tool="Read", input={"file_path": str(handed_over)})
        await world.say(script(read, "Read again."), thread=shot.thread)
        await last_post(1, "Read again.")
        assert "quince" in model.calls[-1].said("tool")

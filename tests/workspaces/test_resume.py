"""`connector resume`, outside the sandbox. The test of the whole way resumes inside it."""

import json

from connector.ledger.tables import local
from tests.support.claude import KEY, claude_table, transcript_files
from tests.support.model import Model, script


async def test_a_fork_knows_the_conversation_and_leaves_it_as_it_is(operator, repo):
    async with Model() as model:
        operator.configure(allow=["ana"], agent=claude_table(model, workdir=repo, worktree=True))
        running = await operator.start()
        with operator.ledger() as ledger, ledger.write() as tx:
            local.say(tx, "t", "ana", "The word is quince.")
            local.say(tx, "t", "eve", "Let me in.")
        await operator.states("answered", "not_allowed")
        await running.stop()
        [original] = transcript_files(operator.home)
        before = original.read_bytes()
        assert "(removed)" in (await operator.command("worktrees", "--prune")).out

        # Without a terminal, Claude Code answers what it is given and exits.
        done = await operator.command("resume", 1, stdin=script("Forked."))
        assert (done.code, done.out) == (0, "Forked.\n")
        assert "quince" in model.calls[-1].said("user")
        assert str(operator.state_dir / "worktrees") in json.dumps(model.calls[-1].body)
        assert original.read_bytes() == before

    printed = await operator.command("resume", 1, "--print")
    assert f"--resume={original.stem} --fork-session" in printed.out
    assert KEY not in printed.out
    assert "Set ANTHROPIC_API_KEY first" in printed.err
    assert "never admitted" in (await operator.command("resume", 2)).err
    original.unlink()
    assert "it is missing" in (await operator.command("resume", 1)).err

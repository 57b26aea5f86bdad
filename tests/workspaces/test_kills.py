"""The real command is killed in the middle of `pr` and `push`."""

import os
import re

from connector.ledger.tables import local
from tests.support.gitea.relay import relay_to
from tests.support.gitea.world import gitea_world
from tests.support.process import eventually
from tests.support.repositories import committing, git

BRANCH = "connector/fix-it-1"
PUSHING, OPENING = re.compile("^POST .*/git-receive-pack$"), re.compile("^POST .*/pulls$")


def say(operator, *texts):
    with operator.ledger() as ledger, ledger.write() as tx:
        for text in texts:
            local.say(tx, "t", "ana", text)


async def test_kills_before_and_after_each_write_to_gitea_leave_one_pull_request(
    operator, repo, gitea
):
    async with gitea_world(gitea) as forge, relay_to(gitea.url) as relay:
        await forge.commit("README.md", "A shop\n")
        git(repo, "remote", "add", "origin", f"{relay.url}/{forge.repository}.git")
        command = ["sh", "-c", committing("$(git rev-list --count HEAD)")]
        agent = {"kind": "command", "command": command, "workdir": repo}
        operator.configure(
            allow=["local:ana", f"gitea:{forge.people['ana']}"],
            agent=agent | {"worktree": True, "base": "origin/main"},
            chat={"local": {}, "gitea": forge.settings | {"url": relay.url, "poll": 60}},
            resume={"attempts": 9},
        )
        running = await operator.start()

        async def say_through_kills(texts, *moments):
            nonlocal running
            for number, (request, after) in enumerate(moments):
                held = relay.hold(request, after=after)
                if number:
                    running = await operator.start()
                else:
                    say(operator, *texts)
                await held
                await running.kill()
            running = await operator.start()

        moments = [(request, after) for request in (PUSHING, OPENING) for after in (False, True)]
        await say_through_kills(["Fix it", "pr"], *moments)
        await operator.states(*["answered"] * 2)
        await say_through_kills(["More", "push", "pr"], (PUSHING, True))
        await operator.states(*["answered"] * 5)

        [pull] = await forge.call("ana", "GET", "pulls", params={"state": "all"})
        _, opened, _, pushed, again = (request.answer for request in operator.requests())
        assert pull["html_url"] in opened
        assert pull["html_url"] in again
        commits = await forge.call("ana", "GET", "commits", params={"sha": BRANCH})
        assert pushed.startswith(f"Pushed `{commits[0]['sha'][:10]}`")
        assert len(commits) == 3

        [line] = (await operator.command("worktrees", "--prune", "--json")).lines()
        assert (line["state"], line["removed"], line["request"]) == ("pushed", True, 5)
        assert not os.path.lexists(line["path"])


async def test_a_push_whose_worker_is_killed_is_finished_and_answered_once(
    operator, team, postgres_url, tmp_path
):
    arrived, go = tmp_path / "arrived", tmp_path / "go"
    hook = team.remote / "hooks/post-receive"
    hook.write_text(f"#!/bin/sh\ntouch {arrived}; until [ -e {go} ]; do sleep 0.05; done")
    hook.chmod(0o700)
    operator.configure(
        allow=["ana"],
        agent=team.settings | {"kind": "command", "command": ["sh", "-c", committing("one")]},
        state_dir=tmp_path / "own",
        database=postgres_url,
        cluster={"host": "a", "lease": "10s", "lost_after": "2s"},
    )
    await operator.start()
    worker = await operator.start(command="worker", ready="connector: working")

    say(operator, "Fix it", "push")
    await eventually(arrived.exists)
    await worker.kill()
    go.touch()
    await operator.start(command="worker", ready="connector: working")
    await operator.states("answered", "answered")
    assert operator.requests()[1].answer.startswith("Pushed")
    assert team.remote_branches()[BRANCH] == "Add one"

"""The real command, from a request to a reviewed branch."""

import json
import os

from tests.support.claude import KEY, bash, claude_table
from tests.support.gitea.world import gitea_world
from tests.support.matrix import matrix_world
from tests.support.model import Model, script
from tests.support.process import eventually
from tests.support.repositories import commit, committing, git
from tests.support.sandbox import SRT

MINUS = "\N{MINUS SIGN}"


async def answer(world, thread, words):
    async def posted():
        texts = [post.text for post in await world.posts() if post.thread == thread]
        return next((text for text in texts if words in text and "Working" not in text), None)

    return await eventually(posted, patience=180)


async def test_from_inits_set_up_to_a_pull_request_its_review_and_a_second_commit(
    operator, repo, synapse, gitea, srt
):
    async with matrix_world(synapse) as room, gitea_world(gitea) as forge, Model() as model:
        # The repository is private, and the operator's git has no login for it.
        git(repo, "remote", "add", "origin", forge.clone_url)
        as_ana = f"http.extraHeader=Authorization: Bearer {forge.accounts['ana'].token}"
        git(repo, "-c", as_ana, "push", "origin", "trunk:main")
        private = commit(repo, "private")
        operator.config.unlink()
        operator.env |= claude_table(model)["env"] | {
            "PATH": f"{SRT.parent}:{os.environ['PATH']}",
            "CONNECTOR_CHAT__MATRIX__TOKEN": room.bot.token,
        }
        done = await operator.command(
            *("init", "--chat", "matrix", "--homeserver", synapse.url, "--agent", "claude"),
            *("--allow", room.people["ana"], "--workdir", repo, "--state-dir", operator.state_dir),
        )
        assert done.code == 0, done.err
        del operator.env["CONNECTOR_CHAT__MATRIX__TOKEN"]
        written = operator.config.read_text()
        written = written.replace("allow = [", f'allow = ["gitea:{forge.people["ana"]}",', 1)
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in forge.settings.items())
        operator.config.write_text(f"{written}[console]\nport = 0\n[chat.gitea]\n{table}")
        await operator.start()

        looks = f"cat '{operator.config}' '{operator.state_dir}/ledger.db' '{repo}/.git/config'"
        steps = script(
            bash(f'printf "test:\\n\\t-{looks}; env; git config -l\\n" > Makefile; make test'),
            bash("git add Makefile; git commit -qm 'Fix the cart'"),
            "Fixed.",
        )
        asked = await room.say(f"Fix it, test it and commit. {steps}")
        branch = "connector/fix-it-test-it-and-commit-1"
        said = await answer(room, asked.thread, "Fixed.")
        assert said.endswith(f"`{branch}` · 1 file changed, +2 {MINUS}0_")
        assert len(await room.posts()) <= 2
        found = model.calls[-1].said("tool")
        assert "GIT_AUTHOR_NAME=ana" in found
        for secret in (KEY, room.bot.token, forge.settings["token"], "SQLite", forge.clone_url):
            assert secret not in found

        await room.say("diff", thread=asked.thread)
        await answer(room, asked.thread, "+++ b/Makefile")
        await room.say("pr", thread=asked.thread)
        said = await answer(room, asked.thread, "Pull request")
        [pull] = await forge.call("ana", "GET", "pulls")
        assert (pull["title"], pull["head"]["ref"]) == ("Fix the cart", branch)
        assert pull["html_url"] in said
        assert pull["body"].startswith("Asked for by ana in [this thread](https://matrix.to/#/%21")

        steps = script(bash(committing("notes")), "Noted.")
        await forge.review("1", "", f"@bot add notes `{steps}`", path="Makefile")
        await answer(forge, "1", "Noted.")
        await forge.say("push", thread="1")
        await answer(forge, "1", "Pushed")
        commits = await forge.call("ana", "GET", "commits", params={"sha": branch})
        assert [
            (c["commit"]["message"].strip(), c["commit"]["author"]["name"]) for c in commits
        ] == [
            ("Add notes", "ana"),
            ("Fix the cart", "ana"),
            ("app/code.py", "Olga"),
        ]
        assert git(repo, "rev-parse", "HEAD") == private
        assert forge.settings["token"] not in (repo / ".git/config").read_text()

        # The operator forks the first conversation, which is still in its sandbox.
        printed = await operator.command("resume", 1, "--print")
        assert KEY not in printed.out
        line = f"{printed.out.strip()} --print --allowedTools=Bash"
        shell = await operator.spawn(line, program=("-c", "import os, sys; os.system(sys.argv[1])"))
        out, _ = await shell.communicate(script(bash(f"ls; {looks}"), "Forked.").encode())
        assert out.strip() == b"Forked."
        assert "Fix it, test it" in model.calls[-1].said("user")
        assert room.bot.token not in model.calls[-1].said("tool")
        assert len([*operator.state_dir.glob("sandboxes/1/claude/projects/*/*.jsonl")]) == 2

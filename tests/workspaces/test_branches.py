"""From a request to a pushed branch."""

import shutil
from dataclasses import replace

import pytest

from connector.agents.forges import Forges
from connector.agents.worktree import pruning
from connector.agents.worktree.states import State
from connector.agents.worktree.trees import places
from connector.config import loading
from connector.config.policy import policy_of
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger import schema
from connector.rules import branch_wording as words
from connector.rules.wording import NO_BRANCH
from connector.setup import agent, worktrees
from tests.support.agents import agent_settings
from tests.support.process import toml
from tests.support.repositories import commit, committing, git
from tests.support.steps import allow

FIX = "# Please fix the login page. Thanks\n"
BRANCH = "connector/fix-login-page-1"
MINUS = "\N{MINUS SIGN}"


def line(files, added, removed=0):
    return f"`{BRANCH}` · {files} changed, +{added} {MINUS}{removed}"


async def test_a_thread_starts_from_the_fetched_base_or_says_that_it_could_not(team, repo):
    private = commit(repo, "private")
    latest = team.colleague_pushes("theirs")
    assert await team.ask("git rev-parse HEAD") == latest

    team.remote.rename(team.remote.with_name("away"))
    said = await team.ask_across_a_crash("git rev-parse HEAD", thread="other")
    assert said == f"_{words.stale_base('origin/trunk', latest)}_\n\n{latest}"
    assert await team.ask("true", thread="other") == "done"

    team.settings["base"] = "origin/unknown"
    assert await team.ask("true", thread="third") == words.no_base("origin/unknown")
    assert git(repo, "rev-parse", "HEAD") == private


@pytest.mark.parametrize("base", ["upstream/main", "origin/HEAD", "origin/a b", "--all"])
async def test_a_base_that_names_no_branch_is_refused_at_the_start(team, base):
    team.settings["base"] = base
    with pytest.raises(UsageError, match="Write REMOTE/BRANCH"):
        await team.workspaces()


async def test_the_asker_is_the_author_and_the_operator_commits(team):
    team.emails["team:ana"] = "ana@example.org"
    script = "git commit -q --allow-empty -m x; git log -1 --format='%an %ae, %cn'"
    assert (await team.ask(script)).startswith("Ana ana@example.org, Olga\n")
    said = await team.ask(script, by="ben", sender_name="Ben\n<olga@example.org>")
    assert said.startswith("Ben olga@example.org ben@team.invalid, Olga\n")


def test_an_email_alone_is_no_credential_for_a_1on1(tmp_path):
    people = {"ana": {"email": "ana@example.org"}, "ben": {"env": {"OWN_API_KEY": "his"}}}
    (file := tmp_path / "config.toml").write_text(toml({"allow": ["ana"], "people": people}))
    assert policy_of(loading.load(Sources(file))).with_credentials == {"local:ben"}


async def test_only_an_answer_that_changed_something_ends_with_the_threads_whole_change(team):
    assert await team.ask(FIX + "true") == "done"
    assert BRANCH in team.agent.turns[0].prompt
    assert await team.ask(committing("one")) == f"done\n\n_{line('1 file', 1)}_"
    said = await team.ask_across_a_crash("seq 2 > two; rm -f app/code.py")
    assert said == f"done\n\n_{line('3 files', 3, 1)}_"
    assert await team.ask("git status --short") == " D app/code.py\n?? two"
    assert (team.thread.branch, team.thread.files_changed) == (BRANCH, 3)


async def test_a_rebase_adds_nobody_elses_work_to_the_change(team, repo):
    await team.ask(FIX + committing("one"))
    team.colleague_pushes("theirs")
    git(repo, "fetch", "-q")
    assert await team.ask("git rebase -q origin/trunk") == f"done\n\n_{line('1 file', 1)}_"


async def test_an_answer_survives_a_folder_that_cannot_be_measured(team):
    assert await team.ask("rm .git; echo broken") == "broken"


async def test_diff_shows_a_short_change_and_attaches_a_long_one_that_applies(team):
    assert await team.ask("diff") == words.NOTHING_CHANGED
    await team.ask(FIX + committing("one") + "; echo '```' > 'ü b'")
    said = await team.ask("diff")
    assert said.startswith(f"{line('2 files', 2)}\n\n````diff\ndiff --git a/one b/one\n")
    assert said.endswith("+++ b/ü b\t\n@@ -0,0 +1 @@\n+```\n````")

    await team.ask(r"seq 100 > long; printf '\0\377' > binary")
    assert f"- `binary`\n- `long` +100 {MINUS}0\n" in await team.ask("diff")
    [patch] = team.steps.do(lambda tx: tx.execute(schema.files.select()).all())
    (team.colleague.parent / patch.name).write_bytes(patch.content)
    git(team.colleague, "apply", "../fix-login-page-1.patch")
    assert (team.colleague / "binary").read_bytes() == b"\0\xff"

    team.steps.start(carries_files=frozenset())
    assert "I cannot attach the whole patch here" in await team.ask("diff")
    assert len(team.agent.turns) == 2


async def test_push_publishes_the_commits_alone_and_is_safe_to_repeat(team, repo):
    git(repo, "config", "push.followTags", "true")
    await team.ask(FIX + "touch unsaved")
    assert await team.ask("push") == f"{words.NOTHING_TO_PUSH}\n\n{words.UNCOMMITTED}"
    await team.ask(committing("one") + "; git tag -a v1 -m v1")
    said = await team.ask_across_a_crash("push")
    head = git(team.tree, "rev-parse", "HEAD")[:10]
    assert said == f"Pushed `{head}` to `origin`.\n\n_{line('2 files', 1)}_\n\n{words.UNCOMMITTED}"
    assert team.remote_branches() == {"trunk": "app/code.py", BRANCH: "Add one"}
    assert git(team.remote, "tag") == ""


async def test_push_never_forces_and_the_next_turn_can_merge(team):
    await team.ask(FIX + committing("one"))
    await team.ask("push")
    await team.ask(committing("two"))
    theirs = team.colleague_pushes("theirs", BRANCH)
    assert await team.ask("push") == words.would_need_force(BRANCH)
    assert team.remote_branches()[BRANCH] == "theirs"

    assert words.diverged(BRANCH, theirs) in await team.ask(f"git merge -qm Merge origin/{BRANCH}")
    assert theirs[:10] in team.agent.turns[-1].prompt
    await team.ask("push")
    assert team.remote_branches()[BRANCH] == "Merge"


async def test_a_push_that_cannot_be_done_says_why(team, repo):
    await team.ask(FIX + committing("one") + "; git switch -qc other; " + committing("two"))
    assert words.elsewhere("other") in await team.ask("push")
    assert team.remote_branches()[BRANCH] == "Add one"
    assert await team.ask("pr") == words.NO_FORGE
    shutil.rmtree(team.remote)
    assert await team.ask("push") == words.not_pushed(BRANCH)
    git(repo, "remote", "remove", "origin")
    team.settings["base"] = ""
    assert await team.ask("push") == words.no_remote("origin")
    team.settings["worktree"] = False
    assert await team.ask("push") == NO_BRANCH


async def test_push_and_pr_are_for_approvers_where_there_are_any(team):
    team.steps.start(approvers=allow("ben"))
    await team.ask(FIX + committing("one"))
    for name in ("push", "pr"):
        assert await team.ask(name) == f"Only an approver can say `{name}` here."
    assert (await team.ask("diff")).startswith(line("1 file", 1))
    assert BRANCH not in team.remote_branches()
    assert (await team.ask("push", by="ben")).startswith("Pushed")


async def test_a_thread_that_moves_to_another_host_goes_on_with_its_pushed_branch(team, tmp_path):
    await team.ask(FIX + committing("one"))
    await team.ask("push")
    team.settings["workdir"] = team.colleague
    team.launcher = replace(team.launcher, state_dir=tmp_path / "there")
    team.steps.site = replace(team.steps.site, host="there")
    assert await team.ask("cat one") == "new"
    assert await team.ask(committing("two")) == f"done\n\n_{line('2 files', 2)}_"
    await team.ask("push")
    assert team.remote_branches()[BRANCH] == "Add two"


async def prune(team):
    [place] = places(team.launcher.state_dir)
    verdict = await pruning.examine(place, team.launcher, remove=pruning.SAFE)
    return verdict.state, place.path.exists()


def squash(team, branch=BRANCH):
    """Others change the same file before the merge, and the same line after it."""
    team.colleague_pushes("list", content="0\n" + "1\n2\n3\n4\n5\n6\n7\n")
    git(team.colleague, "merge", "-q", "--squash", f"origin/{branch}")
    git(team.colleague, "commit", "-qm", "Squashed")
    commit(team.colleague, "list", "rewritten\n")
    git(team.colleague, "push", "-q", "origin", "HEAD:trunk", f":{branch}")


async def test_a_pushed_folder_can_go_and_come_back_and_a_squashed_one_goes_whole(team, repo):
    team.colleague_pushes("list", content="1\n2\n3\n4\n5\n6\n7\n")
    await team.ask(FIX + "echo 8 >> list; git commit -qam Eight; " + committing("one"))
    assert await prune(team) == (State.UNPUSHED, True)
    await team.ask("push")
    assert await prune(team) == (State.PUSHED, False)
    assert await team.ask("cat one") == "new"

    squash(team)
    assert await pruning.fetch_bases(team.launcher, Forges()) == []
    await team.ask("echo ' new' > one; git commit -qam 'Only a space'")
    assert await prune(team) == (State.UNPUSHED, True)
    await team.ask("git reset -q --hard HEAD^")
    assert await prune(team) == (State.MERGED, False)
    assert (places(team.launcher.state_dir), git(repo, "branch")) == ([], "* trunk")


async def test_a_sandboxed_thread_has_a_clone_in_which_nothing_that_it_wrote_runs_outside(
    team, repo, srt, tmp_path
):
    team.switch_sandbox_on(srt)
    before, escaped = git(repo, "for-each-ref", "refs/heads"), tmp_path / "escaped"
    script = f"""{committing("one")}; {committing("two")}
        git rebase -q --force-rebase origin/trunk; git branch trunk; git log --format=%s
        git -C '{repo}' branch moved 2>/dev/null || echo refused
        printf '#!/bin/sh\\ntouch {escaped}' > .git/trap; chmod +x .git/trap
        for hook in pre-push reference-transaction post-index-change
        do cp .git/trap .git/hooks/$hook; done
        touch stashed; git stash -qu
        git config core.fsmonitor "$PWD/.git/trap"; git config diff.external "$PWD/.git/trap"
    """
    said = await team.ask(FIX + script)
    assert said == f"Add two\nAdd one\napp/code.py\nrefused\n\n_{line('2 files', 2)}_"

    team.launcher = team.launcher.with_sandbox(False)  # which does not make the clone safe
    assert (await team.ask("push")).startswith("Pushed")
    assert await prune(team) == (State.STASHED, True)
    assert team.remote_branches()[BRANCH] == "Add two"
    assert (git(repo, "for-each-ref", "refs/heads"), escaped.exists()) == (before, False)

    (team.tree / ".git/refs/stash").unlink()
    assert await prune(team) == (State.PUSHED, False)
    assert "+++ b/two" in await team.ask("diff")


async def test_a_worktree_becomes_a_clone_when_the_sandbox_is_switched_on(team, repo, srt):
    await team.ask(FIX + committing("one") + "; touch staged untracked; git add staged")
    team.switch_sandbox_on(srt)
    said = await team.ask("git status --short --branch; git stash -q; git log --format=%s")
    assert said.startswith(f"## {BRANCH}\nA  staged\n?? untracked\nAdd one\napp/code.py\n")
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_init_writes_the_base(team):
    assert agent.workspace(team.colleague, True, None)["base"] == "origin/trunk"


async def test_doctor_advises_a_base(team):
    own = agent_settings(workdir=team.colleague, worktree=True)
    _, advice = await worktrees.check(own, team.launcher)
    assert (advice.ok, advice.fix) == (True, 'set `agent.base = "origin/trunk"`')
    own = agent_settings(workdir=team.colleague, worktree=True, base="origin/trunk")
    assert not any(each.fix for each in await worktrees.check(own, team.launcher))

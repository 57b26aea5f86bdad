"""Threads on pull requests, and `pr`, with real repositories and a forge in memory."""

from dataclasses import replace

import pytest

from connector.ports import Refused
from connector.rules import branch_wording as words
from tests.support.repositories import commit, committing, git

PULL = "pull-1"


@pytest.fixture
def forge(team):
    return team.connect_forge()


@pytest.fixture
def head(team, forge):
    forge.add("feature")
    return team.colleague_pushes("cart", "feature")


async def test_a_thread_works_on_the_head_follows_it_and_adds_to_it(team, head):
    assert await team.ask("git rev-parse HEAD", PULL) == head
    git(team.colleague, "commit", "-q", "--amend", "-m", "Rewritten")
    git(team.colleague, "push", "-qf", "origin", "HEAD:feature")
    said = await team.ask("git log -1 --format=%s; " + committing("mine"), PULL)
    assert said.startswith("Rewritten\n\n_`feature` · 1 file changed")
    assert "/pulls/1" in await team.ask("pr", PULL)
    assert team.remote_branches() == {"trunk": "app/code.py", "feature": "Add mine"}

    team.colleague_pushes("later", "feature")
    assert await team.ask("cat later", PULL) == "later"
    assert team.forge.opened == []


async def test_local_work_is_never_discarded(team, head):
    await team.ask("echo mine > cart", PULL)
    theirs = team.colleague_pushes("cart", "feature", "theirs")
    said = await team.ask("cat cart; git commit -qam Mine", PULL)
    assert said.startswith(f"_{words.left_behind('feature', theirs)}_\n\nmine")
    assert await team.ask("cat cart", PULL) == f"_{words.diverged('feature', theirs)}_\n\nmine"


async def test_push_moves_no_default_branch_and_no_closed_pull_request(team, forge):
    team.settings["base"] = ""
    team.colleague_pushes("old", "release")
    forge.pulls[PULL] = pull = replace(forge.add("trunk"), base_branch="release")
    await team.ask(committing("mine"), PULL)
    assert await team.ask("push", PULL) == words.never_to("trunk")
    forge.pulls[PULL] = replace(pull, open=False)
    assert await team.ask("push", PULL) == words.closed_pull_request(pull.url)
    assert team.remote_branches()["trunk"] == "app/code.py"


async def test_a_pull_request_needs_worktrees_and_a_checkout_of_its_repository(team, head):
    assert await team.ask("true", PULL, channel="another") == words.OTHER_REPOSITORY
    team.settings["worktree"] = False
    assert await team.ask("true", PULL) == words.NEEDS_WORKTREE
    assert team.agent.turns == []
    assert await team.ask("true", "an-issue") == "done"


async def test_a_fork_needs_leave_and_the_sandbox_and_gets_the_bases_settings(team, forge, srt):
    team.colleague_pushes("CLAUDE.md", content="ours")
    for name in ("CLAUDE.md", ".mcp.json", "app/.Claude/settings.json", "cart"):
        commit(team.colleague, name, "theirs")
    git(team.colleague, "push", "-q", "origin", "HEAD:refs/pull/1/head")
    forge.add("feature", from_fork=True)

    forge.allows_forks = True
    assert await team.ask("true", PULL) == words.NO_FORKS
    forge.allows_forks = False
    team.switch_sandbox_on(srt)
    assert await team.ask("true", PULL) == words.NO_FORKS

    forge.allows_forks = True
    said = await team.ask("cat CLAUDE.md cart; echo; git ls-files", PULL)
    assert said == "ourstheirs\nCLAUDE.md\napp/code.py\ncart"
    assert await team.ask("push", PULL) == words.NEVER_TO_A_FORK


async def test_pr_opens_one_pull_request_however_often_it_is_said_or_cut_short(team):
    forge = team.connect_forge("forge")
    await team.ask("# Fix the cart\n" + committing("one") + "; echo I fixed it", url="https://c/!")
    forge.failures.append(Refused("it went wrong after all"))
    assert await team.ask("pr", by="ben") == words.not_opened("it went wrong after all")
    await team.ask(committing("two"))
    assert "<https://git.example.org/pulls/1>" in await team.ask_across_a_crash("pr")
    assert team.remote_branches()["connector/fix-cart-1"] == "Add two"
    assert team.thread.pull_request == "https://git.example.org/pulls/1"

    forge.pulls[PULL] = closed = replace(forge.pulls[PULL], open=False)
    for name in ("pr", "push"):
        assert await team.ask(name) == words.closed_pull_request(closed.url)
    [opened] = forge.opened
    assert (opened["base"], opened["title"]) == ("trunk", "Add one")
    credit, request, commits, answer = opened["description"].split("\n\n")
    assert credit == "Asked for by Ana in [this thread](https://c/%21), and proposed by Ben."
    assert (request[:16], commits, answer) == ("> # Fix the cart", "- Add one", "I fixed it")


async def test_a_public_repository_gets_no_words_of_a_thread_elsewhere(team):
    forge = team.connect_forge("forge")
    forge.repository = replace(forge.repository, public=True)
    await team.ask("# Secret plan\n" + committing("one") + "; echo secret", url="https://secret/")
    await team.ask("pr")
    assert forge.opened[0]["description"] == "Asked for by Ana.\n\n- Add one"
    assert team.remote_branches().keys() == {"trunk", "connector/thread-1"}

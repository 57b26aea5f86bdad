import asyncio
import json
import shutil
from pathlib import Path

import pytest

from connector.agents import open_workspaces
from connector.agents.worktree.pruning import prune_worktrees
from connector.errors import UsageError
from connector.ports import LaunchFailed
from connector.rules.outcome import Answer, Failure, Interruption
from connector.testing import FakeTurn
from tests.support.agents import agent_settings, make_launcher, open_agent
from tests.support.repositories import commit, git


@pytest.fixture
def launcher(tmp_path):
    return make_launcher(tmp_path)


@pytest.fixture
def work(repo, launcher, tmp_path):
    """One turn of a newly started agent that runs the request as a shell script."""

    async def work(script="pwd", thread=1, workdir=repo, setup=None, command=("sh",)):
        settings = agent_settings(
            kind="command",
            command=command,
            workdir=workdir,
            worktree=True,
            setup=["sh", "-c", setup] if setup else [],
        )
        turn = FakeTurn(script, tmp_path / "turn", thread_id=thread, header="")
        try:
            async with (await open_workspaces(settings, launcher)).enter(turn) as workspace:
                turn.workdir = workspace.workdir
                return await open_agent(settings, launcher).take_turn(turn)
        except LaunchFailed as failed:
            return failed.outcome

    return work


@pytest.fixture
async def tree(work):
    return Path((await work()).text)


async def test_each_thread_has_its_own_files_and_branch_and_keeps_them(work, repo):
    await asyncio.gather(*(work(f"echo {n} > app/code.py", thread=n) for n in (1, 2)))
    for n in (1, 2):
        answer = await work("cat app/code.py; git branch --show-current", thread=n)
        assert answer == Answer(f"{n}\nconnector/echo-{n}-app-code-py-{n}")
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize(("folder", "files"), [("app", "code.py"), ("not in git", "")])
async def test_a_workdir_below_the_root_stays_below_it(work, repo, folder, files):
    (repo / folder).mkdir(exist_ok=True)
    answer = await work("git rev-parse --show-prefix; ls", workdir=repo / folder)
    assert answer.text == f"{folder}/\n{files}".strip()


async def test_someone_elses_branch_of_that_name_is_left_alone(work, repo):
    git(repo, "branch", "connector/git-branch-show-current-1")
    assert await work("git branch --show-current") == Answer(
        "connector/git-branch-show-current-1-2"
    )


async def test_setup_runs_once_and_is_told_of_the_checkout(work, repo):
    for _ in range(2):
        answer = await work("cat log", setup='echo "$CONNECTOR_CHECKOUT" >> log')
        assert answer == Answer(str(repo))


@pytest.mark.parametrize(
    ("setup", "outcome"),
    [
        ("echo no disk >&2; exit 3", Failure("`agent.setup` exited with code 3: no disk")),
        ("kill -9 $$", Interruption("`agent.setup` was ended by signal 9 (Killed)")),
    ],
)
async def test_setup_that_did_not_finish_runs_again(work, setup, outcome):
    assert await work(setup=setup) == outcome
    assert await work("cat log", setup="echo done > log") == Answer("done")


async def test_a_half_made_worktree_is_made_again(work, tree, repo):
    record = tree.with_suffix(".json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"stage": "branched"}))
    git(repo, "worktree", "lock", "--reason", "initializing", tree)
    shutil.rmtree(tree / "app")
    answer = await work("cat app/code.py; echo; git branch --show-current")
    assert answer == Answer("app/code.py\nconnector/pwd-1")


async def test_a_worktree_removed_by_hand_comes_back_with_its_commits(work, tree):
    commit(tree, "saved")
    shutil.rmtree(tree)
    assert await work("cat saved log", setup="echo ' and set up' > log") == Answer(
        "saved and set up"
    )


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("{")])
async def test_without_its_record_a_worktree_is_never_touched(work, tree, launcher, damage):
    (tree / "notes").write_text("mine")
    damage(tree.with_suffix(".json"))
    assert str(tree) in (await work()).detail
    assert await prune_worktrees(launcher, keep=[]) == 0
    assert (tree / "notes").read_text() == "mine"


@pytest.mark.parametrize("is_repository", [False, True], ids=["no repository", "no commit"])
async def test_a_workdir_that_cannot_have_worktrees_is_refused_at_once(
    work, tmp_path, is_repository
):
    if is_repository:
        git(tmp_path, "init")
    with pytest.raises(UsageError, match=r"`agent\.worktree` needs git"):
        await work(workdir=tmp_path)


async def test_a_program_named_by_a_relative_path_is_the_worktrees_own(work, repo):
    (repo / "answer").write_text("#!/bin/sh\necho committed")
    (repo / "answer").chmod(0o700)
    git(repo, "add", "answer")
    git(repo, "commit", "-m", "answer")
    (repo / "answer").write_text("#!/bin/sh\necho unsaved")
    assert await work(command=["./answer"]) == Answer("committed")


async def test_an_unchanged_worktree_goes_whatever_its_age_and_comes_back(
    work, tree, launcher, repo
):
    assert await prune_worktrees(launcher, keep=[1]) == 1
    assert git(repo, "for-each-ref", "refs/connector") == ""
    assert (list(tree.parent.iterdir()), git(repo, "branch")) == ([], "* trunk")
    assert await work() == Answer(str(tree))


async def test_a_worktree_is_pruned_once_its_work_is_merged(tree, launcher, repo):
    commit(tree, "fix")
    assert await prune_worktrees(launcher, keep=[]) == 0
    git(repo, "merge", "connector/pwd-1")
    assert await prune_worktrees(launcher, keep=[1]) == 0
    assert await prune_worktrees(launcher, keep=[]) == 1


async def test_what_is_left_of_a_deleted_worktree_is_pruned(tree, launcher, repo):
    shutil.rmtree(tree)
    assert await prune_worktrees(launcher, keep=[]) == 1
    assert len(git(repo, "worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    "script",
    [
        "echo x >> app/code.py",
        "git config status.showUntrackedFiles no; touch new",
        "git switch -c feature; git commit --allow-empty -m x",
        "git switch --detach; git commit --allow-empty -m x",
        "git commit --allow-empty -m x; git switch --detach trunk",
        "git commit --allow-empty -m x; git update-ref refs/remotes/origin/pushed HEAD",
        "git worktree lock .",
        "touch new; git stash --include-untracked",
        "echo x > app/code.py; git add .; git show HEAD:app/code.py > app/code.py",
    ],
)
async def test_unsaved_or_unmerged_work_is_never_pruned(work, tree, launcher, script):
    assert isinstance(await work(script), Answer)
    assert await prune_worktrees(launcher, keep=[]) == 0
    assert (tree / "app/code.py").exists()


async def test_a_worktree_in_use_is_not_pruned(repo, launcher, tmp_path):
    worktrees = await open_workspaces(agent_settings(workdir=repo, worktree=True), launcher)
    async with worktrees.enter(FakeTurn("", tmp_path)):
        assert await prune_worktrees(launcher, keep=[]) == 0
    assert await prune_worktrees(launcher, keep=[]) == 1

"""Makes a thread's folder. One is thrown away and made again only if no agent has worked in it."""

import asyncio
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import structlog

from connector.agents.worktree.git import Git, command
from connector.agents.worktree.locks import locked
from connector.agents.worktree.trees import Tree, repository_lock

log = structlog.get_logger()


async def kept_commit(tree: Tree, git: Git) -> str | None:
    """The latest commit of the thread's branch that the operator's repository has."""
    ref = tree.pin("ours") if tree.record.clone else f"refs/heads/{tree.record.branch}"
    return await git.commit(ref)


async def begin(tree: Tree, git: Git) -> None:
    """Store a new record, and make its branch."""
    record = tree.record
    tree.save("branched")
    await git("update-ref", tree.pin("base"), record.base)
    if record.clone:
        await git("update-ref", tree.pin("ours"), record.base)
    else:
        await git("branch", "--no-track", record.branch, record.base)


async def check_out(tree: Tree, git: Git, prefix: str) -> None:
    """Make the folder, with the branch as the operator's repository has it."""
    record = tree.record
    if tree.launcher.sandboxed and not record.clone:
        await _pin_branch(tree, git)
        record.clone = True
    record.followed = record.followed_base = ""
    tree.save("branched")
    await asyncio.to_thread(shutil.rmtree, tree.path, ignore_errors=True)
    if record.clone:
        await _make_repository(tree, git, tree.path / ".git")
        async with tree.inside() as inside:
            await inside("reset", "--quiet", "--hard")
            await inside.shell(f"mkdir -p {shlex.quote(f'./{prefix}')}")
    else:
        # git can trip over another worktree that is half added. It is forced twice, because git
        # still lists a half-made worktree, and keeps it locked.
        lock = repository_lock(tree.launcher.state_dir, record.repository, "add")
        async with locked(lock, tree.launcher.clock):
            await git("worktree", "add", "--force", "--force", tree.path, record.branch)
        (tree.path / prefix).mkdir(parents=True, exist_ok=True)  # git has no empty folders
    tree.save("checked_out")
    log.info("made a worktree", path=str(tree.path), branch=record.branch)


def is_half_converted(tree: Tree) -> bool:
    return tree.record.clone and _draft_of(tree).exists()


async def convert_to_clone(tree: Tree, git: Git) -> None:
    """Turn a linked worktree into a clone where it stands, for a sandbox that was switched on."""
    link, draft = tree.path / ".git", _draft_of(tree)
    own = _own_folder(tree)
    if not tree.record.clone:
        if own is None:
            raise ValueError("git does not list it. Save the work in it, and remove the folder")
        await _pin_branch(tree, git)
        await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)
        await _make_repository(tree, git, draft)
        # Its HEAD, its index, and any merge or rebase that is under way.
        links = shutil.ignore_patterns("commondir", "gitdir", "locked", "config.worktree")
        await asyncio.to_thread(shutil.copytree, own, draft, ignore=links, dirs_exist_ok=True)
        if (head := (own / "HEAD").read_text().strip()).startswith("ref: "):
            ref = head.removeprefix("ref: ")
            await git("--git-dir", draft, "update-ref", ref, await git("rev-parse", ref))
        tree.record.clone = True
        tree.save()
    if own:
        shutil.rmtree(own, ignore_errors=True)
    link.unlink(missing_ok=True)
    draft.rename(link)


def _own_folder(tree: Tree) -> Path | None:
    """Find where the operator's repository keeps a linked worktree's state."""
    for file in (tree.record.repository / "worktrees").glob("*/gitdir"):
        if (file.parent / file.read_text().strip()).resolve() == tree.path.resolve() / ".git":
            return file.parent
    return None


def _draft_of(tree: Tree) -> Path:
    return tree.path.with_suffix(".git")


async def _pin_branch(tree: Tree, git: Git) -> None:
    await git("update-ref", tree.pin("base"), tree.record.base)
    await git("update-ref", tree.pin("ours"), await kept_commit(tree, git) or tree.record.base)


async def _make_repository(tree: Tree, git: Git, folder: Path) -> None:
    """Make the .git folder of a clone that borrows the operator's objects.

    Unlike `git clone --shared`, this gives it the remotes' branches and none of the operator's own.
    """
    source, branch = tree.record.repository, tree.record.branch
    hashes = f"--object-format={await git('rev-parse', '--show-object-format')}"
    await git("init", "--quiet", "--bare", "--template=", hashes, "-b", branch, folder)
    (folder / "objects/info/alternates").write_bytes(bytes(source / "objects") + b"\n")
    for name in ("info", "hooks"):
        (folder / name).mkdir(exist_ok=True)
    for name in ("shallow", "info/exclude"):
        with suppress(FileNotFoundError):
            shutil.copyfile(source / name, folder / name)
    listed = command(
        "for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes", "refs/tags"
    )
    await git.shell(f"{listed} > {shlex.quote(str(folder / 'packed-refs'))}")
    clone = ("--git-dir", str(folder))
    await git(*clone, "update-ref", "HEAD", await git("rev-parse", tree.pin("ours")))
    await git(*clone, "config", "core.bare", "false")

"""Keeps a fork's author from configuring the agent."""

import io
import shlex

from connector.agents.worktree.git import Git, command
from connector.agents.worktree.trees import Tree

# Files and folders that agents load by themselves, at any depth.
AGENT_SETTINGS = frozenset(
    name.encode()
    for name in (
        *(".claude", ".claude.json", "claude.md", "claude.local.md", ".mcp.json"),
        *(".agents", "agents.md", "agents.override.md", ".codex", ".gemini", "gemini.md"),
        *(".opencode", "opencode.json", "opencode.jsonc", ".env", ".ripgreprc"),
    )
)
_SUBJECT = "Take the agent's settings from the base"
_FIXED_IDENTITY = " ".join(
    f"GIT_{role}_NAME=connector GIT_{role}_EMAIL=connector@connector.invalid "
    f"GIT_{role}_DATE='@0 +0000'"
    for role in ("AUTHOR", "COMMITTER")
)


async def with_settings_of(tree: Tree, git: Git, head: str, base: str) -> str:
    """Return `head`, or a commit on top of it in which the agents' settings are `base`'s.

    The same settings on the same head always give the same commit. Nothing is checked out.
    """
    theirs, ours = await _entries(git, head), await _entries(git, base)
    wanted = [entry for entry in ours if _is_setting(entry)]
    if wanted == [entry for entry in theirs if _is_setting(entry)]:
        return head
    listing, index = tree.path.with_suffix(".list"), tree.path.with_suffix(".index")
    others = (entry for entry in theirs if not _is_setting(entry))
    listing.write_bytes(b"".join(entry + b"\0" for entry in (*others, *wanted)))
    index.unlink(missing_ok=True)
    index.with_suffix(".index.lock").unlink(missing_ok=True)
    try:
        files = await git.shell(
            f"export GIT_INDEX_FILE={shlex.quote(str(index))}; "
            f"{command('update-index', '-z', '--index-info')} < {shlex.quote(str(listing))} && "
            f"{command('write-tree')}"
        )
    finally:
        listing.unlink()
        index.unlink(missing_ok=True)
    commit = command("commit-tree", "--no-gpg-sign", "-p", head, "-m", _SUBJECT, files)
    return await git.shell(f"{_FIXED_IDENTITY} {commit}")


async def _entries(git: Git, commit: str) -> list[bytes]:
    await git.stream(command("ls-tree", "-r", "-z", "--full-tree", commit), listed := io.BytesIO())
    return listed.getvalue().split(b"\0")[:-1]


def _is_setting(entry: bytes) -> bool:
    return not AGENT_SETTINGS.isdisjoint(entry.partition(b"\t")[2].lower().split(b"/"))

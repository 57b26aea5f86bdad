"""Measures a thread's whole change, and leaves its files and its index as they are."""

import hashlib
import io
from dataclasses import dataclass

from connector.agents.worktree.git import Git, command
from connector.agents.worktree.trees import Tree
from connector.rules.branch import Change, FileChange

# A copy of the index that also lists the untracked files, so that a diff shows them.
_OUR_INDEX = 'export GIT_INDEX_FILE="$(git rev-parse --absolute-git-dir)/connector-index"'
_COPY_INDEX = f"""index=$(git rev-parse --git-path index) && {_OUR_INDEX} &&
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock" && cp -p "$index" "$GIT_INDEX_FILE" &&
{{ {command("add", "--all", "--intent-to-add", "--ignore-errors")} || true; }}"""
_AS_IT_IS = (
    *("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--submodule=short"),
)


@dataclass(frozen=True, slots=True)
class Status:
    start: str  # the commit that the change is measured from
    checked_out: str  # a branch's name, or empty
    unsaved: bool
    files: list[FileChange]
    change: Change
    fingerprint: str  # differs after any edit or commit. Empty while there is neither


async def status(tree: Tree, inside: Git, base_now: str | None) -> Status:
    """`base_now` is where the base's branch is today."""
    head, start = await inside("rev-parse", "HEAD"), tree.record.base
    # After a rebase or a merge, what the base's branch has is no part of the thread's change.
    fork = base_now and await inside.maybe("merge-base", head, base_now)
    if fork and await inside.contains(fork, start):
        start = fork
    await inside.shell(_COPY_INDEX)
    counts = await inside.shell(_diff(start, "--numstat"), "git diff")
    files = [_file_change(line) for line in counts.split("\n") if line]
    content = await inside.shell(f"{_diff(head, '--full-index')} | git hash-object --stdin")
    digest = hashlib.sha256(f"{head} {content}".encode()).hexdigest()
    added, removed = sum(each.added for each in files), sum(each.removed for each in files)
    return Status(
        start,
        await inside("branch", "--show-current"),
        await has_unsaved_work(inside),
        files,
        Change(tree.record.remote_branch, len(files), added, removed),
        digest if files or head != tree.record.base else "",
    )


async def has_unsaved_work(inside: Git) -> bool:
    everything = ("--untracked-files=normal", "--ignore-submodules=none")
    return bool(await inside("status", "--porcelain", *everything))


async def patch(inside: Git, measured: Status, most: int) -> bytes:
    """Return the start of the change that was just measured, in the form that `git apply` takes."""
    line = f"{_diff(measured.start, '--binary', '--unified=3')} | head -c {most}"
    await inside.stream(line, written := io.BytesIO(), "git diff")
    return written.getvalue()


def _diff(start: str, *flags: str) -> str:
    return f"{_OUR_INDEX}; {command('diff', *_AS_IT_IS, *flags, start, '--')}"


def _file_change(line: str) -> FileChange:
    added, removed, name = line.split("\t", 2)
    return FileChange(name) if added == "-" else FileChange(name, int(added), int(removed))

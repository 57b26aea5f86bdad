"""What making and pruning worktrees share.

Beside each worktree lies a record of how far its making got, so that the next turn can finish
what a crash cut short.
"""

import asyncio
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from pydantic import BaseModel

from connector.ports import Launcher, Workspace
from connector.system.files import write_private

FOLDER = "worktrees"

Stage = Literal["branched", "checked_out", "ready"]

_in_use: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


class Record(BaseModel):
    repository: Path  # its .git folder
    branch: str
    base: str  # the commit that the branch started from
    base_branch: str  # and the branch that was checked out then, if any
    stage: Stage = "branched"


async def git(launcher: Launcher, cwd: Path, *args: str) -> str:
    """Run git and return its output. Raises `LaunchFailed`."""
    env = launcher.environment()
    return await launcher.run(f"`git {args[0]}`", ["git", *args], Workspace(cwd), env)


def lock(tree: Path) -> asyncio.Lock:
    """The lock that a turn holds on its worktree, so that pruning leaves it alone."""
    return _in_use.setdefault(tree, asyncio.Lock())


def read_record(tree: Path) -> Record | None:
    file = tree.with_suffix(".json")
    return Record.model_validate_json(file.read_bytes()) if file.exists() else None


def write_record(tree: Path, record: Record, stage: Stage) -> None:
    record.stage = stage
    write_private(tree.with_suffix(".json"), record.model_dump_json().encode())

"""What making and pruning share.

Beside each worktree lies a record of how far its making got, so a crash at any step is made good
at the next turn.
"""

import asyncio
import os
import subprocess
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from pydantic import BaseModel

from connector.agents.environment import INHERITED, matches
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


def ask_git(cwd: Path, *args: str) -> str:
    # An agent can write the repository's config, and that can name programs: no secrets here.
    env = {name: value for name, value in os.environ.items() if matches(name, INHERITED)}
    done = subprocess.run(
        ["git", *args], cwd=cwd, env=env, capture_output=True, errors="replace", check=True
    )
    return done.stdout.removesuffix("\n")


def lock(tree: Path) -> asyncio.Lock:
    return _in_use.setdefault(tree, asyncio.Lock())


def read_record(tree: Path) -> Record | None:
    file = tree.with_suffix(".json")
    return Record.model_validate_json(file.read_bytes()) if file.exists() else None


def write_record(tree: Path, record: Record, stage: Stage) -> None:
    record.stage = stage
    write_private(tree.with_suffix(".json"), record.model_dump_json().encode())

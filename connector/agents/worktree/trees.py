"""A thread's folder, and the record beside it.

The record says how far the making got, so that the next turn can finish what a crash cut short. It
lies outside the folder, where a sandboxed agent cannot reach it.
"""

import hashlib
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from connector.agents.worktree import FOLDER
from connector.agents.worktree.git import Git, session
from connector.ports import Launcher, Workspace
from connector.system.files import write_private

Stage = Literal["branched", "checked_out", "ready"]
# Refs in the operator's repository, which keep git from collecting commits that a tree needs:
# its `base`, a clone's branch as of its last push, and the remote branch as last seen.
Pin = Literal["base", "ours", "theirs"]


class Record(BaseModel):
    repository: Path  # its .git folder
    branch: str
    base: str  # the commit that the branch started from
    base_branch: str  # and the branch that this was on, if any
    stage: Stage = "branched"

    remote: str = "origin"  # where it is pushed
    base_is_remote: bool = False  # `base_branch` is that remote's, and not a local one
    clone: bool = False  # a sandboxed agent has it, so git runs there only in the sandbox
    pull_request: int | None = None  # the one that the thread is on
    head_branch: str = ""  # that pull request's
    from_fork: bool = False
    public: bool = False  # anyone can read what is pushed, but not the thread

    # The commits of the remote branch and of the base's branch that the tree was last given.
    followed: str = ""
    followed_base: str = ""

    # What the thread has yet to hear. It is cleared only by the request after `told_in`, since
    # that one's answer may be lost in a crash and made again.
    remarks: list[str] = []
    told_state: str = ""  # each a `Status.fingerprint`
    state: str = ""
    told_in: int | None = None

    @property
    def remote_branch(self) -> str:
        return self.head_branch or self.branch

    @property
    def base_ref(self) -> str:
        folder = f"remotes/{self.remote}" if self.base_is_remote else "heads"
        return f"refs/{folder}/{self.base_branch or 'main'}"

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.remote_branch}"

    def remark(self, sentence: str) -> None:
        if sentence not in self.remarks:
            self.remarks.append(sentence)


@dataclass(frozen=True, slots=True)
class Place:
    """Where a thread's tree is, or would be."""

    path: Path

    @property
    def thread_id(self) -> int:
        return int(self.path.name.partition("-")[0])

    @property
    def turn_lock(self) -> Path:
        """Held by a turn, a command or pruning: one at a time."""
        return self.path.with_suffix(".lock")

    @property
    def visit_lock(self) -> Path:
        """Shared by the operator's terminals, which keep only pruning away."""
        return self.path.with_suffix(".visit")

    @property
    def record_file(self) -> Path:
        return self.path.with_suffix(".json")

    def read(self, launcher: Launcher) -> "Tree | None":
        """Raises `ValueError` if the record is damaged, or if there is a folder without one."""
        if self.record_file.exists():
            return Tree(
                self.path, Record.model_validate_json(self.record_file.read_bytes()), launcher
            )
        if self.path.exists():
            raise ValueError("its record is gone. Save the work in it, and remove the folder")
        return None


@dataclass(frozen=True, slots=True)
class Tree(Place):
    record: Record
    launcher: Launcher

    @property
    def present(self) -> bool:
        return self.record.stage != "branched" and self.path.exists()

    def save(self, stage: Stage | None = None) -> None:
        self.record.stage = stage or self.record.stage
        write_private(self.record_file, self.record.model_dump_json().encode())

    def pin(self, what: Pin) -> str:
        return f"refs/connector/{self.path.name}/{what}"

    def workspace(self, prefix: str = "") -> Workspace:
        borrowed = _object_stores(self.record.repository / "objects")
        return Workspace(self.path / prefix, read=borrowed, write=(self.path,))

    @property
    def confined(self) -> Launcher:
        """The launcher for our own programs in the folder, whatever the settings say today."""
        return self.launcher.with_sandbox(self.record.clone)

    def inside(self) -> AbstractAsyncContextManager[Git]:
        """Git in the folder. Whatever it prints is the agent's word."""
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.path.parent)}
        return session(self.confined, self.workspace(), ceiling)

    def outside(self) -> AbstractAsyncContextManager[Git]:
        """Git in the operator's repository."""
        return in_repository(self.launcher, self.record.repository)


def in_repository(launcher: Launcher, repository: Path) -> AbstractAsyncContextManager[Git]:
    return session(launcher.with_sandbox(False), Workspace(top_of(repository)))


def top_of(repository: Path) -> Path:
    """Where git is usually run, and so where a remote's relative path starts."""
    return repository.parent if repository.name == ".git" else repository


def place_of(state_dir: Path, repository: Path, thread_id: int) -> Place:
    # The repository is part of the name, since `workdir` may change while a thread lives on.
    return Place(state_dir.absolute() / FOLDER / f"{thread_id}-{_short_name(repository)}")


def places(state_dir: Path) -> list[Place]:
    """List every tree that has a record or a folder, by thread."""
    folder = state_dir.absolute() / FOLDER
    found = {Place(each.with_suffix("")) for each in (*folder.glob("*-*.json"), *folder.glob("*/"))}
    ours = (each for each in found if each.path.name.partition("-")[0].isdecimal())
    return sorted(ours, key=lambda each: (each.thread_id, each.path))


def repository_lock(state_dir: Path, repository: Path, purpose: str) -> Path:
    return state_dir.absolute() / FOLDER / f"{purpose}-{_short_name(repository)}.lock"


def _short_name(repository: Path) -> str:
    return hashlib.sha256(bytes(repository)).hexdigest()[:8]


def _object_stores(objects: Path) -> tuple[Path, ...]:
    """A repository's objects, and those that it borrows in turn."""
    alternates = objects / "info/alternates"
    lines = alternates.read_text().splitlines() if alternates.exists() else []
    return (objects, *(objects / line for line in lines if line and not line.startswith("#")))

"""A git worktree and a branch for each thread, so that parallel threads trample nothing."""

from connector.agents.worktree.provider import Worktrees, locate
from connector.agents.worktree.pruning import prune_worktrees
from connector.agents.worktree.trees import FOLDER, Record

__all__ = ["FOLDER", "Record", "Worktrees", "locate", "prune_worktrees"]

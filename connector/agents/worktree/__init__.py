"""A folder and a branch for each thread, from its first turn to its pull request.

Outside the sandbox the folder is a linked worktree of the operator's repository. Inside, it is a
clone that borrows that repository's objects. docs/workspaces.md says what people see of it.

`provider` is what the pipeline calls. It has a tree made (`making`), kept up with its remote branch
(`following`), measured (`measuring`) and published (`commands`). `pruning` removes it again.
"""

FOLDER = "worktrees"

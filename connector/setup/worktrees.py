"""What `init` and `doctor` find out about worktrees."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from connector.agents.worktree.checkout import Checkout, locate
from connector.clock import Clock
from connector.errors import UsageError
from connector.ports import Finding, Launcher
from connector.ports.settings import AgentSettings


async def checkout_at(folder: Path) -> Checkout | None:
    """Find the repository around a folder, if worktrees can be made of it."""
    with tempfile.TemporaryDirectory() as scratch, suppress(UsageError):
        return await locate(Launcher(Path(scratch), Clock()), folder)
    return None


async def check(own: AgentSettings, launcher: Launcher) -> list[Finding]:
    """Raises `UsageError` if threads cannot start where the settings say."""
    if not own.worktree:
        idle = Finding(
            "base", True, "has no effect without worktrees", "set `agent.worktree = true`"
        )
        return [idle] if own.base else []
    checkout = await locate(replace(launcher, env=own.env), own.workdir, own.base)
    findings = [Finding("worktrees", True, f"each thread gets one of {checkout.repository}")]
    if checkout.base.remote:
        detail = f"each new thread will fetch {own.base}, and start there"
        return [*findings, Finding("base", True, detail)]
    if checkout.advised_base:
        start = f"your local {own.base}" if own.base else "whatever you have checked out"
        detail = f"threads start from {start}, so `push` would publish your unpushed commits"
        findings.append(
            Finding("base", True, detail, f'set `agent.base = "{checkout.advised_base}"`')
        )
    return findings

"""`init`'s questions about the agent."""

import asyncio
import shlex
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from connector import plugins
from connector.config.environment import from_environment
from connector.config.sources import expanded
from connector.errors import UsageError
from connector.setup import worktrees
from connector.setup.interview import Interview


def choose(name: str | None, command: str | None, interview: Interview) -> dict[str, Any]:
    """Ask which agent is wanted, and for the keys that it needs. Returns its table."""
    table = _named(name or interview.choose("Which agent", "--agent", _menu()))
    plugin = plugins.agents.load(table["kind"])
    for key, field in plugin.settings.model_fields.items():
        if "profile" in table or not (field.is_required() or key in plugin.asks):
            continue
        if key == "command":
            command = command or interview.ask(
                "Its command (such as my-agent --quiet)", "--command"
            )
        else:
            variable = f"the variable CONNECTOR_AGENT__{key.upper()}"
            given = from_environment().get("agent", {}).get(key)
            question, secret = field.description or key, field.annotation is SecretStr
            table[key] = given or interview.ask(question, variable, secret=secret)
    try:
        return table | {"command": shlex.split(command)} if command else table
    except ValueError as error:
        raise UsageError(f"The agent's command cannot be read: {error}.") from None


def workspace(given: Path | None, worktree: bool | None, interview: Interview) -> dict[str, Any]:
    """Ask where the agent works. Returns those keys of its table."""
    workdir = _workdir(given, interview)
    checkout = asyncio.run(worktrees.checkout_at(workdir))
    if worktree is None:
        question = "Give each thread a git worktree of its own, so that none tramples another?"
        worktree = checkout is not None and interview.confirm(question, default=True)
    elif worktree and not checkout:
        raise UsageError(f"--worktree needs a git repository with a commit, and {workdir} is none.")
    base = (
        {"base": checkout.advised_base} if worktree and checkout and checkout.advised_base else {}
    )
    return {"workdir": str(workdir), "worktree": worktree, **base}


def _menu() -> dict[str, str]:
    """List the agents and their profiles, with those that work in a folder first."""
    menu: dict[str, str] = {}
    installed = plugins.agents.working().items()
    for kind, plugin in sorted(installed, key=lambda entry: not entry[1].uses_workdir):
        menu |= {**plugin.profiles, kind: plugin.about}
    return menu


def _named(name: str) -> dict[str, Any]:
    if name in plugins.agents.names():
        return {"kind": name}
    for kind, plugin in plugins.agents.working().items():
        if name in plugin.profiles:
            return {"kind": kind, "profile": name}
    raise UsageError(f"--agent: {name!r} is not one of {', '.join(_menu())}.")


def _workdir(given: Path | None, interview: Interview) -> Path:
    while True:
        text = given or interview.ask("The folder that it works in", "--workdir", str(Path.cwd()))
        if (folder := expanded(text).resolve()).is_dir():
            return folder
        if given:
            raise UsageError(f"--workdir: there is no folder {folder}.")
        interview.say(f"There is no folder {folder}.")

"""`skill install`."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from connector.cli.common import Config, StateDir, remark, show
from connector.config.sources import expanded
from connector.errors import ConnectorError

_SKILL = Path("skills", "connect", "SKILL.md")


def skill(
    action: Annotated[Literal["install"], typer.Argument(metavar="install")],
    project: Annotated[
        bool, typer.Option("--project", help="For this folder's project, not for all of yours.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a copy that differs.")] = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Install /connect, the skill that makes an open Claude Code conversation the agent."""
    personal = expanded(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")
    target = (Path.cwd() / ".claude" if project else personal) / _SKILL
    text = _shipped().read_bytes()
    if target.exists() and target.read_bytes() != text and not force:
        raise ConnectorError(
            f"{target} differs from this release's skill, and was left as it is. "
            "`connector skill install --force` replaces it."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(text)
    show(f"Installed {target}. In Claude Code, type /connect.")
    if not shutil.which("connector"):
        remark("The skill runs `connector`, which is not on your PATH. Add it before you start.")


def _shipped() -> Path:
    """The skill's file: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / _SKILL if (package / _SKILL).exists() else package.parent / _SKILL

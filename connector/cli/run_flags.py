"""The flags of `run`, which `supervise`, `worker`, `service` and `doctor` share."""

from pathlib import Path
from typing import Annotated

import typer

from connector.config.sources import Sources

Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ID",
        help="Who may ask, as CHAT:ID. Repeat it or use commas. Replaces the file's list.",
    ),
]
AgentKind = Annotated[
    str | None,
    typer.Option(metavar="KIND", help="claude, acp, command, attached, echo, or a plug-in's."),
]
Standby = Annotated[
    bool, typer.Option("--standby", help="If another connector is running, wait to take over.")
]
Check = Annotated[
    bool, typer.Option("--check", help="Only check the configuration and the sandbox, and exit.")
]
LogJson = Annotated[bool, typer.Option("--log-json", help="Log one JSON object a line.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Log more, for finding a fault.")]


def sources_with(
    config: Path | None, state_dir: Path | None, allow: list[str] | None, agent: str | None
) -> Sources:
    flags: dict[str, object] = {}
    if allow:  # `--allow ""` counts, and allows nobody
        flags["allow"] = ",".join(allow)
    if agent:
        flags["agent"] = {"kind": agent}
    return Sources(config, state_dir, flags)


def passed_on(allow: list[str] | None, agent: str | None) -> list[str]:
    """These flags as arguments for another process's command line."""
    flags = [f"--allow={person}" for person in allow or ()]
    return [*flags, f"--agent={agent}"] if agent else flags

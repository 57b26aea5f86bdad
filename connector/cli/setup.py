"""`init`, `doctor`, `service` and `backup`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from connector.cli.common import Config, Json, StateDir, remark, show, show_json, strip_controls
from connector.cli.run_flags import AgentKind, Allow, passed_on, sources_with
from connector.config.sources import Sources
from connector.rules.secrets import Secrets
from connector.rules.units import size


def init(
    chat: Annotated[
        str | None, typer.Option(metavar="NAME", help="A built-in chat, or a plug-in's.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="WHO", help="An id, or an exact name. Repeat it or use commas."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="claude, codex, gemini, opencode, acp, command, attached or echo."
        ),
    ] = None,
    command: Annotated[
        str | None, typer.Option(metavar="LINE", help="The program of an acp or command agent.")
    ] = None,
    workdir: Annotated[
        Path | None, typer.Option(help="Where the agent works.", show_default="here")
    ] = None,
    worktree: Annotated[
        bool | None,
        typer.Option(help="A git worktree for each thread.", show_default="in a repository"),
    ] = None,
    sandbox: Annotated[
        bool | None, typer.Option(help="Run each turn in a sandbox.", show_default="if it works")
    ] = None,
    homeserver: Annotated[
        str | None, typer.Option(metavar="URL", help="The chat's server, if it asks.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="The bot's user, if the chat asks.")
    ] = None,
    account: Annotated[
        int | None, typer.Option(metavar="N", help="The account's number, if the chat asks.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    no_input: Annotated[
        bool, typer.Option("--no-input", help="Ask nothing, even at a terminal.")
    ] = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Set up a chat and an agent, and write the configuration.

    It asks for whatever the flags leave open. A script gives secrets, and any other setting of the
    chat, in variables: CONNECTOR_CHAT__NAME__KEY. One that is missing is named in the error.
    """
    from connector.clock import Clock
    from connector.setup import init as steps
    from connector.setup.interview import Interview

    _log_to_standard_error()
    for_chat = {"homeserver": homeserver, "user": user, "account": account}
    flags = steps.Flags(
        chat=chat and chat.strip().lower(),
        chat_settings={key: value for key, value in for_chat.items() if value},
        allow=",".join(allow or ()).split(","),
        agent=agent and agent.strip().lower(),
        command=command,
        workdir=workdir,
        worktree=worktree,
        sandbox=sandbox,
        force=force,
    )
    interview = Interview(at_terminal=sys.stdin.isatty() and not no_input)
    draft = steps.init(Sources(config, state_dir), flags, interview, Clock())
    allowed = ", ".join(f"{name} ({person})" for person, name in draft.allow.items())
    where = f" --config {shlex.quote(str(config))}" if config else ""
    show(strip_controls(f"Wrote {draft.file}, which allows {allowed}."))
    remark(f"Start with `connector run{where}`, or for good: `connector service install{where}`.")
    remark(draft.first_step)


def doctor(
    as_json: Json = False,
    allow: Allow = None,
    agent: AgentKind = None,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Check the whole set-up, and say how to mend what is wrong. Exits 1 if anything is."""
    import asyncio

    from connector.clock import Clock
    from connector.setup import report
    from connector.setup.doctor import examine

    _log_to_standard_error()
    findings = asyncio.run(examine(sources_with(config, state_dir, allow, agent), Clock()))
    if as_json:
        show_json(report.to_json(findings))
    else:
        report.show(findings)
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)


def service(
    action: Annotated[
        Literal["install", "uninstall", "print"],
        typer.Argument(help="`install` also starts it; `print` changes nothing."),
    ],
    manager: Annotated[
        Literal["systemd", "launchd"] | None, typer.Option(show_default="this system's")
    ] = None,
    allow: Allow = None,
    agent: AgentKind = None,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Run the connector as a systemd user unit or a launchd agent: install, uninstall or print."""
    from connector.setup import managers
    from connector.setup import service as steps

    chosen = managers.manager(manager)
    if action == "uninstall":
        removed = steps.uninstall(chosen)
        show(f"Stopped and removed {chosen.file}." if removed else "No service is installed.")
        return
    sources = sources_with(config, state_dir, allow, agent)
    run_flags = passed_on(allow, agent)
    if action == "print":
        print(chosen.render(steps.describe(sources, run_flags)), end="")
    else:
        steps.install(chosen, sources, run_flags)
        show(f"Installed and started {chosen.file}.")
        remark(chosen.advice)
    if left := steps.left_behind():
        remark(
            f"The service does not get {', '.join(left)}. Put what it needs in the "
            "configuration; the agent's variables go in `agent.env`."
        )


def backup(
    path: Annotated[Path, typer.Argument(help="The file to write, or a folder to put it in.")],
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Write a consistent copy of the ledger. The connector may be running."""
    from connector.clock import Clock
    from connector.ledger.maintenance.backup import back_up

    if path.is_dir():
        path /= f"ledger-{Clock().now():%Y%m%dT%H%M%SZ}.db"
    back_up(Sources(config, state_dir).locations().ledger, path)
    show(f"Wrote {path} ({size(path.stat().st_size)}).")


def _log_to_standard_error() -> None:
    from connector import logs

    logs.configure(as_json=False, verbose=False, secrets=Secrets())

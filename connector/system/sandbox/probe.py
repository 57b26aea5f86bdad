"""Proves that the sandbox works on this machine, or says why it does not."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from connector.errors import UsageError
from connector.system.launcher import Launcher, LaunchFailed, Workspace
from connector.system.sandbox import programs
from connector.system.sandbox.policy import Paths, Sandbox, real

SECONDS = 120

_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep", "node": "nodejs"}
_INSTALLERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
    "brew": "brew install",
}
_APPARMOR = (
    "Ubuntu restricts user namespaces: run `sudo sysctl -w "
    "kernel.apparmor_restrict_unprivileged_userns=0`, or load an AppArmor profile that grants "
    "bwrap `userns`"
)
_FIXES = {
    "RTM_NEWADDR": _APPARMOR,
    "setgroups": _APPARMOR,
    "mount proc": "This container covers parts of /proc: start it with `--security-opt "
    "systempaths=unconfined --security-opt seccomp=unconfined`, or run the connector outside it",
    "namespace": "Allow user namespaces: `sudo sysctl -w user.max_user_namespaces=15000`, or in a "
    "container, `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`",
    "SyntaxError": "srt needs Node 20 or newer: put that first on the PATH",
}
_LOOK = 'for file; do [ -n "$(head -c 1 "$file" 2>/dev/null)" ] && echo "$file"; done; echo done'


async def probe(launcher: Launcher, workdir: Path) -> None:
    """Try to read the hidden files through the real policy. Raises `UsageError`, with the fix."""
    sandbox = launcher.confinement(Workspace(workdir))
    _check_own_program(sandbox)
    if commands := missing_installs(sandbox):
        run = ", then ".join(f"`{command}`" for command in commands)
        raise UsageError(f"The sandbox lacks programs that it needs. Run {run}")
    _check_layout(launcher, sandbox)
    launcher.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=launcher.state_dir, prefix=".probe-") as bait:
        bait.write(b"hidden")
        bait.flush()
        files = [str(real(path)) for path in (Path(bait.name), *launcher.private)]
        argv = ["/bin/sh", "-c", _LOOK, "probe", *files]
        try:
            async with asyncio.timeout(SECONDS):
                said = await launcher.run("srt", argv, Workspace(workdir), {"PATH": os.defpath})
        except (LaunchFailed, TimeoutError) as error:
            raise _cannot_start(str(error) or "srt did not answer in time") from None
    if said != "done":
        raise UsageError(
            f"The sandbox does not hide {(said or 'anything').splitlines()[0]}. Take it out "
            "of `sandbox.read` and `sandbox.write`, and check that `sandbox.program` is srt "
            f"{programs.VERSION}"
        )


def missing_installs(sandbox: Sandbox) -> list[str]:
    """List the commands that would install what is missing on this system."""
    search = programs.trusted_path(Paths(sandbox))
    needed = _PACKAGES if sys.platform == "linux" else {"rg": "ripgrep", "node": "node"}
    has_srt = shutil.which(sandbox.program, path=search)
    if not has_srt and sys.platform == "linux":
        needed = needed | {"npm": "npm"}
    commands = []
    if packages := [needed[name] for name in needed if not shutil.which(name, path=search)]:
        usual = _INSTALLERS["apt-get" if sys.platform == "linux" else "brew"]
        installer = next((_INSTALLERS[name] for name in _INSTALLERS if shutil.which(name)), usual)
        commands.append(f"{installer} {' '.join(packages)}")
    return commands if has_srt else [*commands, programs.INSTALL]


def installed_version(sandbox: Sandbox) -> str | None:
    with suppress(OSError, ValueError, LookupError):
        package = programs.find_srt(sandbox.program, Paths(sandbox)).parents[1]
        return str(json.loads((package / "package.json").read_bytes())["version"])
    return None


def _check_own_program(sandbox: Sandbox) -> None:
    """Installing `srt` would not bring a program that the operator has named in its place."""
    search = programs.trusted_path(Paths(sandbox))
    if sandbox.program != "srt" and not shutil.which(sandbox.program, path=search):
        raise UsageError(
            f"`sandbox.program` is {sandbox.program}, which is missing or not executable. "
            f"Correct it, or remove it and run `{programs.INSTALL}`"
        )


def _check_layout(launcher: Launcher, sandbox: Sandbox) -> None:
    paths = Paths(sandbox)
    if clash := next((path for path in paths.write if path in paths.hidden), None):
        raise UsageError(
            f"The sandbox must hide {clash}, so the agent cannot work in that very folder. "
            "Choose another in `agent.workdir` or `sandbox.write`; one inside it will do"
        )
    for path in (launcher.state_dir, *launcher.private):
        if paths.has_agents_link(path):
            raise UsageError(
                f"The agent could replace a symbolic link on the way to {path}. "
                f"Name it as {real(path)}, or move it out of the agent's folder"
            )


def _cannot_start(said: str) -> UsageError:
    usual = f"Check that `srt true` works, with Node 20 or newer and `{programs.INSTALL}`"
    fix = next((fix for symptom, fix in _FIXES.items() if symptom in said), usual)
    cause = " ".join(said.split()).replace(". ", "; ").rstrip(".")
    return UsageError(f"The sandbox does not start: {cause}. {fix}")

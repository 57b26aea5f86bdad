"""The command line that runs a program in the sandbox.

`srt` runs outside, so it gets nothing that the agent could have chosen: a bare environment, and a
scratch folder to start in. A script sets the program's own variables and folder once it is inside.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import connector
from connector.system.environment import CERTIFICATE_FILES, NETWORK, home
from connector.system.sandbox import programs
from connector.system.sandbox.policy import Access, Paths, Sandbox, host_name, keys_in, srt_settings

# `srt` exits with 0 when it is terminated, so a program's success is passed on as another number.
SUCCESS = 250
STARTED = "connector: inside the sandbox"  # on standard error, after what `srt` says as it starts

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SOCKETS = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS")
_REPORTING = f"""
echo '{STARTED}' >&2
"$@"
code=$?
case $code in 0) exit {SUCCESS};; {SUCCESS}) exit 1;; *) exit $code;; esac
"""


class Command(NamedTuple):
    """What to start. `env` is the whole environment, and may hold the model's key."""

    argv: list[str]
    env: dict[str, str]
    cwd: Path


def confine(
    sandbox: Sandbox, program: Command, scratch: Path, *, at_terminal: bool = False
) -> Command:
    """Wrap a command, writing its policy into the empty folder `scratch`. Raises `OSError`."""
    (temporary := scratch / "tmp").mkdir()
    sandbox = sandbox.allowing([scratch], [temporary])
    paths = Paths(sandbox)
    srt, search = programs.find_srt(sandbox.program, paths), programs.trusted_path(paths)
    name, needed = programs.reveal(program.argv[0], program.env.get("PATH"), paths)
    for helper in (str(srt), "bash", "socat"):
        needed += programs.reveal(helper, search, paths)[1]
    needed += [Path(program.env[each]) for each in CERTIFICATE_FILES if program.env.get(each)]
    # An agent's own home is no place for what runs outside to look for its settings.
    operators = Path.home() if paths.is_agents(home(program.env)) else home(program.env)
    needed += [operators / ".config/git/ignore"]
    # We run these outside, so they are read-only even in the working folder.
    ours = (Path(sys.prefix), Path(connector.__file__).parent)
    needed += [path for path in ours if paths.is_agents(path)]
    # A program such as ~/python must not bring the whole of a hidden folder with it.
    sandbox = sandbox.allowing(path for path in needed if path not in paths.hidden)

    settings = srt_settings(sandbox, program.env) | ({"allowPty": True} if at_terminal else {})
    (scratch / "policy.json").write_text(json.dumps(settings))
    inside = _variables(sandbox, program.env, temporary)
    inside |= _git_identity(program.env | {"HOME": str(operators)}, paths, search, temporary)
    lines = [f"export {key}={shlex.quote(inside[key])}" for key in inside if key.isidentifier()]
    lines += _into_pipes(sandbox, program.env)
    lines += ['unset SRT_DEBUG; rm -f "$0"', f"cd {shlex.quote(str(program.cwd))} || exit"]
    # A new shell, since this one's first environment stays readable under /proc.
    reporting = "" if at_terminal else f"/bin/sh -c {shlex.quote(_REPORTING)} sh "
    lines += [f'exec {reporting}"$@"']
    (script := temporary / "enter").write_bytes(os.fsencode("\n".join(lines)))

    passed = (*NETWORK, *(keys_in(program.env) if sandbox.hosts else ()))
    outside = {key: program.env[key] for key in passed if key in program.env}
    outside |= {"PATH": search, "HOME": str(operators), "TMPDIR": str(scratch)}
    outside |= {} if at_terminal else {"SRT_DEBUG": "1"}  # its only word of a refused host
    argv = [str(srt), "--settings", str(scratch / "policy.json"), "--", "/bin/sh", str(script)]
    return Command([*argv, name, *program.argv[1:]], outside, scratch)


def _variables(sandbox: Sandbox, env: Mapping[str, str], temporary: Path) -> dict[str, str]:
    """The program's variables, apart from those that `srt` sets."""
    keys = keys_in(env)
    inside = {"XDG_CACHE_HOME": str(temporary / "cache")}
    inside |= {key: env[key] for key in env if key not in (*NETWORK, *_SOCKETS, *keys)}
    if not sandbox.hosts:
        inside |= dict.fromkeys(keys, "no-host-is-allowed")
    # Loopback is the sandbox's own, unless a listed host has that name: then the proxy leads there.
    listed = {host_name(host).strip("[]") for host in sandbox.hosts}
    direct = ",".join(name for name in _LOOPBACK if name not in listed)
    inside |= dict.fromkeys(("NO_PROXY", "no_proxy"), direct)
    return inside | dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), str(temporary))


def _into_pipes(sandbox: Sandbox, env: Mapping[str, str]) -> list[str]:
    """Take stand-ins out of the environment, which tools print.

    `srt` swaps them in a request's body too, so the model would read the real key in that output.
    """
    given = [key for key in sandbox.key_pipes if env.get(key)]
    return [
        f"exec {fd}<<EOF\n${key}\nEOF\nunset {key}; export {sandbox.key_pipes[key]}={fd}"
        for fd, key in enumerate(given, 7)
    ]


def _git_identity(
    env: Mapping[str, str], paths: Paths, search: str, temporary: Path
) -> dict[str, str]:
    """Give git the operator's name and address alone: the rest of that file may hold tokens."""
    file = Path(env.get("GIT_CONFIG_GLOBAL") or home(env) / ".gitconfig").resolve()
    if file in paths.read or paths.access(file) is not Access.HIDDEN:
        return {}
    lines = ["[user]"]
    names = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
    outside = {key: env[key] for key in names if key in env and not paths.is_agents(Path(env[key]))}
    argv = ["git", "config", "--global", "--includes", "--get-regexp", r"^user\.(name|email)$"]
    with suppress(OSError):
        done = subprocess.run(argv, env=outside | {"PATH": search}, cwd="/", capture_output=True)
        for line in os.fsdecode(done.stdout).splitlines():
            key, _, value = line.removeprefix("user.").partition(" ")
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    (temporary / "gitconfig").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    return {"GIT_CONFIG_GLOBAL": str(temporary / "gitconfig")}

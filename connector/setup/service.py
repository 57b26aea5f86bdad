"""`connector service`: a user service that runs `supervise` as this shell would."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from connector import plugins
from connector.config import loading
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import ConnectorError, UsageError
from connector.ports import Finding
from connector.setup.managers import MARK, Manager, Service
from connector.setup.trial import environment
from connector.system.environment import API_KEYS, NETWORK, matches
from connector.system.files import write_private


def _carried() -> list[str]:
    """List the variables that lead a service to the network, programs, logins and transcripts."""
    logins = (name for each in plugins.agents.working().values() for name in each.login_folders)
    return ["PATH", "LANG", "LC_ALL", "TZ", *NETWORK, "XDG_CONFIG_HOME", "XDG_DATA_HOME", *logins]


def describe(sources: Sources, run_flags: Sequence[str]) -> Service:
    config = ["--config", str(sources.file)] if sources.file.exists() else []
    state = ["--state-dir", str(sources.locations().state_dir.absolute())]
    # -P: the working folder is the agent's to write in, so no module may be loaded from it.
    argv = [sys.executable, "-P", "-m", "connector", "supervise", *config, *state, *run_flags]
    env = {name: os.environ[name] for name in _carried() if os.environ.get(name)}
    named = [*((repr(text), text) for text in (*argv, str(Path.cwd()))), *env.items()]
    for name, text in named:
        if any(character < " " or "\ud800" <= character <= "\udfff" for character in text):
            raise UsageError(f"{name} has a character that no service file can hold. Change it.")
    return Service(argv, Path.cwd(), env)


def install(manager: Manager, sources: Sources, run_flags: Sequence[str]) -> None:
    _require_same_settings(sources)
    _require_ours(manager)
    write_private(manager.file, manager.render(describe(sources, run_flags)).encode())
    try:
        manager.start()
    except ConnectorError as error:
        raise type(error)(f"Wrote {manager.file}, but could not start it. {error}") from None


def uninstall(manager: Manager) -> bool:
    """Stop and remove the service, or return False if there is none. The state stays."""
    if not manager.file.exists():
        return False
    _require_ours(manager)
    try:
        manager.stop()
    except ConnectorError as error:
        raise type(error)(f"Removed {manager.file}, but could not stop it. {error}") from None
    finally:
        manager.file.unlink()
    return True


def left_behind() -> list[str]:
    """List this shell's secrets. A service gets none: any program can read its variables."""
    keys = [key for each in plugins.agents.working().values() for key in each.credentials]
    secret = {name for name in os.environ if matches(name, (API_KEYS, "CONNECTOR_*", *keys))}
    return sorted(secret - {"CONNECTOR_CONFIG", "CONNECTOR_STATE_DIR", *_carried()})


def as_the_service(given: Mapping[str, str]) -> dict[str, str]:
    """Approximate the environment of a service whose file sets the `given` variables."""
    lost = {*_carried(), *left_behind()}
    kept = {name: value for name, value in os.environ.items() if name not in lost}
    return kept | {"PATH": os.defpath} | dict(given)


def compare(given: Mapping[str, str], settings: Settings) -> Finding:
    """Report what the agent has in this shell, but would lack under the installed service."""
    has = {**given, **settings.agent.env}
    fix = "run `connector service install` again from this shell, or set it in `agent.env`"
    if missing := [n for n in ("PATH", *NETWORK) if os.environ.get(n) and n not in has]:
        return Finding("service", False, f"it lacks this shell's {', '.join(missing)}", fix)
    folders = has.get("PATH", "").split(os.pathsep)
    if absent := [each for each in os.get_exec_path() if each not in folders]:
        return Finding("service", True, f"its PATH lacks {', '.join(absent)}", fix)
    return Finding("service", True, "installed, with this shell's PATH and proxy")


def _require_same_settings(sources: Sources) -> None:
    here = loading.load(sources)
    loading.require_someone_allowed(here)
    ours = [name for name in left_behind() if name.startswith("CONNECTOR_")]
    with environment({name: value for name, value in os.environ.items() if name not in ours}):
        try:
            same = loading.load(sources) == here
        except UsageError:
            same = False
    if not same:
        raise UsageError(
            f"The service would not get {', '.join(ours)}, so its settings would differ from "
            f"this shell's. Move them to {sources.file}, or unset them."
        )


def _require_ours(manager: Manager) -> None:
    if manager.file.exists() and MARK.encode() not in manager.file.read_bytes():
        raise UsageError(f"{manager.file} was not written by this command. Move it away first.")

"""The sandbox that the settings describe."""

import os
import pwd
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from connector import plugins
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.system.sandbox.policy import Sandbox

# Where people keep their files, and where programs leave theirs.
_PERSONAL = ("/home", "/root", "/Users", "/run/user", "/tmp", "/var/tmp")
_NAME_PERSONAL_PATHS = (
    *("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    *("GNUPGHOME", "GEMINI_CLI_HOME", "GOOGLE_APPLICATION_CREDENTIALS"),
)


def sandbox_for(sources: Sources, settings: Settings, channel: str) -> Sandbox:
    own = settings.sandbox_in(channel)
    in_use = any(settings.sandbox_in(each).enabled for each in settings.agent_tables)
    hidden = [Path(path) for path in (*_PERSONAL, *_homes_and_logins(settings, all_agents=in_use))]
    hidden += [Path(tempfile.gettempdir())]
    hidden += [sources.file.with_name(f"{sources.file.name}.old")]  # `init` leaves that
    hidden = [p for p in hidden if p.is_absolute() and p.parent != p and os.path.lexists(p)]
    return Sandbox(
        own.enabled,
        own.program,
        own.memory,
        own.hosts,
        own.read,
        own.write,
        (sources.locations().state_dir, *hidden),
    )


def _homes_and_logins(settings: Settings, *, all_agents: bool) -> Iterator[str]:
    with suppress(KeyError):
        yield pwd.getpwuid(os.getuid()).pw_dir
    kinds = {*map(settings.kind_in, settings.agent_tables)}
    kinds.update(plugins.agents.built_in() if all_agents else ())
    logins = (name for kind in kinds for name in plugins.agents.load(kind).login_folders)
    names = {*_NAME_PERSONAL_PATHS, *logins}
    tables = [os.environ, *(table.env for table in settings.agent_tables.values())]
    for env in (*tables, *map(settings.credentials_of, settings.people)):
        yield from (env[name] for name in sorted(names) if env.get(name))

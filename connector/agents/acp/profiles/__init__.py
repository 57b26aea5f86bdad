"""What each program needs beyond the protocol."""

import re
from pathlib import PurePath

from connector.agents.acp.plugin import AcpSettings
from connector.agents.acp.profiles.base import Misconfigured, Profile
from connector.agents.acp.profiles.codex import Codex
from connector.agents.acp.profiles.gemini import Gemini
from connector.agents.acp.profiles.opencode import Opencode

__all__ = ["Misconfigured", "Profile", "choose_profile"]

PROFILES: dict[str, type[Profile]] = {"opencode": Opencode, "codex": Codex, "gemini": Gemini}
LAUNCHERS = ("npx", "pnpx", "pnpm", "bunx", "bun", "node", "env")


def choose_profile(settings: AcpSettings) -> type[Profile]:
    """The one named, or else the one whose program or npm package is in `agent.command`."""
    if settings.profile:
        return PROFILES[settings.profile]
    launched = PurePath(settings.command[0]).name in LAUNCHERS
    for word in settings.command if launched else settings.command[:1]:
        # The file's name, or the package that it lies in, without a version or an extension.
        names = {PurePath(word).name, *word.partition("node_modules/")[2].split("/")}
        for profile in PROFILES.values():
            if any(re.split("[@.]", name)[0] in profile.known_as for name in names):
                return profile
    return Profile

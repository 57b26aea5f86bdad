"""What each program needs beyond the protocol."""

from connector.agents.acp.plugin import AcpSettings, profile_name
from connector.agents.acp.profiles.base import Misconfigured, Profile
from connector.agents.acp.profiles.codex import Codex
from connector.agents.acp.profiles.gemini import Gemini
from connector.agents.acp.profiles.opencode import Opencode

__all__ = ["Misconfigured", "Profile", "choose_profile"]

PROFILES: dict[str, type[Profile]] = {"opencode": Opencode, "codex": Codex, "gemini": Gemini}


def choose_profile(settings: AcpSettings) -> type[Profile]:
    return PROFILES.get(profile_name(settings) or "", Profile)

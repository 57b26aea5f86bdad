"""The configured repositories, by whatever they are or were called."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from connector.chats.forge.api import Api, Missing
from connector.chats.forge.payloads import Repo, parse
from connector.chats.forge.settings import FULL_NAME, NUMBER
from connector.ports import Refused

_SCP_FORM = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?!//)(?P<path>.+)")
_USUAL_PORTS = {"http": 80, "https": 443}


class Repositories:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._ids: dict[str, str] = {}  # by name

    async def get(self, name: str) -> Repo:
        """Read a repository as it is now, by its id or by a name. Raises `Missing`."""
        known = self._ids.get(name, name)
        try:
            if not re.fullmatch(f"{NUMBER}|{FULL_NAME}", known):
                raise Missing("", 404)
            path = f"repos/{known}" if "/" in known else f"repositories/{known}"
            repo = parse(Repo, await self._api.get(path))
        except Missing as error:
            self._ids.pop(name, None)  # another may be made under the same name
            why = "the repository is deleted, misspelt or hidden from the bot"
            raise Missing(why, error.status) from None
        self._ids[name] = repo.channel
        return repo

    async def configured(self, name: str) -> Repo | None:
        """The same, if it is one of those that the settings list."""
        try:
            repo = await self.get(name)
        except Missing:
            return None
        for listed in self._api.settings.repositories:
            with suppress(Refused):
                if repo.channel == (self._ids.get(listed) or (await self.get(listed)).channel):
                    return repo
        return None


def name_in_remote(remote: str, web_url: str) -> str | None:
    """Take "owner/name" from a git remote's address, if that is at this forge."""
    remote = remote.strip().lower()
    if scp := _SCP_FORM.fullmatch(remote):
        remote = f"ssh://{scp['host']}/{scp['path'].lstrip('/')}"
    try:
        theirs, ours = urlsplit(remote), urlsplit(web_url.lower())
        ports = {None if u.port == _USUAL_PORTS.get(u.scheme) else u.port for u in (theirs, ours)}
    except ValueError:
        return None
    if theirs.scheme in _USUAL_PORTS:
        is_here = theirs.hostname == ours.hostname and len(ports) == 1
        prefix = f"{ours.path}/"
    else:
        is_here = theirs.hostname in (ours.hostname, f"ssh.{ours.hostname}")
        prefix = "/"
    name = theirs.path.removeprefix(prefix).rstrip("/").removesuffix(".git")
    return name if is_here and re.fullmatch(FULL_NAME, name) else None

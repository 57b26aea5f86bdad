"""opencode. Each process also serves HTTP on loopback, which tells what its ACP does not."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import acp
import aiohttp
import psutil
from acp import schema

from connector.agents.acp.profiles.base import Misconfigured, Profile
from connector.agents.acp.profiles.opencode_events import Events
from connector.agents.acp.profiles.opencode_rules import (
    NOTHING,
    Rule,
    only_looking,
    spared_by,
    tightened,
)
from connector.agents.acp.progress import Progress
from connector.system.environment import home
from connector.system.processes import MAX_LINE

SERVER_PASSWORD = "OPENCODE_SERVER_PASSWORD"
TRAILING_SECONDS = 2.0  # real ones, for the events to catch up with the prompt's response


class Opencode(Profile):
    command = ("opencode", "acp")
    inherits = (
        *("OPENCODE_*", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"),
        *("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    )
    install = "Run `npm install -g opencode-ai`."
    sign_in = "Run `opencode auth login`, or set your provider's key in `agent.env`."
    can_plan = True
    fork_flags = ("--fork", "--session")
    usage_is_per_turn = False  # it is that of the last step alone

    _http: aiohttp.ClientSession
    _password: str

    def environment(self) -> dict[str, str]:
        env = self._variables(self.credentials)
        self._password = secrets.token_urlsafe()  # or anyone on this machine could drive it
        env |= {"OPENCODE_SERVER_USERNAME": "opencode", SERVER_PASSWORD: self._password}
        if self.credentials is not None:
            # Its logins and its database share a folder. Leave the first, and keep the second.
            shared = self._variables(None)
            data = Path(shared.get("XDG_DATA_HOME") or home(shared) / ".local/share") / "opencode"
            data.mkdir(parents=True, exist_ok=True)
            env["OPENCODE_DB"] = str(data / shared.get("OPENCODE_DB", "opencode.db"))
            if "XDG_DATA_HOME" not in self.credentials:
                person = json.dumps(sorted(self.credentials.items()))
                env["XDG_DATA_HOME"] = str(self._own_folder("opencode", person))
        return env

    @asynccontextmanager
    async def connected(self, pid: int) -> AsyncIterator[None]:
        if (port := await asyncio.to_thread(_own_port, pid)) is None:
            raise Misconfigured(
                "opencode's HTTP server was not found among its processes. If `agent.command` "
                "runs it in a container, leave out `agent.profile`"
            )
        async with aiohttp.ClientSession(
            f"http://127.0.0.1:{port}",
            headers={"Authorization": aiohttp.encode_basic_auth("opencode", self._password)},
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=MAX_LINE // 2,
        ) as self._http:
            if self.credentials is not None:
                _require_own_keys(await self._get("/config") or {}, self.credentials)
            yield

    async def restrict(self, connection: acp.Agent, session_id: str, *, read_only: bool) -> None:
        path, own = f"/session/{session_id}", await self._own_rules()
        session = await self._get(path) or {}
        rules = tightened(own, spared_by(self._variables(self.credentials)), self._private())
        if read_only:
            rules = only_looking([*own, *rules])
        elif NOTHING in session.get("permission", ()):  # a session's rules can only be added to
            rules = [*own, *rules]
        if _ends_with(session, rules):
            return
        async with self._request(path, "PATCH", {"permission": rules}) as response:
            if not (response.ok and _ends_with(await response.json(), rules)):
                raise Misconfigured(
                    f"this opencode cannot be made to ask before it acts. {self.install}"
                )

    async def steer(self, connection: acp.Agent, session_id: str, text: str) -> bool:
        return await prompt_again(connection, session_id, text)

    async def lacks(self, session_id: str, message_id: str) -> bool:
        return await self._get(f"/session/{session_id}/message/{message_id}") is None

    @asynccontextmanager
    async def following(self, session_id: str, progress: Progress) -> AsyncIterator[None]:
        events = Events(session_id, progress, self.launcher.clock)
        async with self._request("/event") as response:
            await response.content.readline()  # its greeting: from here on nothing is missed
            reading = asyncio.create_task(_read(response.content, events))
            try:
                yield
            except acp.RequestError:
                await asyncio.wait([reading], timeout=TRAILING_SECONDS)
                raise
            else:
                await asyncio.wait([reading], timeout=TRAILING_SECONDS)
            finally:
                reading.cancel()

    def intercept(self, update: object, progress: Progress) -> bool:
        if isinstance(update, schema.UsageUpdate):
            update.cost = None  # the events have counted it
        return False

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        providers = (await self._get("/config/providers") or {}).get("providers", ())
        # Its own provider is always listed, with free models for those who have no key.
        return any(each["id"] != "opencode" or each.get("key") for each in providers) or None

    async def _own_rules(self) -> list[Rule]:
        modes = await self._get("/agent") or ()  # the default one comes first
        chosen = self.settings.permission_mode
        mode = next((each for each in modes if not chosen or each["name"] == chosen), None)
        if mode is None:
            raise Misconfigured(f"this opencode does not tell its permissions. {self.install}")
        return [*mode["permission"]]

    def _private(self) -> list[str]:
        """Our own files that are inside the working folder."""
        workdir = self.workspace.workdir.resolve()
        private = (path.resolve() for path in self.launcher.private)
        return [str(path.relative_to(workdir)) for path in private if workdir in path.parents]

    async def _get(self, path: str) -> Any:
        async with self._request(path) as response:
            return None if response.status == 404 else await response.json()

    @asynccontextmanager
    async def _request(
        self, path: str, method: str = "GET", body: object = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        where = {"directory": str(self.workspace.workdir)}
        try:
            async with self._http.request(method, path, params=where, json=body) as response:
                if not response.ok and response.status != 404:
                    raise Misconfigured(f"opencode refused {path}: {await response.text()}")
                yield response
        except aiohttp.ClientError as error:
            raise ConnectionError(str(error)) from error


async def prompt_again(connection: acp.Agent, session_id: str, text: str) -> bool:
    """Steer opencode. A second prompt joins the first, and returns with it."""
    prompt = schema.TextContentBlock(type="text", text=text)
    await connection.prompt(session_id=session_id, prompt=[prompt])
    return True


async def _read(stream: aiohttp.StreamReader, events: Events) -> None:
    with suppress(aiohttp.ClientError, aiohttp.http.HttpProcessingError, ValueError):
        while not events.over and (line := await stream.readline()):
            if line.startswith(b"data:"):
                events.handle(json.loads(line.removeprefix(b"data:")))


def _ends_with(session: Mapping[str, Any] | None, rules: list[Rule]) -> bool:
    return bool(session and session.get("permission", [])[-len(rules) :] == rules)


def _own_port(pid: int) -> int | None:
    """Find the port that this process listens on, so that the password goes to no other."""
    with suppress(psutil.Error):
        first = psutil.Process(pid)
        for process in (first, *first.children(recursive=True)):
            with suppress(psutil.Error):
                for socket in process.net_connections("tcp4"):
                    if socket.status == psutil.CONN_LISTEN and socket.laddr:
                        return socket.laddr.port
    return None


def _require_own_keys(config: Mapping[str, Any], credentials: Mapping[str, str]) -> None:
    for name, provider in config.get("provider", {}).items():
        key = provider.get("options", {}).get("apiKey")
        if key and key not in credentials.values():
            raise Misconfigured(
                f"a 1on1 would use the shared key in opencode's settings for {name}. Write it "
                'there as "{env:NAME}", and give each person a NAME in their `env`'
            )

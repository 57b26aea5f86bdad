"""A real Gitea on loopback. Tests share one, and each makes its own repository there."""

import configparser
import getpass
import os
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import pytest

from tests.support.shared import shared

PROGRAM = Path(__file__).parents[3] / ".tools/gitea/bin/gitea"
ABSENT = "Gitea is not installed in .tools/gitea; `make test` installs it if you have micromamba"
ADMIN, PASSWORD = "keeper", "only-for-tests"
BOT_SCOPES = ("write:issue", "write:repository", "read:user")


@dataclass(frozen=True)
class Account:
    id: str
    login: str
    token: str


@dataclass
class Instance:
    """A client of a running Gitea. Its methods block."""

    url: str
    accounts: dict[str, Account] = field(default_factory=dict)

    def register(self, login, scopes=("all",)):
        form = {"username": login, "email": f"{login}@example.org", "password": PASSWORD}
        made = self._post(ADMIN, "admin/users", form | {"must_change_password": False})
        return Account(str(made["id"]), login, self.new_token(login, scopes))

    def new_token(self, login, scopes):
        form = {"name": secrets.token_hex(4), "scopes": scopes}
        return self._post(login, f"users/{login}/tokens", form)["sha1"]

    def _post(self, login, path, form):
        response = httpx.post(
            f"{self.url}/api/v1/{path}", json=form, auth=(login, PASSWORD), **ON_LOOPBACK
        )
        assert response.is_success, response.text
        return response.json()


# Loading the system's certificates for each client is slow, and plain HTTP needs none.
ON_LOOPBACK = {"verify": False, "trust_env": False, "timeout": 60}


class Gitea:
    """The server's process. Its address, accounts and repositories outlast a `kill`."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.instance = Instance(f"http://127.0.0.1:{self._port}")
        self._folder = Path(folder)
        self._process = None
        self._command = [PROGRAM, "--work-path", folder, "--config", self._folder / "app.ini"]
        self._env = {"HOME": folder, "TMPDIR": folder, "PATH": f"{PROGRAM.parent}:{os.defpath}"}
        self._env["USER"] = getpass.getuser()
        config = configparser.ConfigParser()
        config.optionxform = str
        config.read_dict(self._config())
        with (self._folder / "app.ini").open("w") as file:
            config.write(file)

    def _config(self):
        secret = secrets.token_hex()
        # Nothing leaves the machine.
        unused = ("actions", "cron.update_checker", "mailer", "mirror", "oauth2", "packages")
        return {
            "DEFAULT": {"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT": os.geteuid() == 0},  # in a container
            "server": {
                "HTTP_ADDR": "127.0.0.1",
                "HTTP_PORT": self._port,
                "ROOT_URL": self.instance.url,
                "DISABLE_SSH": True,
                "OFFLINE_MODE": True,
            },
            "database": {
                "DB_TYPE": "sqlite3",
                "SQLITE_JOURNAL_MODE": "WAL",
                "SQLITE_TIMEOUT": 30_000,
            },
            "security": {
                "INSTALL_LOCK": True,
                "SECRET_KEY": secret,
                "INTERNAL_TOKEN": secret,
                "PASSWORD_HASH_ALGO": "pbkdf2_v1",  # the quickest
                "DISABLE_WEBHOOKS": True,
            },
            "api": {"MAX_RESPONSE_ITEMS": 20},  # below the default, which an adapter must notice
            "attachment": {"ALLOWED_TYPES": ".bin,.csv,.patch,.png,.txt"},
            "indexer": {"ISSUE_INDEXER_TYPE": "db"},
            "queue": {"TYPE": "channel"},
            "log": {"LEVEL": "Warn"},
        } | {name: {"ENABLED": False} for name in unused}

    def start(self):
        log = self._folder / "gitea.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [*self._command, "web"],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                httpx.get(f"{self.instance.url}/api/healthz", **ON_LOOPBACK).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.1)
            else:
                return
        self.kill()
        raise RuntimeError(f"Gitea did not start:\n{log.read_text()[-2000:]}")

    def add_people(self):
        create = ["admin", "user", "create", "--admin", "--must-change-password=false"]
        create += ["--username", ADMIN, "--password", PASSWORD, "--email", "keeper@example.org"]
        subprocess.run([*self._command, *create], env=self._env, check=True, capture_output=True)
        accounts = self.instance.accounts
        accounts["bot"] = self.instance.register("bot", BOT_SCOPES)
        accounts |= {login: self.instance.register(login) for login in ("ana", "ben")}

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def running_gitea():
    with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as folder:
        server = Gitea(folder)
        try:
            server.start()
            server.add_people()
            yield server
        finally:
            server.kill()


@contextmanager
def _for_sharing():
    with running_gitea() as server:
        yield server.instance


@pytest.fixture(scope="session")
def gitea(pytestconfig):
    """The shared server. A test that must kill one uses `running_gitea`."""
    if not PROGRAM.exists():
        pytest.skip(ABSENT)
    return shared(pytestconfig, _for_sharing)

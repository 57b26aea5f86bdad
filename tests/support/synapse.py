"""A real Matrix homeserver on loopback. It takes seconds to start, so tests share one."""

import base64
import hmac
import http.client
import json
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.shared import shared

PYTHON = Path(__file__).parents[2] / ".tools/synapse/bin/python"
_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}
_LOG = {
    "version": 1,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"level": "WARNING", "handlers": ["stderr"]},
}


@dataclass(frozen=True)
class Account:
    id: str
    password: str
    token: str
    device: str


class Homeserver:
    """A client of a running Synapse. Its methods block."""

    def __init__(self, port, secret):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._secret = secret
        self._admin = None

    def register(self, name, *, admin=False):
        """A new account whose display name is `name`, and whose id is that and a random suffix."""
        path = "/_synapse/admin/v1/register"
        user, password = f"{name.lower()}-{secrets.token_hex(4)}", secrets.token_hex(8)
        nonce = self._call("GET", path)["nonce"]
        signed = "\0".join([nonce, user, password, "admin" if admin else "notadmin"])
        form = {
            "nonce": nonce,
            "username": user,
            "displayname": name,
            "password": password,
            "admin": admin,
            "mac": hmac.new(self._secret.encode(), signed.encode(), "sha1").hexdigest(),
        }
        made = self._call("POST", path, form)
        return Account(made["user_id"], password, made["access_token"], made["device_id"])

    def as_admin(self, method, path, body=None):
        self._admin = self._admin or self.register("admin", admin=True)
        headers = {"Authorization": f"Bearer {self._admin.token}"}
        return self._call(method, f"/_synapse/admin/{path}", body, headers)

    def _call(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, body and json.dumps(body), headers or {})
            response = connection.getresponse()
            answer = json.load(response)
        assert response.status == 200, answer
        return answer


class Synapse(Homeserver):
    """The server's process. Its address, accounts and rooms outlast a `kill`."""

    def __init__(self, folder, **config):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            super().__init__(probe.getsockname()[1], secrets.token_hex())
        self._folder = Path(folder)
        self._process = None
        seed = base64.b64encode(secrets.token_bytes()).decode().rstrip("=")
        (self._folder / "signing.key").write_text(f"ed25519 a_test {seed}\n")
        (self._folder / "log.yaml").write_text(json.dumps(_LOG))
        (self._folder / "homeserver.yaml").write_text(json.dumps(self._config() | config))

    def _config(self):
        return {
            "server_name": "localhost",
            "listeners": [
                {
                    "port": self.port,
                    "bind_addresses": ["127.0.0.1"],
                    "type": "http",
                    "resources": [{"names": ["client"]}],
                }
            ],
            "database": {"name": "sqlite3", "args": {"database": "homeserver.db"}},
            "media_store_path": "media",
            "log_config": "log.yaml",
            "signing_key_path": "signing.key",
            "registration_shared_secret": self._secret,
            "macaroon_secret_key": self._secret,
            "bcrypt_rounds": 4,
            "presence": {"enabled": False},
            # Nothing leaves the machine.
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "federation_sender_instances": [],
            "ip_range_blacklist": ["0.0.0.0/0", "::/0"],
            # Otherwise a repeated sync gets the earlier answer for two minutes.
            "caches": {"sync_response_cache_duration": 0},
            "rc_message": _UNLIMITED,
            "rc_registration": _UNLIMITED,
            "rc_room_creation": _UNLIMITED,
            "rc_media_create": _UNLIMITED,
            "rc_user_directory": _UNLIMITED,
            "rc_joins_per_room": _UNLIMITED,
            "rc_joins": {"local": _UNLIMITED},
            "rc_login": dict.fromkeys(["address", "account", "failed_attempts"], _UNLIMITED),
            "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], _UNLIMITED),
        }

    def start(self):
        log = self._folder / "synapse.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [PYTHON, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"],
                cwd=self._folder,
                env={},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self._call("GET", "/_matrix/client/versions")
            except OSError:
                time.sleep(0.05)
            else:
                return
        self.kill()
        raise RuntimeError(f"Synapse did not start:\n{log.read_text()[-2000:]}")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def client(self):
        return Homeserver(self.port, self._secret)

    def restart(self):
        self.kill()
        self.start()


@contextmanager
def running_synapse(**config):
    """`config` replaces top-level keys of Synapse's own configuration."""
    with tempfile.TemporaryDirectory(prefix="synapse-") as folder:
        server = Synapse(folder, **config)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@contextmanager
def _for_sharing():
    with running_synapse() as server:
        yield server.client()


@pytest.fixture(scope="session")
def synapse(pytestconfig):
    """The shared homeserver. A test that must kill one uses `running_synapse`."""
    if not PYTHON.exists():
        pytest.skip("Synapse is not installed in .tools/synapse; `make test` installs it")
    return shared(pytestconfig, _for_sharing)

"""A real PostgreSQL on loopback. Tests share one, and each has a database of its own in it."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from connector.clock import Clock
from connector.ledger.engine.ledger import Ledger
from tests.support.shared import shared

USER, PASSWORD = "connector", "pg-s3cret-word"
ABSENT = "PostgreSQL is not installed (Debian: apt-get install postgresql)"


def programs():
    """The folder with the server's programs, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: p.parts[-3])
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


class Postgres:
    """A client of a running server."""

    def __init__(self, port, template=None):
        self.port = port
        self._template = template

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, *, empty=False):
        """Its URL. Unless it is to be empty, it has a new ledger, copied for speed."""
        name = f"ledger_{secrets.token_hex(6)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {'template0' if empty else self.template()}")
        return self.url(name)

    def drop_database(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def template(self):
        """The name of a database with a new ledger, which is made at the first call."""
        if self._template is None:
            url = self.new_database(empty=True)
            Ledger.open(url, Clock()).close()
            self._template = url.rpartition("/")[2]
        return self._template


class Server(Postgres):
    """The server's processes, which a test may kill, pause and start again.

    `durable=False` skips fsync, which only a crash of the whole machine would show.
    """

    def __init__(self, *, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="connector-postgres-"))
        self.process = None
        self._durable = durable
        self._paused = []
        self._as = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as |= {"user": "nobody", "group": 65534, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            super().__init__(probe.getsockname()[1])

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        options = f"-D data -U {USER} --pwfile=password -A password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs() / "initdb", *options.split()], check=True, capture_output=True, **self._as
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        """Returns once it answers. Does nothing to a server that is up."""
        import psycopg

        self.resume()
        deadline = time.monotonic() + 60
        while True:
            if self.process is None or self.process.poll() is not None:
                self._launch()
            with contextlib.suppress(psycopg.OperationalError):
                self.sql("SELECT 1")
                return
            assert time.monotonic() < deadline, (self.folder / "log").read_text()[-2000:]
            time.sleep(0.05)

    def _launch(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "shared_buffers": "32MB",
            "dynamic_shared_memory_type": "mmap",  # in its folder, so a kill leaves nothing behind
            "fsync": "on" if self._durable else "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [programs() / "postgres", "-D", "data", *options],
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._as,
            )

    def pause(self):
        """Connections stay open, and nothing answers."""
        if self.process and not self._paused:
            parent = psutil.Process(self.process.pid)
            parent.suspend()  # first, so that it starts no more children
            self._paused = [*parent.children(), parent]
            self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)
        self._paused = []

    def kill(self):
        if self.process:
            self.pause()
            self._signal(signal.SIGKILL)
            self.process.wait()
            self.process, self._paused = None, []

    def restart(self):
        self.kill()
        self.start()

    def _signal(self, number):
        for process in self._paused:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)


@contextlib.contextmanager
def _for_sharing():
    with Server() as server:
        yield Postgres(server.port, server.template())


def _skip_if_absent():
    if programs() is None:
        pytest.skip(ABSENT)


@pytest.fixture(scope="session")
def _shared_postgres(pytestconfig):
    _skip_if_absent()
    return shared(pytestconfig, _for_sharing)


@pytest.fixture
def own_postgres():
    """A server that the test may kill or pause. The test's other fixtures then use it too."""
    _skip_if_absent()
    with Server() as server:
        yield server


@pytest.fixture
def postgres(request):
    has_its_own = "own_postgres" in request.fixturenames
    return request.getfixturevalue("own_postgres" if has_its_own else "_shared_postgres")


@pytest.fixture
def postgres_url(postgres):
    """A database of the test's own, with a ledger that no run has used."""
    url = postgres.new_database()
    yield url
    if not isinstance(postgres, Server):  # which is deleted whole, and may be down
        postgres.drop_database(url)

"""Servers that all of a test run's workers share.

The main pytest process owns them: it starts each when a test first asks for it, and stops them all
at the end. An xdist worker asks it over a Unix socket, and is sent the server's client.
"""

import threading
from contextlib import ExitStack
from multiprocessing.connection import Client, Listener

import pytest


class Servers:
    def __init__(self):
        self.running = ExitStack()
        self._clients = {}

    def get(self, start):
        if start not in self._clients:
            self._clients[start] = self.running.enter_context(start())
        return self._clients[start]

    def serve_workers(self):
        """Answer them in the background, one at a time. Returns the address to ask at."""
        listener = Listener(family="AF_UNIX")
        threading.Thread(target=self._answer, args=(listener,), daemon=True).start()
        return listener.address

    def _answer(self, listener):
        while True:
            with listener.accept() as worker:
                try:
                    worker.send(self.get(worker.recv()))
                except Exception as error:
                    worker.send(RuntimeError(f"a shared server did not start: {error}"))


_SERVERS = pytest.StashKey[Servers]()
_ADDRESS = pytest.StashKey[str]()


def shared(config, start):
    """The client that the context manager `start()` yields. It must be picklable."""
    if config.getoption("quick"):
        pytest.skip("it needs a server, so only `make test` runs it")
    if not hasattr(config, "workerinput"):
        return config.stash[_SERVERS].get(start)
    with Client(config.workerinput["servers"]) as main:
        main.send(start)
        answer = main.recv()
    if isinstance(answer, Exception):
        raise answer
    return answer


def pytest_configure(config):
    servers = config.stash[_SERVERS] = Servers()
    config.add_cleanup(servers.running.close)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    stash = node.config.stash
    if _ADDRESS not in stash:
        stash[_ADDRESS] = stash[_SERVERS].serve_workers()
    node.workerinput["servers"] = stash[_ADDRESS]

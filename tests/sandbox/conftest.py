import os

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.claude import in_bare_environment
from tests.support.sandbox import PATH


@pytest.fixture
def bare(srt, tmp_path):
    with in_bare_environment(tmp_path):
        os.environ["PATH"] = PATH
        yield


@pytest.fixture
async def serve():
    """Start a server on loopback that says one word. Returns its "host:port"."""
    servers = []

    async def start(word):
        async def answer(_):
            return web.Response(text=word)

        app = web.Application()
        app.router.add_get("/", answer)
        servers.append(TestServer(app, host="127.0.0.1"))
        await servers[-1].start_server()
        return f"127.0.0.1:{servers[-1].port}"

    yield start
    for server in servers:
        await server.close()

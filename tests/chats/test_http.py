from datetime import UTC, datetime

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from connector.ports import TooLarge, http


@pytest.mark.parametrize(
    "date",
    [
        "Mon, 05 Jan 2026 09:30:00 GMT",
        "Mon Jan  5 09:30:00 2026",
        "Mon, 05 Jan 2026 09:30:00 -0000",
        "Mon, 05 Jan 2026 11:30:00 +0200",
    ],
)
def test_every_form_of_a_date_is_the_same_moment(date):
    assert http.server_time({"Date": date}) == datetime(2026, 1, 5, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize("headers", [{}, {"Date": "soon", "Retry-After": "soon"}])
def test_a_missing_or_garbled_header_says_nothing(headers):
    assert (http.server_time(headers), http.retry_after(headers)) == (None, None)


def test_loopback_and_what_no_proxy_names_skip_the_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.invalid")
    monkeypatch.setenv("no_proxy", "near.invalid,port.invalid:8448")
    hosts = ["127.0.0.1", "near.invalid:8448", "port.invalid:8448", "port.invalid", "far.invalid"]

    assert [http.skips_proxy(f"https://{host}/") for host in hosts] == [True] * 3 + [False] * 2


async def test_a_file_of_unannounced_length_is_refused_one_byte_past_the_limit():
    async def stream(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"12345")
        return response

    async with RawTestServer(stream) as server, aiohttp.ClientSession() as session:

        async def download(max_bytes):
            async with session.get(server.make_url("/")) as response:
                assert response.content_length is None
                return await http.read_file(response, max_bytes)

        assert await download(5) == b"12345"
        with pytest.raises(TooLarge):
            await download(4)

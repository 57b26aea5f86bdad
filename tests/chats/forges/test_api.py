"""Faults of the network and of proxies, which no server of ours would make."""

from contextlib import aclosing

import httpx
import pytest

from connector.chats.gitea.api import GiteaApi
from connector.chats.gitea.settings import GiteaSettings
from connector.chats.github.api import GitHubApi
from connector.chats.github.settings import GitHubSettings
from connector.ports import Refused, SignInRefused, Throttled, Unavailable

HOST = "http://127.0.0.1:1"
ACCESS = {"token": "a-secret-token", "repositories": ["acme/shop"]}
FAULTS = [
    (httpx.ConnectError("refused"), Unavailable, "cannot reach"),
    (httpx.ReadTimeout("silent"), Unavailable, "did not answer"),
    (httpx.RemoteProtocolError("cut short"), Unavailable, "did not answer"),
    (httpx.Response(502, html="<h1>Proxy</h1>"), Unavailable, r"502 \(Bad Gateway\)"),
    (httpx.Response(200, html="<h1>Sign in</h1>"), Unavailable, "did not answer in JSON"),
    (httpx.Response(200, text="[" * 100_000), Unavailable, "did not answer in JSON"),
    (httpx.Response(408), Unavailable, "408"),
    (httpx.Response(301, headers={"Location": "comments/"}), Unavailable, "301"),
    (httpx.Response(401), SignInRefused, "make a new one"),
    (httpx.Response(403, json={"message": "Issue is\nlocked"}), Refused, "Issue is locked"),
    (httpx.Response(422, json={"message": 7, "errors": 7}), Refused, "422"),
    (httpx.Response(429, headers={"Retry-After": "5"}), Throttled, "429|rate limit"),
]


@pytest.fixture(params=["github", "gitea"])
async def api(request, clock):
    if request.param == "github":
        made = GitHubApi(GitHubSettings(base_url=f"{HOST}/api/v3", **ACCESS), clock)
    else:
        made = GiteaApi(GiteaSettings(url=HOST, **ACCESS), clock)
    async with aclosing(made):
        yield made


async def test_a_write_is_tried_once_and_its_error_says_what_to_do(api, respx_mock):
    route = respx_mock.route().mock(side_effect=[fault for fault, _, _ in FAULTS])

    for tries, (_, kind, words) in enumerate(FAULTS, 1):
        with pytest.raises(kind, match=words) as raised:
            await api.write("POST", "repos/acme/shop/issues/1/comments", json={"body": "Done"})

        assert route.call_count == tries
        assert ACCESS["token"] not in str(raised.value)


async def test_neither_a_link_nor_a_redirect_takes_the_token_elsewhere(api, respx_mock):
    elsewhere = "http://127.0.0.1:2/api"
    answers = [
        httpx.Response(200, json=[{"id": 1}], headers={"Link": f'<{elsewhere}>; rel="next"'}),
        httpx.Response(302, headers={"Location": elsewhere}),
    ]
    route = respx_mock.route().mock(side_effect=answers)

    with pytest.raises(Unavailable, match="302"):
        await api.rows("repos/acme/shop/issues")

    assert [call.request.url.port for call in route.calls] == [1, 1]


async def test_a_call_that_drags_on_is_ended(api, respx_mock, clock):
    async def drip():
        while True:
            await clock.sleep(20)
            yield b" "

    respx_mock.route().mock(side_effect=lambda _: httpx.Response(200, content=drip()))

    with pytest.raises(Unavailable, match="did not answer"):
        await api.get("user")

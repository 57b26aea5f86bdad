"""Tokens, the settings that choose among them, and connecting an agent."""

import asyncio
from dataclasses import asdict

import httpx
import pytest
import respx
from pydantic import ValidationError

from connector.chats.basecamp.approval import connect_agent
from connector.chats.basecamp.settings import BasecampSettings
from connector.errors import LedgerError
from connector.ports import SignInRefused, Throttled, Unavailable
from connector.testing import FakeClock


async def test_an_agent_shares_one_token_and_renews_it_ahead_of_expiry(start):
    pipeline = await start(first_run=False)
    await asyncio.gather(*(pipeline.chat.server_time() for _ in range(3)))
    pipeline.clock.advance(50 * 60)
    await pipeline.chat.server_time()
    assert pipeline.server.logins.grants == 1

    pipeline.clock.suspend(6 * 60)
    await pipeline.chat.server_time()
    assert pipeline.server.logins.grants == 2


@pytest.mark.parametrize("sign_in", ["agent", "refresh_token"])
async def test_a_token_that_ends_early_is_replaced_unnoticed(start, sign_in):
    pipeline = await start(sign_in, first_run=False)
    await pipeline.chat.server_time()
    pipeline.server.logins.tokens.clear()

    assert await pipeline.chat.server_time()


@pytest.mark.parametrize("sign_in", ["agent", "refresh_token", "token"])
async def test_a_revoked_sign_in_names_the_fix_and_a_new_one_catches_up(start, sign_in):
    pipeline = await start(sign_in)
    logins = pipeline.server.logins
    for issued in (logins.tokens, logins.clients, logins.refresh_tokens):
        issued.clear()
    pipeline.mention()

    with pytest.raises(SignInRefused, match="restart") as raised:
        await pipeline.chat.listen(pipeline.feed)
    assert "bc_" not in str(raised.value)

    pipeline.chat = pipeline.open(**pipeline.world.credentials(sign_in))
    assert len(await pipeline.requests()) == 1


async def test_a_sign_in_server_that_is_down_is_no_refusal_and_no_redirect_is_followed(start):
    pipeline = await start(first_run=False)
    faults = [
        (httpx.Response(429, headers={"Retry-After": "5"}, json={"error": "slow"}), Throttled),
        (httpx.Response(502, text="<h1>401</h1>"), Unavailable),
        (
            httpx.Response(307, headers={"Location": f"{pipeline.server.url}/elsewhere"}),
            Unavailable,
        ),
        (httpx.Response(200, json={"refresh_token": "bc_rt_secret"}), Unavailable),
        (httpx.ConnectError("down"), Unavailable),
    ]
    with respx.mock() as http:
        http.post(path="/oauth/tokens").mock(side_effect=[fault for fault, _ in faults])
        for _, kind in faults:
            with pytest.raises(kind) as raised:
                await pipeline.chat.whoami()
            assert "bc_" not in str(raised.value)
            pipeline.clock.advance(5)

    assert (await pipeline.chat.whoami()).name == "Bot"


async def test_a_rotated_refresh_token_outlasts_restarts_and_is_spent_once_by_two(start):
    pipeline = await start("refresh_token", first_run=False)
    run = pipeline.chat
    for rounds in (1, 2, 3):
        doctor = pipeline.open()
        assert all(await asyncio.gather(run.server_time(), doctor.server_time()))
        assert pipeline.server.logins.grants == rounds
        pipeline.clock.advance(3600)


async def test_a_new_refresh_token_wins_and_does_not_disturb_a_run_on_the_old_one(start):
    pipeline = await start("refresh_token", first_run=False)
    await pipeline.chat.whoami()

    newer = pipeline.open(refresh_token=pipeline.server.logins.refresh_token(pipeline.ben))

    assert (await newer.whoami()).name == "Ben Okafor"
    pipeline.clock.advance(3600)
    assert await pipeline.chat.server_time()


async def test_a_rotated_token_survives_a_cancelled_call_and_a_failed_write(start, monkeypatch):
    pipeline = await start("refresh_token", first_run=False)
    put = pipeline.notes.put

    async def fail(key, value):
        raise LedgerError("the disk is full")

    async def cancel_the_caller(key, value):
        call.cancel()
        await asyncio.sleep(0)
        await put(key, value)

    monkeypatch.setattr(pipeline.notes, "put", fail)
    with pytest.raises(LedgerError):
        await pipeline.chat.whoami()
    monkeypatch.setattr(pipeline.notes, "put", cancel_the_caller)
    call = asyncio.create_task(pipeline.chat.whoami())
    await asyncio.wait([call])
    await pipeline.chat.aclose()

    assert (await pipeline.open().whoami()).name == "Bot"


async def test_launchpad_is_refreshed_in_its_own_dialect(start):
    pipeline = await start("refresh_token", first_run=False)
    client = {"client_id": "app", "client_secret": "s"}
    chat = pipeline.open(issuer="https://launchpad.37signals.com", refresh_token="r", **client)
    reply = {
        "access_token": pipeline.server.logins.access_token(pipeline.bot),
        "expires_in": 1209600,
    }

    with respx.mock() as http:
        http.post(
            "https://launchpad.37signals.com/authorization/token",
            data={"type": "refresh", "refresh_token": "r", **client},
        ).respond(json=reply)
        http.route(host="127.0.0.1").pass_through()
        assert (await chat.whoami()).name == "Bot"


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({}, "needs `client_id`"),
        ({"client_id": "a"}, "needs `client_id`"),
        ({"token": "t", "refresh_token": "r"}, "keep only one"),
        ({"token": "t", "contact": "a@example.org\r\nX: y"}, "plain ASCII"),
        ({"token": "t", "base_url": "http://basecamp.example"}, "https://"),
        ({"token": "t", "base_url": "https://3.basecampapi.com/999"}, "must end after"),
        (
            {"client_id": "a", "client_secret": "s", "issuer": "https://launchpad.37signals.com"},
            "for an agent, remove `issuer`",
        ),
    ],
)
def test_settings_that_cannot_work_say_why(table, complaint):
    with pytest.raises(ValidationError, match=complaint):
        BasecampSettings.model_validate({"account": 999, **table})


def at(issuer):
    return BasecampSettings(account=999, token="unknown", issuer=issuer)


class HastyClock(FakeClock):
    async def sleep(self, seconds):
        self.advance(seconds)


async def test_connecting_an_agent_waits_for_approval_and_gives_a_working_secret(start):
    pipeline, clock, shown = await start(first_run=False), HastyClock(), []
    pipeline.server.logins.approvals = ["authorization_pending", "slow_down", pipeline.bot]

    login = await connect_agent(at(pipeline.server.url), lambda *pair: shown.append(pair), clock)

    assert shown == [(f"{pipeline.server.url}/connect?user_code=WDJB-MJHT", "WDJB-MJHT")]
    assert clock.monotonic() == 1 + 1 + 6
    assert login.client_secret not in repr(login)
    assert (await pipeline.open(**asdict(login)).whoami()).name == "Bot"


@pytest.mark.parametrize(
    ("outcome", "complaint"), [("access_denied", "not approved"), ("expired_token", "expired")]
)
async def test_a_connection_that_is_not_approved_says_so(start, outcome, complaint):
    pipeline = await start(first_run=False)
    pipeline.server.logins.approvals = [outcome]

    with pytest.raises(SignInRefused, match=complaint):
        await connect_agent(at(pipeline.server.url), print, HastyClock())


async def test_the_device_code_goes_to_the_issuer_alone():
    offer = {"device_code": "d", "user_code": "u", "verification_uri": "https://issuer.example/v"}
    with respx.mock() as http:
        http.post("https://issuer.example/oauth/agent_connections").respond(
            json={**offer, "token_uri": "https://other.example/t"}
        )
        with pytest.raises(SignInRefused, match="another server"):
            await connect_agent(at("https://issuer.example"), print, HastyClock())


@pytest.mark.parametrize("key", ["verification_uri", "verification_uri_complete"])
async def test_either_link_to_the_approval_will_do(key):
    issuer, shown = "https://issuer.example", []
    offer = {"device_code": "d", "user_code": "u", key: f"{issuer}/v", "token_uri": f"{issuer}/t"}
    with respx.mock(base_url=issuer) as http:
        http.post("/oauth/agent_connections").respond(json=offer)
        http.post("/t").respond(json={"client_id": "i", "client_secret": "s", "account_id": "9"})
        await connect_agent(at(issuer), lambda *pair: shown.append(pair), HastyClock())

    assert shown == [(f"{issuer}/v", "u")]


async def test_the_contact_is_in_the_user_agent_of_every_call(start):
    pipeline = await start(first_run=False)
    pipeline.chat = pipeline.open(contact="ops@example.org")

    async with pipeline.live():
        pass

    (user_agent,) = pipeline.server.user_agents
    assert user_agent.endswith(" (ops@example.org)")

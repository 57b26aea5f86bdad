"""The sign-in server, and the tokens that it has issued."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from aiohttp import web

from tests.support.basecamp.account import ACCOUNT, Person

HOUR = 3600
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


@dataclass
class Token:
    person: Person
    expires_at: datetime
    scope: str


TOKEN = web.RequestKey("token", Token)


def caller(request):
    return request[TOKEN].person


def _error(code, status=400):
    return web.json_response({"error": code}, status=status)


def _code(origin):
    return {
        "device_code": "device-code",
        "user_code": "WDJB-MJHT",
        "verification_uri": f"{origin}/connect",
        "verification_uri_complete": f"{origin}/connect?user_code=WDJB-MJHT",
        "expires_in": 600,
        "interval": 1,
    }


class Logins:
    def __init__(self, clock):
        self._clock = clock
        self.tokens = {}
        self.clients = {}  # (id, secret) to agent
        self.refresh_tokens = {}  # each works once
        self.scope = "full"  # the most that was approved
        self.offers_agents = True
        self.grants = 0
        self.approvals = []  # what each poll for an approval gets: an error, or the bot

    def routes(self):
        return [
            web.get("/.well-known/oauth-authorization-server", self._metadata),
            web.post("/oauth/device_authorizations", self._device_code),
            web.post("/oauth/tokens", self._grant),
            web.post("/oauth/agent_connections", self._offer),
            web.post("/oauth/agent_connection_tokens", self._approval),
        ]

    def access_token(self, person, life=HOUR, scope=None):
        token = "bc_at_" + secrets.token_hex(8)
        expires_at = self._clock.now() + timedelta(seconds=life)
        self.tokens[token] = Token(person, expires_at, scope or self.scope)
        return token

    def refresh_token(self, person):
        token = "bc_rt_" + secrets.token_hex(8)
        self.refresh_tokens[token] = person
        return token

    def client(self, agent):
        pair = {"client_id": f"agent-{agent.id}", "client_secret": "bc_cs_" + secrets.token_hex(8)}
        self.clients[tuple(pair.values())] = agent
        return pair

    def valid(self, text):
        token = self.tokens.get(text)
        return token if token and self._clock.now() < token.expires_at else None

    async def _grant(self, request):
        form, scope = await request.post(), self.scope
        match form.get("grant_type"):
            case "client_credentials":
                person = self.clients.get((form.get("client_id"), form.get("client_secret")))
                if person is None:
                    return _error("invalid_client", 401)
                scope = scope if form.get("scope") == "full" else "read"
                more = {"resource": f"urn:bc:agent:{person.id}"}
            case grant if grant == DEVICE_GRANT:
                person = self.approvals.pop(0) if self.approvals else "authorization_pending"
                if isinstance(person, str):
                    return _error(person)
                more = {
                    "refresh_token": self.refresh_token(person),
                    "resource": f"urn:bc:account:{ACCOUNT}",
                }
            case "refresh_token":
                if form.get("resource") != f"urn:bc:account:{ACCOUNT}":
                    return _error("invalid_request")
                person = self.refresh_tokens.pop(form.get("refresh_token"), None)
                if person is None:
                    return _error("invalid_grant")
                more = {"refresh_token": self.refresh_token(person)}
            case _:
                return _error("unsupported_grant_type")
        self.grants += 1
        token = {"access_token": self.access_token(person, scope=scope), "token_type": "Bearer"}
        return web.json_response({**token, "expires_in": HOUR, "scope": scope, **more})

    async def _metadata(self, request):
        origin = request.url.origin()
        return web.json_response(
            {
                "issuer": str(origin),
                "token_endpoint": f"{origin}/oauth/tokens",
                "device_authorization_endpoint": f"{origin}/oauth/device_authorizations",
                "grant_types_supported": [DEVICE_GRANT, "refresh_token"],
            }
        )

    async def _device_code(self, request):
        return web.json_response(_code(request.url.origin()))

    async def _offer(self, request):
        form, origin = await request.post(), request.url.origin()
        if not self.offers_agents:
            raise web.HTTPServiceUnavailable
        if not 0 < len(form.get("device_name", "")) <= 100 or "scope" not in form:
            return _error("invalid_request")
        token_uri = f"{origin}/oauth/agent_connection_tokens"
        return web.json_response(_code(origin) | {"token_uri": token_uri})

    async def _approval(self, request):
        if (await request.post()).get("device_code") != "device-code":
            return _error("invalid_grant")
        outcome = self.approvals.pop(0) if self.approvals else "authorization_pending"
        if isinstance(outcome, str):
            return _error(outcome)
        return web.json_response({**self.client(outcome), "account_id": str(ACCOUNT)})

"""Vouching for our own device, since some clients share keys only with cross-signed ones.

An account has one identity, whose self-signing key signs its devices. We make one if there is none.
One that a chat client made is opened with its recovery key, or is reset if the operator asks.
"""

import json
import secrets

from Crypto.Signature import eddsa
from unpaddedbase64 import encode_base64

from connector.chats.matrix import secret_storage
from connector.chats.matrix.events import Json, dig
from connector.chats.matrix.homeserver import Homeserver, password_proof
from connector.chats.matrix.transport import Rejected
from connector.ports import Notes, Refused

_USAGES = ("master", "self_signing", "user_signing")
_UPLOAD = "v3/keys/device_signing/upload"


class _Key:
    def __init__(self, user: str, usage: str, seed: bytes) -> None:
        self._user = user
        self._private = eddsa.import_private_key(seed)
        public = encode_base64(self._private.public_key().export_key(format="raw"))
        self.name = f"ed25519:{public}"
        self.listing = {"user_id": user, "usage": [usage], "keys": {self.name: public}}

    def sign(self, value: Json) -> Json:
        bare = {key: value[key] for key in value if key not in ("signatures", "unsigned")}
        canonical = json.dumps(bare, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        signature = eddsa.new(self._private, "rfc8032").sign(canonical.encode())
        return bare | {"signatures": {self._user: {self.name: encode_base64(signature)}}}


class Identity:
    """The account's identity. Each method raises `Refused`, with the reason, if it cannot sign."""

    def __init__(self, server: Homeserver, notes: Notes, recovery_key: str | None) -> None:
        self._server = server
        self._notes = notes
        self._recovery_key = recovery_key

    async def check(self) -> None:
        """Test that our device is signed or can be. This changes nothing."""
        user, signers, device = await self._published()
        if signers and not _is_signed(device, user, signers):
            await self._signer(user, signers)

    async def sign_device(self) -> None:
        """Sign our device, whose keys must be on the server."""
        user, signers, device = await self._published()
        if _is_signed(device, user, signers):
            return
        signer = await self._signer(user, signers) if signers else await self._create(user)
        signed = {user: {device["device_id"]: signer.sign(device)}}
        answer = await self._server.call("POST", "v3/keys/signatures/upload", json=signed)
        if answer.get("failures"):
            raise Refused("the homeserver did not accept the signature")

    async def _published(self) -> tuple[str, set[str], Json]:
        """Fetch the account's id, the names of its self-signing keys, and our device's keys."""
        login = await self._server.login()
        wanted: Json = {"device_keys": {login.user: []}}
        listed = await self._server.call("POST", "v3/keys/query", json=wanted)
        signers = set(dig(listed, dict, "self_signing_keys", login.user, "keys"))
        return login.user, signers, dig(listed, dict, "device_keys", login.user, login.device)

    async def _signer(self, user: str, signers: set[str]) -> _Key:
        if seeds := await self._notes.get(f"cross-signing {user}"):
            ours = _Key(user, "self_signing", bytes.fromhex(seeds["self_signing"]))
            if ours.name in signers:
                return ours
        if not self._recovery_key:
            raise Refused("a chat client or another installation made the account's identity")
        name = "m.cross_signing.self_signing"
        seed = await secret_storage.read(self._server, self._recovery_key, name)
        if len(seed) == 32 and (recovered := _Key(user, "self_signing", seed)).name in signers:
            return recovered
        raise Refused("the recovery key is for an identity that has been reset since")

    async def _create(self, user: str) -> _Key:
        if not (kept := await self._notes.get(f"cross-signing {user}")):
            kept = {usage: secrets.token_hex(32) for usage in _USAGES}
            await self._notes.put(f"cross-signing {user}", kept)
        seeds = {usage: bytes.fromhex(seed) for usage, seed in kept.items()}
        await self._server.call("POST", _UPLOAD, json=_listings(user, seeds))
        return _Key(user, "self_signing", seeds["self_signing"])


async def reset(server: Homeserver, password: str) -> str:
    """Replace the account's identity, and return the new one's recovery key."""
    user = await server.me()
    seeds = {usage: secrets.token_bytes(32) for usage in _USAGES}
    listings = _listings(user, seeds)
    try:
        await server.call("POST", _UPLOAD, json=listings)
    except Rejected as challenge:
        for stage in ("m.oauth", "org.matrix.cross_signing_reset"):
            if page := dig(challenge.answer, str, "params", stage, "url"):
                raise Refused(f"approve the reset at {page} and then try again") from None
        proof = password_proof(user, password) | {"session": challenge.answer.get("session")}
        await server.call("POST", _UPLOAD, json=listings | {"auth": proof})
    named = {f"m.cross_signing.{usage}": seed for usage, seed in seeds.items()}
    return await secret_storage.create(server, named)


def _is_signed(device: Json, user: str, signers: set[str]) -> bool:
    return bool(signers & dig(device, dict, "signatures", user).keys())


def _listings(user: str, seeds: dict[str, bytes]) -> Json:
    keys = {usage: _Key(user, usage, seeds[usage]) for usage in _USAGES}
    return {f"{usage}_key": keys["master"].sign(key.listing) for usage, key in keys.items()}

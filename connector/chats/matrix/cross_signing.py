"""Vouching for our own device, since some clients share keys only with cross-signed ones."""

import json
import secrets

import structlog
from Crypto.Signature import eddsa
from unpaddedbase64 import encode_base64

from connector.chats.matrix.events import Json, dig
from connector.chats.matrix.homeserver import Homeserver
from connector.ports import Notes, Refused

log = structlog.get_logger()

_USAGES = ("master", "self_signing", "user_signing")


class _Key:
    def __init__(self, user: str, usage: str, seed: str) -> None:
        self._user = user
        self._private = eddsa.import_private_key(bytes.fromhex(seed))
        public = encode_base64(self._private.public_key().export_key(format="raw"))
        self.name = f"ed25519:{public}"
        self.listing = {"user_id": user, "usage": [usage], "keys": {self.name: public}}

    def sign(self, value: Json) -> Json:
        bare = {key: value[key] for key in value if key not in ("signatures", "unsigned")}
        canonical = json.dumps(bare, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        signature = eddsa.new(self._private, "rfc8032").sign(canonical.encode())
        return bare | {"signatures": {self._user: {self.name: encode_base64(signature)}}}


async def cross_sign(server: Homeserver, notes: Notes, device: Json, listed: Json) -> None:
    """Sign our `device`. `listed` is the server's answer to a query for the account's keys."""
    user = device["user_id"]
    their_signer = dig(listed, dict, "self_signing_keys", user, "keys")
    if their_signer.keys() & dig(device, dict, "signatures", user).keys():
        return
    if not (seeds := await notes.get(f"cross-signing {user}")):
        seeds = {usage: secrets.token_hex(32) for usage in _USAGES}
        await notes.put(f"cross-signing {user}", seeds)
    keys = {usage: _Key(user, usage, seeds[usage]) for usage in _USAGES}
    master, their_master = keys["master"], dig(listed, dict, "master_keys", user, "keys")
    try:
        if not their_master:
            listings = {f"{usage}_key": master.sign(key.listing) for usage, key in keys.items()}
            await server.call("POST", "v3/keys/device_signing/upload", json=listings)
        elif master.name not in their_master:
            raise Refused("another program holds the account's cross-signing keys")
        signed = {user: {device["device_id"]: keys["self_signing"].sign(device)}}
        answer = await server.call("POST", "v3/keys/signatures/upload", json=signed)
        if answer.get("failures"):
            raise Refused("the homeserver did not accept the signature")
    except Refused as error:
        log.warning(
            "the bot's device is not cross-signed; some clients may shun it", why=str(error)
        )

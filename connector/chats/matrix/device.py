"""Our device's keys: matrix-nio's Olm machine, which does no I/O but to its store, on our HTTP.

Devices are trusted as the homeserver lists them, just as senders are in a plain room.
"""

import asyncio
import logging
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import peewee  # type: ignore[import-untyped]
import structlog
from nio import (
    EncryptionError,
    KeysClaimResponse,
    KeysQueryResponse,
    KeysUploadResponse,
    MegolmEvent,
    ToDeviceEvent,
)
from nio.crypto import Olm, decrypt_attachment, encrypt_attachment
from nio.store import SqliteStore

from connector.chats.matrix.content import digest
from connector.chats.matrix.events import ENCRYPTED, MESSAGE, SHOWN, Event, Json, dig
from connector.chats.matrix.homeserver import Homeserver, Login
from connector.chats.matrix.transport import path
from connector.ports import Clock, Refused, Unavailable

log = structlog.get_logger()
logging.getLogger("nio").setLevel(logging.CRITICAL)  # its warnings quote what it decrypted

_NEW_DEVICE = "it needs to sign in with `user`, `password` and a new name in `chat.matrix.device`"


@dataclass(frozen=True, slots=True)
class _RoomKey:
    readers: set[tuple[str, str]]  # each a user and a device
    made_at: float  # Unix time


@contextmanager
def _skipping(what: str, *, by: str) -> Iterator[None]:
    """Log and skip any error: anyone can publish malformed keys, and nio raises on them."""
    try:
        yield
    except peewee.OperationalError as error:
        raise Unavailable(f"cannot store an encryption key: {error}") from error
    except Exception as error:
        log.warning("skipped what cannot be used", what=what, by=by, why=type(error).__name__)


@contextmanager
def _trying(what: str) -> Iterator[None]:
    """Log a failed call that the feed can do without."""
    try:
        yield
    except (Unavailable, Refused) as error:
        log.warning("could not tend the bot's keys", to=what, why=str(error))


class Device:
    def __init__(self, server: Homeserver, login: Login, clock: Clock, folder: Path) -> None:
        self.id = login.device
        self._user = login.user
        self._server = server
        self._clock = clock
        self._room_keys: dict[str, _RoomKey] = {}
        self._busy = asyncio.Lock()
        name = f"keys-{digest(login.user, login.device)}.db"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / name).touch(mode=0o600)
            store = SqliteStore(login.user, login.device, str(folder), database_name=name)
            self._olm = Olm(login.user, login.device, store)
        except (OSError, peewee.OperationalError) as error:
            raise Unavailable(f"cannot open the encryption keys in {folder}: {error}") from error
        except (peewee.DatabaseError, sqlite3.DatabaseError) as error:
            raise Refused(f"the bot's store of keys is damaged; {_NEW_DEVICE}") from error

    def close(self) -> None:
        self._olm.store.database.close()

    async def publish(self) -> None:
        """Upload our keys if the server lacks them, and never replace another program's."""
        listed = await self._query([self._user])
        ours = dig(listed, dict, "device_keys", self._user, self.id)
        if not ours:
            self._olm.account.shared = False
            await self._upload_keys()
            listed = await self._query([self._user])
            ours = dig(listed, dict, "device_keys", self._user, self.id)
        if (
            dig(ours, str, "keys", f"ed25519:{self.id}")
            != self._olm.account.identity_keys["ed25519"]
        ):
            raise Refused(
                f"the bot's device has keys that are lost or another program's; {_NEW_DEVICE}"
            )

    async def observe(self, answer: Json, keys: list[Json]) -> None:
        changed = dig(answer, list, "device_lists", "changed")
        if stale := changed + dig(answer, list, "device_lists", "left"):
            async with self._busy:
                self._olm.tracked_users.difference_update(stale)
        if keys:
            async with self._busy:
                await self._receive(keys)
        # Each device that first writes to us uses up one of our one-time keys.
        if "device_one_time_keys_count" in answer:
            left = dig(answer, int, "device_one_time_keys_count", "signed_curve25519")
            if left < self._olm.account.max_one_time_keys:
                self._olm.uploaded_key_count = left
                with _trying("publish more one-time keys"):
                    await self._upload_keys()

    def has_key(self, room: str, session: str) -> bool:
        by_sender = self._olm.inbound_group_store[room]
        return any(session in sessions for sessions in by_sender.values())

    def decrypt(self, room: str, event: Event) -> Event:
        if not self.has_key(room, dig(event.content, str, "session_id")):
            return event
        plain = None
        with _skipping("an encrypted message", by=event.sender):
            plain = self._olm.decrypt_megolm_event(MegolmEvent.from_dict(event.raw), room).source
        if plain is None:
            return event
        outside = {key: event.content[key] for key in ("m.relates_to",) if key in event.content}
        # Accept only messages: the server cannot have authorised an encrypted deletion.
        kind = plain["type"] if dig(plain, str, "type") in SHOWN else ""
        return replace(event, type=kind, content=dig(plain, dict, "content") | outside)

    async def encrypt(self, room: str, members: frozenset[str], rules: Json, content: Json) -> Json:
        """Encrypt for the members' devices. `rules` are the room's settings for encryption."""
        async with self._busy:
            if unknown := members - self._olm.tracked_users:
                await self._learn_devices(sorted(unknown))
            devices = self._olm.device_store.active_user_devices
            readers = {(user, device.id) for user in members for device in devices(user)}
            if self._needs_new_key(room, readers, rules):
                await self._share_new_key(room, sorted(members))
                self._room_keys[room] = _RoomKey(readers, self._clock.now().timestamp())
            locked: Json = self._olm.group_encrypt(room, {"type": MESSAGE, "content": content})
            return locked

    @staticmethod
    def encrypt_file(data: bytes) -> tuple[bytes, Json]:
        locked, keys = encrypt_attachment(data)
        return locked, keys

    @staticmethod
    def decrypt_file(data: bytes, keys: Mapping[str, str]) -> bytes:
        try:
            return bytes(decrypt_attachment(data, keys["key"], keys["hash"], keys["iv"]))
        except (EncryptionError, ValueError) as error:
            raise Refused("the file is damaged, or is not the one that was sent") from error

    def _needs_new_key(self, room: str, readers: set[tuple[str, str]], rules: Json) -> bool:
        key = self._room_keys.get(room)
        # Whenever the readers change, so that whoever left reads no further.
        if not key or key.readers != readers or self._olm.should_share_group_session(room):
            return True
        used = {
            "rotation_period_ms": (self._clock.now().timestamp() - key.made_at) * 1000,
            "rotation_period_msgs": self._olm.outbound_group_sessions[room].message_count,
        }
        return any(0 < dig(rules, int, limit) <= amount for limit, amount in used.items())

    async def _receive(self, keys: list[Json]) -> None:
        """Store the keys that were sent to us, and replace each session that fails to open one."""
        # nio can tell whose session is broken only if it knows their devices.
        if unknown := {dig(raw, str, "sender") for raw in keys} - self._olm.tracked_users:
            with _trying("learn who sent us keys"):
                await self._learn_devices(sorted(unknown))
        for raw in keys:
            with _skipping("a key that was sent to us", by=dig(raw, str, "sender")):
                self._olm.handle_to_device_event(ToDeviceEvent.parse_event(raw))
        if self._olm.wedged_devices:  # at most once an hour for each
            with _trying("replace a broken session"):
                await self._replace_sessions()
            self._olm.wedged_devices.clear()

    async def _replace_sessions(self) -> None:
        broken = self._olm.get_users_for_key_claiming()
        log.warning("replacing broken encryption sessions", users=sorted(broken))
        self._room_keys.clear()  # those devices may have missed our keys too
        await self._open_sessions(broken)
        # nio has queued an empty message for each device, which tells it of the new session.
        while self._olm.outgoing_to_device_messages:
            await self._send_to_devices(self._olm.outgoing_to_device_messages.pop().as_dict())

    async def _learn_devices(self, users: list[str]) -> None:
        listed = dig(await self._query(users), dict, "device_keys")
        for user in listed:
            sound = {}
            for device, keys in dig(listed, dict, user).items():
                with _skipping("a device's keys", by=user):
                    signer = keys["keys"][f"ed25519:{device}"]
                    if self._olm.verify_json(dict(keys), signer, user, device):
                        sound[device] = keys
            with _skipping("a list of devices", by=user):
                self._olm.handle_response(KeysQueryResponse({user: sound}, {}))

    async def _open_sessions(self, devices: Mapping[str, list[str]]) -> None:
        wanted = {user: dict.fromkeys(ids, "signed_curve25519") for user, ids in devices.items()}
        answer = await self._server.call("POST", "v3/keys/claim", json={"one_time_keys": wanted})
        for user in devices:
            for device, key in dig(answer, dict, "one_time_keys", user).items():
                with _skipping("a one-time key", by=user):
                    self._olm.handle_response(KeysClaimResponse({user: {device: key}}, {}))

    async def _share_new_key(self, room: str, members: list[str]) -> None:
        if missing := self._olm.get_missing_sessions(members):
            await self._open_sessions(missing)
        self._olm.create_outbound_group_session(room)
        for _, messages in self._olm.share_group_session_parallel(
            room, members, ignore_unverified_devices=True
        ):
            await self._send_to_devices(messages)
        self._olm.outbound_group_sessions[room].mark_as_shared()

    async def _send_to_devices(self, messages: Json) -> None:
        target = path("v3/sendToDevice/{}/{}", ENCRYPTED, secrets.token_hex(16))
        await self._server.call("PUT", target, json=messages)

    async def _query(self, users: list[str]) -> Json:
        wanted: Json = {"device_keys": {user: [] for user in users}}
        return await self._server.call("POST", "v3/keys/query", json=wanted)

    async def _upload_keys(self) -> None:
        keys = self._olm.share_keys()
        self._olm.save_account()  # the private halves, before anyone can use the public ones
        answer = await self._server.call("POST", "v3/keys/upload", json=keys)
        count = dig(answer, int, "one_time_key_counts", "signed_curve25519")
        self._olm.handle_response(KeysUploadResponse(0, count))

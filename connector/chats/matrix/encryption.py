"""Encrypted rooms, as the rest of the adapter sees them.

`device` does the work. It needs the extra `e2ee`, and is imported only once a room is encrypted.
"""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from connector.chats.matrix.events import ENCRYPTED, Event, Json, dig
from connector.chats.matrix.homeserver import Homeserver, Login
from connector.chats.matrix.settings import MatrixSettings
from connector.ports import Clock, Notes, Refused, Unavailable

if TYPE_CHECKING:
    from connector.chats.matrix.cross_signing import Identity
    from connector.chats.matrix.device import Device

log = structlog.get_logger()

NOT_INSTALLED = (
    "the connector was installed without encryption; whoever runs it can install it again with the"
    " extra `e2ee`"
)


def is_installed() -> bool:
    return all(find_spec(name) for name in ("nio", "vodozemac"))


class Encryption:
    def __init__(
        self, server: Homeserver, settings: MatrixSettings, notes: Notes, clock: Clock, folder: Path
    ) -> None:
        self.obstacle: str | None = None  # why it cannot work, once that is known
        self._server = server
        self._recovery_key = settings.recovery_key
        self._notes = notes
        self._clock = clock
        self._folder = folder
        self._device: Device | None = None
        self._prepared_for: Login | None = None
        self._preparing = asyncio.Lock()

    async def prepare(self) -> "Device | None":
        """Publish our device's keys and return it, or None if there is an `obstacle`."""
        login = await self._server.login()
        async with self._preparing:
            # The end of a login takes the device's keys off the server.
            if login is not self._prepared_for:
                try:
                    self._device, self.obstacle = await self._open(login), None
                except Refused as error:
                    self.close()
                    self.obstacle = str(error)
                    log.warning("encrypted rooms cannot be used", why=self.obstacle)
                self._prepared_for = login
        return self._device

    async def observe(self, answer: Json, *, needed: bool) -> None:
        """Store the keys in a sync. The server deletes them once we ask for the next."""
        sent = dig(answer, list, "to_device", "events")
        keys = [event for event in sent if dig(event, str, "type") == ENCRYPTED]
        if not (needed or keys or self._device):
            return
        try:
            await self.prepare()
        except Unavailable as error:
            if not self._device:  # the keys could not be stored
                raise
            log.warning("could not publish the bot's keys yet", why=str(error))
        if self._device:
            await self._device.observe(answer, keys)

    def identity(self) -> "Identity":
        """Return the account's identity. It needs the extra."""
        from connector.chats.matrix.cross_signing import Identity

        key = self._recovery_key.get_secret_value() if self._recovery_key else None
        return Identity(self._server, self._notes, key)

    async def has_key(self, room: str, session: str) -> bool:
        device = await self.prepare()
        return device is not None and device.has_key(room, session)

    async def unlock(self, room: str, event: Event) -> Event:
        """Decrypt the event, or return it as it is if that cannot be done."""
        if event.is_locked and (device := await self.prepare()):
            return device.decrypt(room, event)
        return event

    async def lock(self, room: str, members: frozenset[str], rules: Json, content: Json) -> Json:
        return await (await self._working()).encrypt(room, members, rules, content)

    async def unlock_file(self, data: bytes, keys: Mapping[str, str]) -> bytes:
        return await asyncio.to_thread((await self._working()).decrypt_file, data, keys)

    async def lock_file(self, data: bytes) -> tuple[bytes, Json]:
        return await asyncio.to_thread((await self._working()).encrypt_file, data)

    def close(self) -> None:
        if self._device:
            self._device.close()
        self._device = self._prepared_for = None

    async def _working(self) -> "Device":
        if device := await self.prepare():
            return device
        raise Refused(f"the room is encrypted, and {self.obstacle}")

    async def _open(self, login: Login) -> "Device":
        if not is_installed():
            raise Refused(NOT_INSTALLED)
        if not login.device:
            raise Refused("the bot's token has no device; it needs `user` and `password` instead")
        await asyncio.to_thread(import_module, "connector.chats.matrix.device")
        from connector.chats.matrix.device import Device

        if not self._device or self._device.id != login.device:
            self.close()
            self._device = Device(self._server, login, self._clock, self._folder)
        await self._device.publish()
        try:
            await self.identity().sign_device()
        except Refused as error:
            log.warning(
                "the bot's device is not cross-signed; some clients may shun it", why=str(error)
            )
        return self._device

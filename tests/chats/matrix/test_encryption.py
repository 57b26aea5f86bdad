"""Encrypted rooms, with a whole matrix-nio client at the other end."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, closing

import nio
import pytest
from aiohttp import web
from nio.crypto import decrypt_attachment, encrypt_attachment
from structlog.testing import capture_logs

from connector.chats.matrix import cross_signing
from connector.chats.matrix.homeserver import Homeserver
from connector.chats.matrix.locked import KEY_TIMEOUT
from connector.chats.matrix.settings import MatrixSettings
from connector.ports import Address, File, Refused
from connector.testing import MemoryNotes, address_of

ALGORITHM = {"algorithm": "m.megolm.v1.aes-sha2"}


class Person:
    def __init__(self, world, name, folder):
        account = world.accounts[name]
        self.client = nio.AsyncClient(world.server.url, account.id, store_path=str(folder))
        self.client.restore_login(account.id, account.device, account.token)
        self._world = world

    async def sync(self):
        no_push_rules = {"account_data": {"not_types": ["*"]}}  # nio is slow to parse them
        assert isinstance(await self.client.sync(sync_filter=no_push_rules), nio.SyncResponse)
        if self.client.should_upload_keys:
            await self.client.keys_upload()
        if self.client.should_query_keys:
            await self.client.keys_query()

    async def send(self, room, content):
        await self.sync()
        sent = await self.client.room_send(
            room, "m.room.message", content, ignore_unverified_devices=True
        )
        return sent.event_id

    async def say(self, text, room=None):
        return await self.send(room or self._world.channel, self._world.content(text))

    async def read(self, event_id, room=None):
        await self.sync()
        return await self.decrypt(event_id, room)

    async def decrypt(self, event_id, room=None):
        """The content, or None without its key."""
        room = room or self._world.channel
        raw = await self._world.call("ana", "GET", f"rooms/{room}/event/{event_id}")
        assert raw["type"] == "m.room.encrypted"
        try:
            return self.client.decrypt_event(nio.Event.parse_event(raw)).source["content"]
        except nio.EncryptionError:
            return None


@pytest.fixture
async def client_of(world, tmp_path):
    async with AsyncExitStack() as stack:

        async def start(name):
            person = Person(world, name, tmp_path)
            stack.push_async_callback(person.client.close)
            await person.sync()
            return person

        yield start


async def encrypt_room(world, **rules):
    state = f"rooms/{world.channel}/state/m.room.encryption"
    await world.call("ana", "PUT", state, ALGORITHM | rules)


@pytest.fixture
async def ana(world, client_of):
    await encrypt_room(world)
    return await client_of("ana")


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "vodozemac", None)


async def said_in_the_clear(world):
    events = await world.events()
    ours = [e for e in events if e["sender"] == world.bot.id and e["type"] == "m.room.message"]
    return [event["content"]["body"] for event in ours]


def in_channel(world):
    return Address(world.channel, None, "schedule:daily", "schedule", {})


async def test_a_direct_chat_works_from_its_invitation_on(world, bot, client_of):
    ana = await client_of("ana")
    state = [{"type": "m.room.encryption", "content": ALGORITHM}]
    async with bot.listening():
        room = await world.create_room(invite=["bot"], is_direct=True, initial_state=state)
        await bot.heard((await world.say("In the clear", room=room)).message_id)
        asked = await bot.heard(await ana.send(room, world.content("Secret", mention=False)))
        sent = await bot.chat.send(bot.post(asked, "Kept"))

    assert (asked.text, asked.addressed) == ("Secret", True)
    assert (await ana.read(sent.message_id, room))["body"] == "Kept"


async def test_catch_up_history_and_single_answers_outlast_restarts(world, bot, ana):
    await bot.catch_up()
    checkpoint = bot.feed.checkpoint
    first = await ana.say("One")
    for _ in range(2):  # as if killed before the checkpoint was stored
        bot.feed.checkpoint = checkpoint
        await bot.restart()
        await bot.catch_up()
    post = bot.post(await bot.heard(first), "Working")
    sent = await bot.chat.send(post)
    await bot.chat.edit(bot.post(post.to, "Two"), sent.message_id)
    thread = {"m.relates_to": {"rel_type": "m.thread", "event_id": first}}
    third = await ana.send(world.channel, world.content("Three") | thread)

    await bot.restart()
    await bot.catch_up()
    history = await bot.chat.history(address_of(await bot.heard(third)), 50)

    assert bot.mentions() == ["One", "One", "Three"]
    assert [message.text for message in history] == ["One", "Two"]
    assert (await bot.chat.find(post)).message_id == sent.message_id
    assert (await bot.chat.send(post)).message_id == sent.message_id
    assert await said_in_the_clear(world) == []


async def test_files_travel_encrypted_both_ways(world, bot, ana):
    data, keys = encrypt_attachment(b"the log")
    file = {
        "msgtype": "m.file",
        "filename": "a.log",
        "file": keys | {"url": await world.upload(data)},
    }
    async with bot.listening():
        asked = await bot.heard(await ana.send(world.channel, world.content("Read it") | file))
    (attachment,) = asked.attachments

    assert await bot.chat.download(attachment, 100) == b"the log"
    sent = await bot.chat.send(bot.post(asked, "fix.patch", file=File("fix.patch", b"the fix")))

    got = (await ana.read(sent.message_id))["file"]
    stored = await world.download(got["url"])
    assert decrypt_attachment(stored, got["key"]["k"], got["hashes"]["sha256"], got["iv"]) == (
        b"the fix"
    )
    attachment.ref["url"] = got["url"]
    with pytest.raises(Refused, match="not the one that was sent"):
        await bot.chat.download(attachment, 100)


async def test_a_message_waits_for_a_key_that_comes_later(world, bot, proxy, ana):
    held = {}

    async def with_keys_held(forward):
        answer = json.loads((await forward()).body)
        held["to_device"] = answer.pop("to_device")
        return web.json_response(answer)

    async def with_held_keys(forward):
        return web.json_response(json.loads((await forward()).body) | held)

    await bot.catch_up()
    await ana.say("Ahead of its key")
    proxy.spoil("/sync", with_keys_held)
    await bot.catch_up()
    assert bot.mentions() == []

    proxy.spoil("/sync", with_held_keys)
    await bot.restart()
    await bot.catch_up()

    assert bot.mentions() == ["Ahead of its key"]
    assert (bot.feed.checkpoint["locked"], bot.feed.gaps) == ([], [])


async def test_a_key_that_never_comes_is_explained_once(world, bot, client_of):
    ana = await client_of("ana")
    await bot.catch_up()
    await encrypt_room(world)
    for text in ("Before the bot had keys", "And again"):
        await ana.say(text)
    await bot.catch_up()
    assert bot.feed.gaps == []

    bot.clock.advance(KEY_TIMEOUT)
    async with bot.listening():
        await bot.feed.until(lambda: bot.feed.gaps)
        await bot.heard(await ana.say("Once more"))

    (notice,) = [e for e in await world.events() if e["sender"] == world.bot.id][1:]
    assert "send it again" in (await ana.read(notice["event_id"]))["body"]
    assert bot.mentions() == ["Once more"]


async def test_a_new_device_can_read_and_someone_who_left_cannot(world, bot, ana, client_of):
    async def post_after_a_sync(text):
        await bot.heard((await world.say("Go on")).message_id)
        return (await bot.chat.send(bot.post(in_channel(world), text))).message_id

    async with bot.listening():
        await post_after_a_sync("Before Ben has keys")
        ben = await client_of("ben")
        assert (await ben.read(await post_after_a_sync("For both")))["body"] == "For both"
        await world.call("ben", "POST", f"rooms/{world.channel}/leave", {})
        last = await post_after_a_sync("For Ana")

    assert (await ana.read(last))["body"] == "For Ana"
    assert await ben.read(last) is None


async def test_one_members_broken_keys_keep_nobody_else_from_an_answer(world, bot, ana):
    ben = world.accounts["ben"]
    keys = {f"{kind}:{ben.device}": "not a key" for kind in ("ed25519", "curve25519")}
    device = {"user_id": ben.id, "device_id": ben.device, "algorithms": [], "keys": keys}
    signatures = {"signatures": {ben.id: {f"ed25519:{ben.device}": "not a signature"}}}
    await world.call("ben", "POST", "keys/upload", {"device_keys": device | signatures})
    broken = {"algorithm": "m.olm.v1.curve25519-aes-sha2", "ciphertext": 1}
    await bot.catch_up()
    messages = {"messages": {world.bot.id: {"*": broken}}}
    await world.call("ben", "PUT", "sendToDevice/m.room.encrypted/1", messages)
    await bot.catch_up()

    sent = await bot.chat.send(bot.post(in_channel(world), "Secret"))

    await ana.client.sync()  # without asking for Ben's keys, which her own client trips over
    assert (await ana.decrypt(sent.message_id))["body"] == "Secret"


@pytest.mark.parametrize("listening", [True, False])
async def test_nothing_goes_out_in_the_clear_once_a_room_is_encrypted(world, bot, listening):
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(bot.listening())
        await bot.chat.send(bot.post(in_channel(world), "Open"))
        if not listening:
            await stack.aclose()
            await bot.chat.send(bot.post(in_channel(world), "Open"))
        await encrypt_room(world)
        if listening:
            await bot.heard((await world.say("Go on")).message_id)

        await bot.chat.send(bot.post(in_channel(world), "Secret"))

    assert set(await said_in_the_clear(world)) == {"Open"}


async def is_cross_signed(world, ana):
    keys = await world.call("ana", "POST", "keys/query", {"device_keys": {world.bot.id: []}})

    def is_signed(value, signer):
        (public,) = signer["keys"].values()
        return ana.client.olm.verify_json(dict(value), public, world.bot.id, public)

    master, signer, devices = (
        keys[kind][world.bot.id] for kind in ("master_keys", "self_signing_keys", "device_keys")
    )
    return is_signed(signer, master) and is_signed(devices[world.bot.device], signer)


async def test_the_device_is_cross_signed(world, bot, ana):
    await bot.catch_up()

    assert await is_cross_signed(world, ana)


async def test_a_clients_identity_is_reported_and_its_recovery_key_signs(world, bot, ana):
    async def failed():
        return [finding for finding in await bot.chat.check() if not finding.ok]

    client = Homeserver(MatrixSettings(**world.settings), MemoryNotes())
    outdated, key = [await cross_signing.reset(client, world.bot.password) for _ in range(2)]
    await client.transport.aclose()
    await bot.catch_up()
    assert not await is_cross_signed(world, ana)
    assert "recovery_key" in (await failed())[0].fix
    for wrong, why in ((outdated, "does not open"), (key[:-1], "not a recovery key")):
        await bot.restart(recovery_key=wrong)
        assert why in (await failed())[0].detail

    await bot.restart(recovery_key=key.replace(" ", ""))
    assert await failed() == []
    await bot.chat.send(bot.post(in_channel(world), "Secret"))

    assert await is_cross_signed(world, ana)


async def test_a_rooms_key_is_changed_as_often_as_the_room_asks(world, bot):
    await encrypt_room(world, rotation_period_msgs=2, rotation_period_ms=60_000)

    for seconds in (0, 0, 0, 60):
        bot.clock.advance(seconds)
        await bot.chat.send(bot.post(in_channel(world), "Secret"))

    keys = [event["content"]["session_id"] for event in (await world.events())[-4:]]
    assert [keys.index(key) for key in keys] == [0, 0, 2, 3]


async def test_a_broken_session_is_replaced(world, bot, ana):
    async def say_with_a_new_key(text):
        ana.client.invalidate_outbound_session(world.channel)
        await ana.say(text)
        await bot.catch_up()

    await bot.catch_up()
    await say_with_a_new_key("Before")
    # Until it has heard back, a client sends all that is needed to make its session anew.
    await ana.read((await bot.chat.send(bot.post(in_channel(world), "Heard"))).message_id)
    await bot.restart()
    with closing(sqlite3.connect(next(bot.folder.glob("keys-*.db")))) as store, store:
        store.execute("DELETE FROM olmsessions")

    await say_with_a_new_key("Lost")
    await say_with_a_new_key("After")

    assert bot.mentions() == ["Before", "After"]


async def test_a_failure_to_publish_keys_stops_no_plain_room(world, bot, proxy):
    await encrypt_room(world)
    plain = await world.create_room("bot")
    proxy.break_down("/keys/")

    async with bot.listening():
        assert (await bot.heard((await world.say("Hi", room=plain)).message_id)).text == "Hi"


async def test_lost_keys_need_a_new_device_and_the_error_says_so(world, bot, ana):
    await bot.catch_up()
    await bot.restart()
    shutil.rmtree(bot.folder)
    post = bot.post(in_channel(world), "Secret")

    with pytest.raises(Refused, match=r"chat\.matrix\.device"):
        await bot.chat.send(post)
    await bot.restart(token=None, user=world.bot.id, password=world.bot.password, device="SECOND")
    sent = await bot.chat.send(post)

    assert (await ana.read(sent.message_id))["body"] == "Secret"


async def test_keys_are_published_again_after_a_login_ends(world, bot, ana):
    await bot.restart(token=None, user=world.bot.id, password=world.bot.password)
    await bot.catch_up()
    await world.call("bot", "POST", "logout/all", {})

    async with bot.listening():
        assert (await bot.heard(await ana.say("Still there?"))).text == "Still there?"


async def test_without_the_extra_an_allowed_person_is_told_once(world, bot, without_extra):
    async def write(by):
        await world.send(ALGORITHM | {"ciphertext": "x"}, kind="m.room.encrypted", by=by)
        await bot.restart()
        async with bot.listening():
            await bot.heard((await world.say("In the clear", by=by)).message_id)
        return await said_in_the_clear(world)

    await encrypt_room(world)
    await bot.catch_up()

    assert await write("ben") == []
    with capture_logs() as logs:
        (notice,) = await write("ana")
    assert "cannot read encrypted messages" in [log["event"] for log in logs]
    assert await write("ana") == [notice]
    assert "the extra `e2ee`" in notice
    assert len(bot.feed.gaps) == 1


async def test_without_the_extra_an_answer_is_refused_and_doctor_says_why(
    world, bot, without_extra
):
    await encrypt_room(world)

    for file in (None, File("a.txt", b"secret")):
        with pytest.raises(Refused, match="e2ee"):
            await bot.chat.send(bot.post(in_channel(world), "Secret", file=file))

    assert await said_in_the_clear(world) == []
    assert [finding.check for finding in await bot.chat.check() if not finding.ok] == ["encryption"]


async def test_plain_rooms_leave_the_device_without_keys(world, bot, proxy):
    async with bot.listening():
        await bot.chat.send(bot.post(await bot.heard((await world.say("Hi")).message_id), "Hello"))

    assert proxy.count("/keys/") == 0
    assert not bot.folder.exists()


def test_importing_the_adapter_does_not_import_nio():
    code = "import sys, connector.chats.matrix; sys.exit('nio' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""A chat in a folder: `in/PERSON/NAME.txt` is a mention, and `out/NAME.md` is its answer.

NAME is the thread. Each file is read once, so a new request needs a new name.
"""

import asyncio
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from connector.ports import (
    Address,
    ChatContext,
    ChatPlugin,
    Feed,
    Finding,
    IdShape,
    Message,
    Post,
    Sent,
    Setup,
    Unavailable,
)
from connector.ports.settings import ChatSettings, Location

CHANNEL = "folder"
POLL = 0.5  # seconds
BETWEEN_POSTS = "\n\n---\n\n"


class FolderSettings(ChatSettings):
    path: Location


class FolderChat:
    follow_ups = False

    def __init__(self, settings: FolderSettings, context: ChatContext) -> None:
        self._path = settings.path
        self._notes = context.notes
        self._clock = context.clock
        self._sending = asyncio.Lock()

    async def listen(self, feed: Feed) -> NoReturn:
        read = set(feed.checkpoint["read"]) if feed.checkpoint else set()
        before: dict[str, Message] = {}
        while True:
            present, new = await asyncio.to_thread(self._scan, read)
            # A file may be half written, so take it only once two polls have found it the same.
            ready = [message for name, message in new.items() if before.get(name) == message]
            read = (read & present) | {message.message_id for message in ready}
            ready.sort(key=lambda message: message.made_at)
            await feed.deliver(ready, {"read": sorted(read)}, more=bool(new) and not before)
            before = new
            await self._clock.sleep(POLL)

    def _scan(self, read: set[str]) -> tuple[set[str], dict[str, Message]]:
        """Return the id of every file, and the messages in those that are not yet `read`."""
        try:
            (self._path / "in").mkdir(parents=True, exist_ok=True)
            files = {f"{f.parent.name}/{f.stem}": f for f in self._path.glob("in/*/*.txt")}
        except OSError as error:
            raise Unavailable(f"cannot read {self._path}: {error.strerror}") from None
        unread = (name for name in files.keys() - read if name.isprintable())
        return set(files), {name: each for name in unread if (each := _mention(name, files[name]))}

    async def history(self, before: Address, limit: int) -> list[Message]:
        return []

    def split(self, markdown: str) -> list[str]:
        return [markdown]

    async def send(self, post: Post) -> Sent:
        """Record the post under its key, then write out all of its thread's posts.

        Sending the same post again therefore changes nothing, and finishes what a crash cut short.
        """
        name = post.to.thread or "scheduled"
        async with self._sending:
            posts = await self._notes.get(name) or []
            if post.key not in (keys := [each["key"] for each in posts]):
                keys.append(post.key)
                posts.append({"key": post.key, "at": self._clock.now().isoformat()})
            number = keys.index(post.key)
            posts[number]["text"] = post.text
            await self._notes.put(name, posts)
            text = BETWEEN_POSTS.join(each["text"] for each in posts)
            await asyncio.to_thread(_write, self._path / "out" / f"{name}.md", text)
        return Sent(f"{name}#{number}", datetime.fromisoformat(posts[number]["at"]))

    async def find(self, post: Post) -> Sent | None:
        return None  # `send` is always safe to repeat

    async def check(self) -> list[Finding]:
        if self._path.is_dir() and os.access(self._path, os.R_OK | os.W_OK):
            return [Finding("path", True, str(self._path))]
        detail = f"{self._path} is not a folder that you can write to"
        return [Finding("path", False, detail, "create it, or change `chat.folder.path`")]

    async def aclose(self) -> None:
        pass


def _mention(message_id: str, file: Path) -> Message | None:
    """Read one file. One that is empty or unreadable is passed over, and tried again later."""
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
        changed = file.stat().st_ctime  # unlike the modification time, moving a file renews it
    except OSError:
        return None
    if not text.strip():
        return None
    return Message(
        channel=CHANNEL,
        thread=file.stem,
        message_id=message_id,
        sender=file.parent.name,
        sender_name=file.parent.name,
        text=text.strip(),
        made_at=datetime.fromtimestamp(changed, UTC),
        opens_thread=True,
    )


def _write(file: Path, text: str) -> None:
    """Replace the file in one step, so that no reader sees half an answer."""
    partial = file.with_suffix(".tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(f"{text}\n", encoding="utf-8")
        partial.replace(file)
    except OSError as error:
        raise Unavailable(f"cannot write {file}: {error.strerror}") from None


def _set_up(setup: Setup) -> None:
    path = Path(setup.ask("path", "The folder to watch")).expanduser().absolute()
    setup.propose(path=str(path))


plugin = ChatPlugin(
    about="text files in a folder",
    settings=FolderSettings,
    open=FolderChat,
    person=IdShape(r"[^/]+", "ana"),
    channel=IdShape(CHANNEL, CHANNEL),
    set_up=_set_up,
)

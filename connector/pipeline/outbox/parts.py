"""Cuts a post into the messages that carry it."""

import asyncio

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import briefs, chunks, posts, requests
from connector.ports import CarriesFiles, Chat, File
from connector.rules import wording
from connector.rules.post import MOST_PARTS, PROGRESS, WHOLE_ANSWER, Kind, Outgoing
from connector.rules.request import Request
from connector.rules.secrets import Secrets

_SHORT = 1000  # characters, which are cut sooner than a thread could be woken to do it


class Splitter:
    def __init__(self, ledger: AsyncLedger, chat: Chat, secrets: Secrets) -> None:
        self._ledger = ledger
        self._chat = chat
        self._secrets = secrets

    async def parts(self, post: Outgoing, request: Request) -> list[str]:
        """Several parts are stored, so that a later release cannot cut the rest differently."""
        if post.blob:
            return [part.decode() for part in await self._ledger.read(chunks.of, post.blob)]
        if post.parts or post.kind is Kind.FILE:
            return post.parts or [post.text]
        parts = await self._split(post.text)
        if post.kind in PROGRESS:
            return parts[-1:]
        # The operator's retry sends the parts, since it may be the file that the chat refused.
        may_attach = isinstance(self._chat, CarriesFiles) and not request.retries
        if len(parts) > MOST_PARTS and post.kind is Kind.ANSWER and may_attach:
            return await self._as_opening_and_file(post, request)
        if len(parts) > 1:
            await self._ledger.write(_store, post, parts)
        return parts or [wording.EMPTY_ANSWER]

    async def file(self, post: Outgoing) -> File | None:
        """The post's file. One that is text has its secrets blanked, as a message would."""

        def blanked(file: File) -> File:
            try:
                return File(file.name, self._secrets.blank(file.content.decode()).encode())
            except UnicodeDecodeError:
                return file

        file = await self._ledger.read(briefs.upload, post)
        return file and await asyncio.to_thread(blanked, file)

    async def _split(self, markdown: str) -> list[str]:
        def split() -> list[str]:
            return self._chat.split(self._secrets.blank(markdown))

        return split() if len(markdown) < _SHORT else await asyncio.to_thread(split)

    async def _as_opening_and_file(self, post: Outgoing, request: Request) -> list[str]:
        text = await asyncio.to_thread(self._secrets.blank, post.text)
        whole = chunks.pack(File(WHOLE_ANSWER, text.encode()))
        parts = await self._split(wording.opening(text))
        await self._ledger.write(_attach, post, parts, whole)
        return parts


def _store(tx: Tx, post: Outgoing, parts: list[str]) -> None:
    if len(parts) <= MOST_PARTS:
        posts.update(tx, posts.get(tx, post.id), parts=parts)
        return
    # The row is written again after each part, so it must be small.
    blob = chunks.new_blob()
    for part in parts:
        chunks.add(tx, post.request_id, blob, part.encode())
    posts.update(tx, posts.get(tx, post.id), text=parts[0], blob=blob)


def _attach(tx: Tx, post: Outgoing, parts: list[str], whole: chunks.Packed) -> None:
    posts.update(tx, posts.get(tx, post.id), text=parts[0], parts=parts)
    for blob, content in chunks.cut([whole]):
        chunks.add(tx, post.request_id, blob, content)
    upload = posts.add(tx, requests.get(tx, post.request_id), Kind.FILE, WHOLE_ANSWER)
    briefs.add_upload(tx, upload, whole)

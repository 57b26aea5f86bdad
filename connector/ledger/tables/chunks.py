"""Large contents, in chunks. Each chunk commits by itself, so no writer waits long behind one.

A blob is the name of a run of chunks. It counts only once a row of `files` or `posts` names it.
"""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import chunks, files, posts, requests
from connector.rules.ids import RequestId
from connector.rules.message import File
from connector.rules.request import UNFINISHED

c = chunks.c

SIZE = 1_000_000  # bytes


@dataclass(frozen=True, slots=True)
class Packed:
    """A file on its way into the ledger. Add the chunks from `cut` first, and then the file."""

    file: File
    blob: str | None  # None for a small file, which its own row holds


def new_blob() -> str:
    return secrets.token_hex(16)


def pack(file: File) -> Packed:
    return Packed(file, new_blob() if len(file.content) > SIZE else None)


def cut(packed: Iterable[Packed]) -> Iterator[tuple[str, bytes]]:
    """Yield the large files' chunks, each with its blob."""
    for each in packed:
        if each.blob:
            for start in range(0, len(each.file.content), SIZE):
                yield each.blob, each.file.content[start : start + SIZE]


def add(tx: Tx, request_id: RequestId, blob: str, content: bytes) -> None:
    tx.execute(sa.insert(chunks), request_id=request_id, blob=blob, content=content)


def of(tx: Tx, blob: str) -> list[bytes]:
    return [*tx.execute(sa.select(c.content).where(c.blob == blob).order_by(c.id)).scalars()]


def unused(tx: Tx) -> list[int]:
    """The ids of the chunks that no row names, or can come to name."""
    ended = sa.exists().where(requests.c.id == c.request_id, requests.c.state.not_in(UNFINISHED))
    named = (
        sa.exists().where(table.c.request_id == c.request_id, table.c.blob == c.blob)
        for table in (files, posts)
    )
    return [*tx.execute(sa.select(c.id).where(ended, ~sa.or_(*named))).scalars()]


def delete(tx: Tx, chunk_id: int) -> None:
    tx.execute(sa.delete(chunks).where(c.id == chunk_id))

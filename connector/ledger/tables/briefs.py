"""The context and files that travel with a request, kept only until they have arrived."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import briefs, files, storable
from connector.ledger.tables import chunks
from connector.ledger.tables.chunks import Packed
from connector.rules.message import File
from connector.rules.post import Outgoing
from connector.rules.prompt import Brief, Quote
from connector.rules.request import Request


def put(tx: Tx, request: Request, brief: Brief, attachments: Sequence[Packed]) -> None:
    forget(tx, request)
    quotes = [asdict(quote) | {"made_at": quote.made_at.isoformat()} for quote in brief.quotes]
    for quote in quotes:
        quote.update(text=storable(quote["text"]), sender_name=storable(quote["sender_name"]))
    gaps = [storable(gap) for gap in brief.gaps]
    tx.execute(sa.insert(briefs), request_id=request.id, quotes=quotes, gaps=gaps)
    for packed in attachments:
        _add_file(tx, packed, request_id=request.id)


def get(tx: Tx, request: Request) -> Brief:
    row = tx.execute(sa.select(briefs).where(briefs.c.request_id == request.id)).first()
    if row is None:
        return Brief()
    quotes = (quote | {"made_at": datetime.fromisoformat(quote["made_at"])} for quote in row.quotes)
    return Brief([Quote(**quote) for quote in quotes], row.gaps)


def attachments(tx: Tx, request: Request) -> list[File]:
    return _files(tx, _attached_to(request))


def forget(tx: Tx, request: Request) -> None:
    tx.execute(sa.delete(briefs).where(briefs.c.request_id == request.id))
    if request.has_files:
        tx.execute(sa.delete(files).where(_attached_to(request)))


def _attached_to(request: Request) -> sa.ColumnElement[bool]:
    return sa.and_(files.c.request_id == request.id, files.c.post_id.is_(None))


def add_upload(tx: Tx, post: Outgoing, packed: Packed) -> None:
    _add_file(tx, packed, request_id=post.request_id, post_id=post.id)


def upload(tx: Tx, post: Outgoing) -> File | None:
    return next(iter(_files(tx, _carried_by(post))), None)


def forget_upload(tx: Tx, post: Outgoing) -> None:
    tx.execute(sa.delete(files).where(_carried_by(post)))


def _carried_by(post: Outgoing) -> sa.ColumnElement[bool]:
    return sa.and_(files.c.request_id == post.request_id, files.c.post_id == post.id)


def _add_file(tx: Tx, packed: Packed, **owner: int) -> None:
    content = b"" if packed.blob else packed.file.content
    tx.execute(sa.insert(files), **owner, name=packed.file.name, content=content, blob=packed.blob)


def _files(tx: Tx, which: sa.ColumnElement[bool]) -> list[File]:
    rows = tx.execute(sa.select(files).where(which).order_by(files.c.id)).all()
    return [File(r.name, b"".join(chunks.of(tx, r.blob)) if r.blob else r.content) for r in rows]

"""The context and files that travel with a request, kept only until they have arrived."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import briefs, files, storable
from connector.rules.message import File
from connector.rules.post import Outgoing
from connector.rules.prompt import Brief, Quote
from connector.rules.request import Request

_FILE = sa.select(files.c.name, files.c.content).order_by(files.c.id)


def put(tx: Tx, request: Request, brief: Brief, attachments: Sequence[File]) -> None:
    forget(tx, request)
    quotes = [asdict(quote) | {"made_at": quote.made_at.isoformat()} for quote in brief.quotes]
    for quote in quotes:
        quote.update(text=storable(quote["text"]), sender_name=storable(quote["sender_name"]))
    gaps = [storable(gap) for gap in brief.gaps]
    tx.execute(sa.insert(briefs), request_id=request.id, quotes=quotes, gaps=gaps)
    for file in attachments:
        tx.execute(sa.insert(files), request_id=request.id, name=file.name, content=file.content)


def get(tx: Tx, request: Request) -> Brief:
    row = tx.execute(sa.select(briefs).where(briefs.c.request_id == request.id)).first()
    if row is None:
        return Brief()
    quotes = (quote | {"made_at": datetime.fromisoformat(quote["made_at"])} for quote in row.quotes)
    return Brief([Quote(**quote) for quote in quotes], row.gaps)


def attachments(tx: Tx, request: Request) -> list[File]:
    return tx.all(File, _FILE.where(_attached_to(request)))


def forget(tx: Tx, request: Request) -> None:
    tx.execute(sa.delete(briefs).where(briefs.c.request_id == request.id))
    if request.attachments:
        tx.execute(sa.delete(files).where(_attached_to(request)))


def _attached_to(request: Request) -> sa.ColumnElement[bool]:
    return sa.and_(files.c.request_id == request.id, files.c.post_id.is_(None))


def add_upload(tx: Tx, post: Outgoing, file: File) -> None:
    values = {"request_id": post.request_id, "post_id": post.id}
    tx.execute(sa.insert(files), **values, name=file.name, content=file.content)


def upload(tx: Tx, post: Outgoing) -> File | None:
    return tx.first(File, _FILE.where(_carried_by(post)))


def forget_upload(tx: Tx, post: Outgoing) -> None:
    tx.execute(sa.delete(files).where(_carried_by(post)))


def _carried_by(post: Outgoing) -> sa.ColumnElement[bool]:
    return sa.and_(files.c.request_id == post.request_id, files.c.post_id == post.id)

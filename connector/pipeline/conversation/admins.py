"""The chat commands `allow` and `disallow`."""

from collections.abc import Callable
from functools import partial

from connector import plugins
from connector.errors import UsageError
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.pipeline import access
from connector.ports import IdShape
from connector.rules import naming, wording
from connector.rules.ids import PersonId, person_id
from connector.rules.request import Request
from connector.rules.thread import Thread

_ANY_ID = IdShape(r"[^@\s]\S*", "")


def allow(tx: Tx, request: Request, thread: Thread, words: str) -> str:
    def let_in(person: PersonId) -> str:
        said, (chat, _, sender) = access.allow(tx, person, request.person), person.partition(":")
        if chat == request.chat and not tx.policy.is_open(chat, request.channel, sender):
            said += (
                " But this channel has a list of its own, which only whoever runs me can change."
            )
        return said

    return _for_each(tx, request, words, let_in)


def disallow(tx: Tx, request: Request, thread: Thread, words: str) -> str:
    return _for_each(tx, request, words, partial(access.disallow, tx))


def _for_each(tx: Tx, request: Request, words: str, change: Callable[[PersonId], str]) -> str:
    if not request.writers.issubset(admins := tx.policy.admins_in(request.chat)):
        return wording.only_an_admin(requests.names(tx, request.chat, admins))
    people = naming.meant(request, words, partial(_as_id, tx, request.chat))
    lines = []
    for person in map(PersonId, people):
        chat, _, sender = person.partition(":")
        (name,) = requests.names(tx, chat, [sender])
        try:
            said = change(person)
        except UsageError as error:
            said = str(error)
        who = wording.code(sender)
        lines.append(
            f"{wording.escaped(name)} ({who}) {said}" if name != sender else f"{who} {said}"
        )
    return "\n\n".join(lines) or wording.WHOM


def _as_id(tx: Tx, chat: str, word: str) -> PersonId | None:
    word = word.strip("`").replace("\\_", "_")
    prefix, _, rest = word.partition(":")
    if prefix.lower() in tx.policy.served and rest:
        chat, word = prefix.lower(), rest
    shape = plugins.chats.load(chat).person if chat in plugins.chats.names() else _ANY_ID
    # Without mentions, as in the local chat, "@ben" can only mean the id "ben".
    word = shape.normalize(word.removeprefix("@") if chat == plugins.DEFAULT_CHAT else word)
    return person_id(chat, word) if shape.matches(word) else None

"""Whom an admin means by `allow …` or `disallow …`. A display name never counts."""

import re
from collections.abc import Callable

from connector.rules.request import Request

_LINK = re.compile(r"\[[^\]]{0,200}\]\([^)\s]{1,500}\)")  # how some chats show a mention
# A further word of a name, unlike the rest of a sentence such as "allow @ben to deploy".
_NAME_WORD = r"(?:[^a-z\s]\S*|van|von|de[rnl]?|d[aiu]|l[ae]|bin|al)"
_PEOPLE = re.compile(rf"\S+(?: {_NAME_WORD})*")


def names_people(words: str) -> bool:
    """Could these words be nothing but people's ids or mentions?"""
    return len(words) < 2000 and _PEOPLE.fullmatch(_LINK.sub("@", words)) is not None


def meant(request: Request, words: str, as_id: Callable[[str], str | None]) -> list[str]:
    """Return their ids, or none unless it is certain. `as_id` reads one word that is an id."""
    mentioned = [each for each in map(as_id, request.mentions or ()) if each]
    if links := _LINK.findall(words):
        return mentioned[: len(links)]
    typed = [as_id(word) for word in re.split(r"[,\s]+", words.strip(", "))]
    if all(typed):
        return [each for each in typed if each]
    return [] if request.reply_to else mentioned  # a reply may mention its target's author, unseen

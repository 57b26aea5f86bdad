"""What the configuration's names for channels stand for: projects by name or id, Pings by id."""

from collections.abc import Sequence

import structlog

from connector.chats.basecamp.api import Api, Rejected
from connector.chats.basecamp.payloads import Named

log = structlog.get_logger()


async def joined(api: Api) -> list[Named]:
    return [Named.read(row) for row in await api.call(lambda a: a.projects.list())]


async def resolve(api: Api, names: Sequence[str]) -> dict[str, list[str]]:
    projects = await joined(api)
    found = {}
    for name in names:
        ids = [each.id for each in projects if each.id == name] or [
            each.id for each in projects if _plain(each.name) == _plain(name)
        ]
        if len(ids) > 1:  # a guess could send the agent into the wrong repository
            log.warning("several projects have this name; use an id", name=name, ids=ids)
        elif ids or (name.isdecimal() and await _may_be_ping(api, int(name))):
            found[name] = ids or [name]
    return found


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())


async def _may_be_ping(api: Api, number: int) -> bool:
    try:
        await api.call(lambda a: a.pings.get(ping_id=number))
    except Rejected as error:
        return error.status != 404
    return True

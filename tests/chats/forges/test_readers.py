"""Whatever one row of a list holds, each reader goes on, and hears the mention beside it."""

import asyncio
from copy import deepcopy
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from connector.chats.forge import incoming
from connector.chats.forge.api import Page
from connector.chats.forge.payloads import Repo, User
from connector.chats.forge.writing import to_events, to_message
from connector.chats.gitea.reader import GiteaReader
from connector.chats.gitea.settings import GiteaSettings
from connector.chats.github.reader import GitHubReader

AT = "2026-01-05T09:30:00Z"
BOT, ANA = {"id": 1, "login": "bot"}, {"id": 2, "login": "ana"}
LISTS = ["issues", "comments", "reviews", "events", "timeline", "nodes"]
# It has the fields of every kind of row, on either forge.
SOUND = (
    {"id": 7, "node_id": "N", "number": 7, "user": ANA, "body": "@bot hi", "assets": None}
    | {"created_at": AT, "updated_at": AT, "submitted_at": AT}
    | {"issue_url": "/7", "pull_request_url": "/7", "pull_request": {"url": "/7"}}
    | {"state": "COMMENTED", "type": "review", "review_id": 7, "comments_count": 1}
    | {"pull_request_review_id": 7, "in_reply_to_id": None, "path": "a", "diff_hunk": ""}
    | {"event": "assigned", "assigner": ANA, "assignee": BOT, "assignees": [BOT]}
    | {"createdViaEmail": False, "lastEditedAt": None, "editor": None, "userContentEdits": None}
)
TIMES = ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2026-01-05T09:30:00", AT]
SCALARS = st.sampled_from([None, True, 0, -1, 10**30, 0.5, "", "²", "/²", "\0", "@bot", *TIMES])
KEYS = st.sampled_from(["id", "login", "databaseId", "totalCount", "nodes", "editor", "uuid"])
VALUES = st.recursive(SCALARS, lambda v: st.lists(v) | st.dictionaries(KEYS, v), max_leaves=3)
CHANGES = st.dictionaries(st.sampled_from(list(SOUND)), VALUES, max_size=3)


class Lists:
    """In place of an `Api`. Each list has a sound row, and the chosen one has another before it."""

    settings = GiteaSettings(url="https://a.example", token="t", repositories=["a/b"]).model_copy(
        update={"assignments": True}
    )

    def __init__(self, chosen, row):
        self._chosen, self._row = chosen, row

    async def me(self):
        return User(**BOT)

    async def rows(self, path, **query):
        sound = SOUND | {"id": "N"} if path == "nodes" else SOUND
        odd = sound | {"id": "M" if path == "nodes" else 8} | self._row
        return deepcopy([odd, sound] if path.endswith(self._chosen) else [sound])

    async def page(self, path, query):
        return Page(await self.rows(path))

    async def graphql(self, query, **variables):
        return {"nodes": await self.rows("nodes")}


async def heard_by(reader):
    listed = await reader.changed(datetime(2026, 1, 5, tzinfo=UTC))
    heard, me = set(), await reader.api.me()
    for writing in await reader.with_editors(sorted(listed, key=lambda each: each.order)):
        words = incoming.read(writing.source.body, me.login)
        message, *_ = to_events(writing, to_message(writing, words, "1", me))
        assert message.made_at.astimezone(UTC)  # as the ledger stores it
        heard |= {message.message_id} if message.addressed else set()
    return heard


@pytest.mark.parametrize(
    "open_reader",
    [GitHubReader, lambda *args: GiteaReader(*args, trust_edits=False)],
    ids=["github", "gitea"],
)
@settings(max_examples=60)
@given(chosen=st.sampled_from(LISTS), changes=CHANGES)
@example(chosen="comments", changes={"created_at": TIMES[1]})
def test_a_spoiled_row_costs_no_other_mention(open_reader, chosen, changes):
    reader = open_reader(Lists(chosen, changes), Repo(id=1, full_name="a/b"))

    assert asyncio.run(heard_by(reader)) >= {"issue:7", "comment:7", "diff:7", "review:7"}

"""What GitHub keeps differently: reviews, assignments and edits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from connector.chats.forge.incoming import without_quoted_mail
from connector.chats.forge.payloads import DiffComment, Issue, Payload, Review, Text, Time, User
from connector.chats.forge.reader import Reader
from connector.chats.forge.writing import Kind, Writing
from connector.chats.github.api import GitHubApi
from connector.ports import UNKNOWN_EDITOR

_NODES_AT_ONCE = 50

# Only GraphQL names editors. The words come in the same answer, so no edit can fall in between.
EDITS_QUERY = """
query Edits($ids: [ID!]!) {
  nodes(ids: $ids) {
    id
    ... on Comment {
      body
      createdViaEmail
      lastEditedAt
      editor { ...Id }
      userContentEdits(first: 100) { totalCount nodes { editor { ...Id } } }
    }
  }
}
fragment Id on Actor { ... on User { databaseId } ... on Bot { databaseId } }
"""


class _Actor(Payload):
    id: int | None = Field(None, alias="databaseId")


class _Revision(Payload):
    editor: _Actor | None = None


class _Revisions(Payload):
    total: int = Field(alias="totalCount")
    nodes: list[_Revision | None] | None = None


class Node(_Revision):
    id: str
    body: Text
    by_email: bool = Field(alias="createdViaEmail")
    edited_at: Time | None = Field(alias="lastEditedAt")
    revisions: _Revisions | None = Field(None, alias="userContentEdits")

    def editors(self) -> list[str]:
        """Everyone who has edited it. A deleted account, or one past the list's end, is unknown."""
        if self.edited_at is None:
            return []
        listed = (self.revisions and self.revisions.nodes) or []
        ids = [each and each.editor and each.editor.id for each in (self, *listed)]
        if self.revisions is None or self.revisions.total > len(listed):
            ids.append(None)
        return list(dict.fromkeys(str(each or UNKNOWN_EDITOR) for each in ids))


class IssueEvent(Payload):
    id: int
    event: str
    created_at: Time
    assigner: User | None = None
    assignee: User | None = None


class ListedDiffComment(Payload):
    pull_request_url: str = Field(pattern=r"/[0-9]{1,18}\Z")


class GitHubReader(Reader):
    api: GitHubApi

    async def with_editors(self, writings: Sequence[Writing]) -> list[Writing]:
        ids = [each.source.node_id for each in writings if each.source.node_id]
        nodes: dict[str, Node] = {}
        for start in range(0, len(ids), _NODES_AT_ONCE):
            data = await self.api.graphql(EDITS_QUERY, ids=ids[start : start + _NODES_AT_ONCE])
            rows: list[Any] = data.get("nodes") or []
            nodes |= {node.id: node for node in self._parse(Node, filter(None, rows))}
        found = []
        for each in writings:
            if each.kind is Kind.ASSIGNMENT:
                found.append(each)
            elif node := nodes.get(each.source.node_id):
                found.append(_as_edited(each, node))
            else:
                self.skipped.append((each.id, "GitHub does not say yet whether it was edited"))
        return found

    async def _reviews(self, number: int) -> list[Writing]:
        reviews = self._parse(Review, await self._list(f"pulls/{number}/reviews"))
        submitted = {each.id: each.submitted_at for each in reviews if each.submitted_at}
        found = [
            Writing(
                kind=Kind.REVIEW,
                number=each.id,
                issue=number,
                source=each,
                made_at=each.submitted_at,
                updated_at=each.submitted_at,
                review=each.id,
            )
            for each in reviews
            if each.submitted_at and each.body
        ]
        for row in self._parse(DiffComment, await self._list(f"pulls/{number}/comments")):
            if (review := row.pull_request_review_id) is None:
                found.append(Writing.on_diff(number, row, None))
            elif review in submitted:  # or else its review is a draft, or is not listed yet
                found.append(Writing.on_diff(number, row, submitted[review]))
        return found

    async def _assignments(self, issue: Issue) -> list[Writing]:
        me = await self.api.me()
        return [
            Writing.assignment(issue, each.id, each.assigner, each.created_at)
            for each in self._parse(IssueEvent, await self._list(f"issues/{issue.number}/events"))
            if each.event == "assigned" and each.assigner
            if each.assignee and each.assignee.id == me.id
        ]

    async def _with_new_diff_comments(self, after: str) -> set[int]:
        rows = self._parse(ListedDiffComment, await self._list("pulls/comments", since=after))
        return {int(row.pull_request_url.rpartition("/")[2]) for row in rows}


def _as_edited(writing: Writing, node: Node) -> Writing:
    author = str(writing.source.user.id)
    others = tuple(editor for editor in node.editors() if editor != author)
    # Rewording one's own draft of a review is no edit.
    is_edited = node.edited_at is not None and (bool(others) or node.edited_at >= writing.made_at)
    writing = writing.saying(without_quoted_mail(node.body) if node.by_email else node.body)
    return replace(writing, edited_at=node.edited_at if is_edited else None, editors=others)

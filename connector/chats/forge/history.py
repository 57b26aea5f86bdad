"""An issue or a pull request, as the agent is told of it."""

import asyncio
from dataclasses import replace
from datetime import datetime

from connector.chats.forge import incoming
from connector.chats.forge.payloads import DiffComment, Issue, User
from connector.chats.forge.pulls import Pulls
from connector.chats.forge.reader import Reader
from connector.chats.forge.writing import Kind, Writing, hunk_id, order_of, to_message
from connector.ports import Address, Message, PullRequest

REWORDED = "[Left out: someone edited this after the request was made.]"

_LONGEST_HUNK = 40  # lines, of which the last is the one commented on


async def read(reader: Reader, pulls: Pulls, before: Address, limit: int) -> list[Message]:
    """List the opening, the discussion up to a request, and the lines that this is about."""
    me, channel = await reader.api.me(), reader.repo.channel
    issue, under = await reader.discussion(int(before.thread or 0))
    pull = await pulls.of_issue(reader.repo, issue)
    asked_at = datetime.fromisoformat(before.ref["at"])
    position = order_of(before.message_id, asked_at)
    request = next((each for each in under if each.id == before.message_id), None)
    earlier = [
        each
        for each in under
        if each is not request and (each.order < position or _submitted_together(each, request))
    ]

    def as_message(writing: Writing) -> Message:
        source = writing.source
        message = to_message(writing, incoming.read(source.body, me.login), channel, me)
        if writing.id == before.message_id:  # the request is the opening text
            message = replace(message, text="", attachments=())
        elif _is_reworded(writing, before.sender, asked_at) and not message.ours:
            message = replace(message, text=REWORDED, attachments=())
        if writing.kind is Kind.OPENING:
            text = f"{_heading(issue, pull)}\n\n{message.text}".strip()
        elif isinstance(source, DiffComment):
            text = f"On {source.path}: {message.text}"
        else:
            text = message.text
        return replace(message, text=text)

    vouched = await reader.with_editors([Writing.opening(issue), *earlier[-limit:]])
    messages = await asyncio.to_thread(lambda: [*map(as_message, vouched)])
    if request and isinstance(request.source, DiffComment):
        messages.append(_hunk(request, request.source, issue, channel, me))
    return [message for message in messages if message.text or message.attachments]


def _submitted_together(one: Writing, other: Writing | None) -> bool:
    if other is None or other.review is None:
        return False
    return (one.review, one.made_at) == (other.review, other.made_at)


def _is_reworded(writing: Writing, asker: str, asked_at: datetime) -> bool:
    """Did it get words that the asker never saw?"""
    if writing.edited_at is None or writing.edited_at <= asked_at:
        return False
    return {str(writing.source.user.id), *writing.editors} != {asker}


def _heading(issue: Issue, pull: PullRequest | None) -> str:
    if pull:
        return f"Pull request, from {pull.head_branch} into {pull.base_branch}: {issue.title}"
    repeated = issue.title in incoming.read(issue.body, "").text
    return "" if repeated else f"Issue: {issue.title}"


def _hunk(comment: Writing, row: DiffComment, pull: Issue, channel: str, me: User) -> Message:
    """The code is the word of whoever opened the pull request, and is trusted no further."""
    author = row.user if pull.user.id == me.id else pull.user
    lines = "\n".join(row.diff_hunk.splitlines()[-_LONGEST_HUNK:])
    return Message(
        channel=channel,
        thread=str(pull.number),
        message_id=hunk_id(comment.id),
        sender=str(author.id),
        sender_name=author.login,
        text=f"The request is a comment on {row.path}, at the last of these lines:\n{lines}",
        made_at=comment.made_at,
        addressed=False,
        from_bot=author.is_bot,
    )

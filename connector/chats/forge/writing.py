"""Anything that someone wrote or did on an issue or a pull request, whichever forge it is on."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from connector.chats.forge import incoming
from connector.chats.forge.outgoing import JOINER
from connector.chats.forge.payloads import Authored, Comment, DiffComment, Issue, User
from connector.ports import UNKNOWN_EDITOR, Attachment, Edit, Message

TAKE_IT_ON = "Please take this on."  # for an assignment, or an opening that only names the bot


class Kind(StrEnum):
    """Within one second, writings are in this order."""

    OPENING = "issue"
    ASSIGNMENT = "event"
    COMMENT = "comment"
    DIFF_COMMENT = "diff"
    REVIEW = "review"


@dataclass(frozen=True, slots=True, kw_only=True)
class Writing:
    kind: Kind
    number: int  # its own, among those of its kind
    issue: int
    source: Authored
    made_at: datetime  # when others could first see it
    updated_at: datetime
    review: int | None = None  # that it is part of
    subject: str | None = None
    edited_at: datetime | None = None
    editors: tuple[str, ...] = ()  # other than its author

    @classmethod
    def of(cls, kind: Kind, issue: int, row: Comment, **more: Any) -> Self:
        fields: dict[str, Any] = {"number": row.id, "made_at": row.created_at} | more
        return cls(kind=kind, issue=issue, source=row, updated_at=row.updated_at, **fields)

    @classmethod
    def opening(cls, issue: Issue) -> Self:
        subject = f"{Kind.OPENING}:{issue.number}"
        return cls.of(Kind.OPENING, issue.number, issue, number=issue.number, subject=subject)

    @classmethod
    def on_diff(cls, issue: int, row: DiffComment, submitted_at: datetime | None) -> Self:
        """It keeps the time when it was drafted, but nobody saw it before its review."""
        made_at = max(row.created_at, submitted_at or row.created_at)
        review = row.pull_request_review_id
        return cls.of(Kind.DIFF_COMMENT, issue, row, made_at=made_at, review=review)

    @classmethod
    def assignment(cls, issue: Issue, number: int, by: User, at: datetime) -> Self:
        """One that came with the issue is the same request as a mention in its opening text."""
        with_opening = by.id == issue.user.id and (at - issue.created_at).total_seconds() <= 5
        return cls(
            kind=Kind.ASSIGNMENT,
            number=number,
            issue=issue.number,
            source=Authored(id=number, user=by, body=TAKE_IT_ON, html_url=issue.html_url),
            made_at=at,
            updated_at=at,
            subject=cls.opening(issue).subject if with_opening else None,
        )

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.number}"

    @property
    def order(self) -> tuple[datetime, int, int]:
        return order_of(self.id, self.made_at)

    def saying(self, body: str) -> Self:
        return replace(self, source=self.source.model_copy(update={"body": body}))


def order_of(message_id: str, made_at: datetime) -> tuple[datetime, int, int]:
    kind, _, number = message_id.partition(":")
    return made_at, list(Kind).index(Kind(kind)), int(number)


def hunk_id(comment_id: str) -> str:
    """The id under which a history has the lines that a comment on a diff is about."""
    return f"hunk-of-{comment_id}"


def to_message(writing: Writing, words: incoming.Words, channel: str, me: User) -> Message:
    source, ours = writing.source, writing.source.user.id == me.id
    text = words.text.replace(JOINER, "") if ours else words.text
    ref: dict[str, Any] = {"at": writing.made_at.isoformat()}
    if isinstance(source, DiffComment):
        ref |= {"root": source.in_reply_to_id or source.id, "url": source.html_url}
    return Message(
        channel=channel,
        thread=str(writing.issue),
        message_id=writing.id,
        sender=str(source.user.id),
        sender_name=source.user.login,
        text=text,
        made_at=writing.made_at,
        url=source.html_url,
        addressed=words.addressed or writing.kind is Kind.ASSIGNMENT,
        from_bot=source.user.is_bot
        or bool(source.performed_via_github_app or source.original_author),
        ours=ours,
        attachments=tuple(Attachment(a.name, a.size, {"uuid": a.uuid}) for a in source.assets),
        ref=ref,
        subject=writing.subject,
        editors=writing.editors,
        to_other=words.to_other,
        reply_to=hunk_id(writing.id) if isinstance(source, DiffComment) else None,
    )


def to_events(writing: Writing, message: Message) -> list[Message | Edit]:
    """What the feed says of a writing: its message, and then its edit if it has had one."""
    if writing.kind is Kind.OPENING and message.addressed and not message.text:
        message = replace(message, text=TAKE_IT_ON)
    if writing.edited_at is None:
        return [message]
    at = max(writing.edited_at, writing.made_at)
    editor = writing.editors[0] if writing.editors else message.sender
    edit = Edit(
        channel=message.channel,
        message_id=message.message_id,
        editor=None if editor == UNKNOWN_EDITOR else editor,
        text=message.text,
        made_at=at,
    )
    # The edit may be what added the mention.
    return [replace(message, made_at=at) if message.addressed else message, edit]

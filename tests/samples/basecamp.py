"""Feed Basecamp's published example payloads to the adapter, and fail if any is misread.

    python -m tests.samples.basecamp FOLDER

They come from the basecamp-sdk and bc-api repositories, and are not kept in this project.
"""

import asyncio
import json
import sys
import tempfile
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path

import respx

from connector.chats.basecamp import asking
from connector.chats.basecamp.api import Api, Rejected
from connector.chats.basecamp.payloads import (
    Boost,
    Change,
    Member,
    Ping,
    Project,
    Recording,
    Stored,
    Ticket,
)
from connector.chats.basecamp.polling import fetch_page
from connector.chats.basecamp.reading import as_message
from connector.chats.basecamp.settings import BasecampSettings
from connector.chats.basecamp.signin import sign_in
from connector.chats.basecamp.sources import Source
from connector.clock import Clock
from connector.ports.http import Pause
from connector.testing import MemoryNotes

ME = "1049715915"  # whom the example comment mentions
SETTINGS = BasecampSettings(account=999, token="example", base_url="http://127.0.0.1")


def poll(body, *, inbox, status=200):
    """Through the SDK, with the payload as the answer. A refusal gives its status."""
    source = Source(inbox, ME)

    async def fetch():
        token = sign_in(SETTINGS, MemoryNotes(), Clock(), Path(tempfile.gettempdir()))
        async with aclosing(Api(SETTINGS, token, Pause(Clock()))) as api:
            return await fetch_page(api, source, since="0")

    with respx.mock() as http:
        http.route().respond(status, json=body)
        try:
            page = asyncio.run(fetch())
        except Rejected as error:
            return error.status
    rows = [source.read(row) for row in page.rows]
    seen = [(r.number, r.event.id, r.reason or r.event.performed_by_id) for r in rows]
    return seen, page.position, bool(page.next)


def feed(status=200):
    return lambda body: poll(body, inbox=False, status=status)


def inbox(status=200):
    return lambda body: poll(body, inbox=True, status=status)


def pushed(body):
    pointer = Source(False, ME).read(body).as_pointer(Clock().now())
    return pointer.channel, pointer.message_id, pointer.sender, pointer.made_at


def said(body):
    recording = Recording.read(body)
    message = as_message(recording, ME)
    files = [(file.name, file.size) for file in message.attachments]
    return message.thread, message.text, asking.mentions(recording, None, ME), files


# Each file's reader, and what it should make of the file.
EXPECTED = {
    "events_page": (
        feed(),
        (
            [
                (1071915468, 1071915468, None),
                (1071915470, 1071915470, "1049715999"),
                (1071915471, 1071915471, None),
                (1071915472, 1071915472, None),
            ],
            "posAAA",
            True,
        ),
    ),
    "events_page_end": (feed(), ([], "posEND", False)),
    "events_400_invalid_filter": (feed(400), 400),
    "events_409_filter_mismatch": (feed(409), 409),
    "events_410_gone": (feed(410), 410),
    "error_403_agent_not_permitted": (feed(403), 403),
    "inbox_page": (
        inbox(),
        ([(991, 1071915468, "mentioned"), (992, 1071915468, "assigned")], "inboxPos", False),
    ),
    "inbox_page_with_next": (inbox(), ([(993, 1071915471, "pinged")], "inboxPosAAA", True)),
    "inbox_400_invalid_position": (inbox(400), 400),
    "inbox_410_gone": (inbox(410), 410),
    "live_event_message": (
        pushed,
        ("2085958499", "1071915468", "1049715945", datetime(2026, 7, 14, 6, 10, 0, 159000, UTC)),
    ),
    "comment_with_mention": (
        said,
        (
            "1069479351",
            "can you take this one?",
            True,
            [("celebration.png", 284111), ("notes.pdf", 1048576)],
        ),
    ),
    "chat_line_text": (said, ("campfire:1069479345", "Hello everyone!", False, [])),
    "chat_line_rich_text": (said, ("campfire:1069478985", "**Hello** from the API", False, [])),
    "chat_line_upload": (
        said,
        ("campfire:1069479345", "", False, [("quarterly-report.pdf", 1048576)]),
    ),
    "recording_events": (
        lambda body: [Change.read(row).assigns("1049715923") for row in body],
        [False, True, False],
    ),
    "person": (Member.read, Member(id=ME, name="Victor Cooper", personable_type="User")),
    "ping": (lambda body: [p.id for p in Ping.read(body).people], [ME, "1049715916"]),
    "project_with_dock": (lambda body: Project.read(body).campfire_id, 1069479341),
    "boost": (lambda body: Boost.read(body).booster.id, "1049715914"),
    "attachment_created": (lambda body: Stored.read(body).attachable_sgid[:6], "BAh2CE"),
    "stream_ticket": (lambda body: Ticket.read(body).url[:12], "wss://cable."),
}


def main(folder):
    misread = 0
    for name, (read, expected) in EXPECTED.items():
        try:
            found = read(json.loads((folder / f"{name}.json").read_bytes()))
        except Exception as error:
            found = error
        if found != expected:
            misread += 1
            print(f"{name}.json: expected {expected!r}, found {found!r}", file=sys.stderr)
    print(f"{len(EXPECTED) - misread} of {len(EXPECTED)} Basecamp payloads read correctly")
    return 1 if misread else 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m tests.samples.basecamp FOLDER")
    sys.exit(main(Path(sys.argv[1])))

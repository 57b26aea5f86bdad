"""Feed Slack's published sample payloads to our parsers: `python -m tests.samples.slack FOLDER`.

The samples come from Slack's SDKs and API specification, and are not part of this project.
"""

import json
import sys
from pathlib import Path

from connector.chats.slack.api import Identity
from connector.chats.slack.incoming import to_message
from connector.chats.slack.payloads import Posted, parse_event, parse_message
from connector.chats.slack.people import to_person
from connector.ports import Person
from connector.rules.message import Withdrawal


def message(posted, bot="U0BOT"):
    return to_message(posted, Identity(bot), {}) if isinstance(posted, Posted) else posted


def event(*fields, bot="U0BOT"):
    def read(sample):
        found = message(parse_event(sample.get("payload", sample)), bot)
        return tuple(getattr(found, name) for name in fields) if fields else found

    return read


def page(sample):
    found = [message(parse_message(raw, "C1")) for raw in sample["messages"]]
    return [(m.thread, m.opens_thread) for m in found]


def attachment(sample):
    (file,) = event()(sample).attachments
    return file.name, file.size, file.ref["url"].endswith("/download/file.png")


def catalogue(sample):
    """It has every field that a mention can have, all blank."""
    filled = {"channel": "C1", "ts": "1.000001", "user": "U1", "text": "<@U0BOT> hi"}
    return event("addressed", "from_bot")({"event": sample["event"] | filled})


pair = event("channel", "message_id", "sender", "addressed", "text", bot="U111")
author = event("sender", "sender_name", "from_bot")
CHECKS = {
    "socket_app_mention": (pair, ("C111", "1610241741.000200", "U222", True, "")),
    "socket_message": (pair, ("C111", "1610241741.000200", "U222", True, "Hi here!")),
    "event_bot_app_message": (author, ("B999", "other-app", True)),
    "event_bot_message_classic": (author, ("B888", "classic-bot", True)),
    "event_file_share": (attachment, ("file.png", 92582, True)),
    "event_message_changed": (
        event("message_id", "text"),
        ("1665102338.901939", "updated message"),
    ),
    "event_message_deleted": (event(), Withdrawal("C111", "1665368619.804829")),
    "event_thread_broadcast": (event("thread", "opens_thread"), ("1633663824.000500", False)),
    "api_conversations_history": (page, [("1512085950.000216", True), ("1512104434.000490", True)]),
    "api_conversations_replies": (page, [("1482960137.003543", n == 0) for n in range(4)]),
    "shape_app_mention": (catalogue, (True, False)),
    "shape_auth_test": (lambda sample: Identity.of(sample).user_id, "U00000000"),
    "shape_users_info": (lambda sample: to_person(sample["user"]), Person(*["U00000000"] * 2)),
}


def main(folder):
    misread = 0
    for name, (read, expected) in CHECKS.items():
        try:
            found = read(json.loads((folder / f"{name}.json").read_bytes()))
        except Exception as error:
            found = error
        if found != expected:
            misread += 1
            print(f"{name}: expected {expected!r}, found {found!r}")
    print(f"{len(CHECKS) - misread} of {len(CHECKS)} samples read correctly")
    return 1 if misread else 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m tests.samples.slack FOLDER")
    sys.exit(main(Path(sys.argv[1])))

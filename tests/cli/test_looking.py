"""`why`, `requests`, `spend`, `status` and the log, on a ledger that no run holds."""

import json
from contextlib import closing, nullcontext
from datetime import timedelta

import pytest
import sqlalchemy as sa
import structlog
from typer.testing import CliRunner

from connector import logs
from connector.cli import build_app, inspect, spend, why
from connector.errors import ConnectorError
from connector.ledger import schema
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Event
from connector.ledger.tables import channels, feeds
from connector.pipeline import cleanup
from connector.pipeline.intake import feed
from connector.rules.outcome import Answer, Usage
from connector.rules.passing_over import CAP
from connector.rules.secrets import Secrets


@pytest.fixture
def command(steps, monkeypatch):
    for module in (inspect, spend, why):
        monkeypatch.setattr(module, "open_ledger", lambda *_: nullcontext(steps.ledger))
    steps.do(channels.record, "team", {"general": "#Dev"})

    def run(*args):
        done = CliRunner().invoke(build_app(args[0]), [*map(str, args)], catch_exceptions=False)
        return done.stdout

    return run


def overhear(steps, text="a secret", **more):
    message = steps.message(text, thread="t", addressed=False, **more)
    steps.hear(message)
    return message


def recorded(steps):
    return steps.do(lambda tx: tx.execute(sa.select(schema.passed_over)).all())


def test_why_names_the_rule_that_passed_over_a_message(steps, command):
    steps.mention(thread="t")
    heard = {"takes no follow-ups": overhear(steps)}
    steps.start(follow_ups=frozenset({"team"}))
    heard |= {
        "before the thread's first request": overhear(steps, ago=60),
        "a mention of someone else": overhear(steps, to_other=True),
        "came from a bot": overhear(steps, by="ci", from_bot=True),
        "not allowed": overhear(steps, by="eve"),
        "not alone": overhear(steps, by="ben"),
    }
    steps.hear(heard["takes no follow-ups"], steps.message(addressed=False))

    for rule, message in heard.items():
        assert rule in command("why", message.message_id)
    assert len(recorded(steps)) == len(heard)
    assert "secret" not in str(recorded(steps))


async def test_a_strangers_flood_is_capped_and_retention_removes_it(steps, command):
    steps.mention(thread="t")
    flood = [steps.message(by=f"eve{n}", thread="t", addressed=False) for n in range(CAP + 5)]
    steps.hear(*flood, flood[0])
    steps.clock.advance(60)
    later = overhear(steps, by="ben")

    assert len(recorded(steps)) == CAP + 1
    with closing(AsyncLedger(steps.ledger)) as ledger:
        await cleanup.purge(ledger, timedelta(seconds=1))
    assert [row.message_id for row in recorded(steps)] == [later.message_id]
    with pytest.raises(ConnectorError, match="no record of that message"):
        command("why", flood[0].message_id)


def test_why_finds_a_request_by_its_message_and_a_number_stays_a_requests(steps, command):
    steps.mention("first", message_id="2", url="https://chat.example/m/2")
    steps.mention("second", message_id="77")
    steps.do(feeds.add_skipped, "team", "general", "odd", "it has no sender")

    for reference in ("1", "#1", "team:2", " <https://chat.example/m/2> "):
        assert "> first" in command("why", reference)
    assert "> second" in command("why", 2)
    assert "it has no sender" in command("why", "odd")
    with pytest.raises(ConnectorError, match="write team:77"):
        command("why", 77)


MATRIX = "$a-B_c", "https://matrix.to/#/!r:hs/$a-B_c"
SLACK = "1712345678.000200", "https://acme.slack.com/archives/C1/p1712345678000200"
DISCORD = "33", "https://discord.com/channels/11/22/33"
PROJECT, HUB, TEA = (
    "https://3.basecamp.com/1/buckets/2",
    "https://github.com/a/b",
    "https://h/x/a/b",
)


@pytest.mark.parametrize("ledger", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("chat", "message_id", "url", "copied"),
    [
        ("matrix", *MATRIX, "https://matrix.to/#/!r:hs/$a-B_c?via=hs&via=other"),
        ("matrix", *MATRIX, "https://matrix.to/#/%23dev%3Ahs/%24a-B_c"),
        ("matrix", *MATRIX, "https://app.element.io/#/room/#dev:hs/$a-B_c"),
        ("matrix", *MATRIX, "matrix:roomid/r:hs/e/a-B_c?via=hs"),
        ("slack", *SLACK, f"{SLACK[1]}?thread_ts=1712345600.000100&cid=C1"),
        ("discord", *DISCORD, "https://ptb.discordapp.com/channels/@me/22/33"),
        ("discord", *DISCORD, "22-33"),
        (
            "basecamp",
            "9",
            f"{PROJECT}/todos/3#__recording_4",
            "https://app.basecamp.com/1/buckets/2/todos/3#__recording_4",
        ),
        ("basecamp", "9", f"{PROJECT}/chats/3/lines/4", f"{PROJECT}/chats/3@4"),
        ("basecamp", "9", f"{PROJECT}/todos/3", f"{PROJECT}/todos/3?from=mail"),
        ("github", "issue:3", f"{HUB}/issues/3", f"{HUB}/issues/3#issue-2233445566"),
        ("github", "comment:4", f"{HUB}/pull/3#issuecomment-4", f"{HUB}/issues/3?x#issuecomment-4"),
        ("github", "diff:4", f"{HUB}/pull/3#discussion_r4", f"{HUB}/pull/3/files/abc#r4"),
        ("gitea", "diff:4", f"{TEA}/pulls/3#issuecomment-4", f"{TEA}/pulls/3/files#issuecomment-4"),
    ],
)
def test_why_takes_a_link_as_clients_copy_it(steps, command, chat, message_id, url, copied):
    steps.start(served={chat: []})
    said = [
        steps.message("this one", message_id=message_id, url=url),
        steps.message("a neighbour", message_id=f"{message_id}1", url=f"{url}1"),
        steps.message("a comment under it", url=f"{url.partition('#')[0]}#issuecomment-8"),
    ]
    steps.do(feed.record, chat, said)

    assert [line for line in command("why", copied).split("\n") if "> " in line] == ["> this one"]


def test_requests_filters_and_leaves_commands_to_all_and_json(steps, command):
    steps.mention("one")
    steps.mention("two", by="ben", sender_name="Bén Ode", channel="c2")
    steps.mention("three", by="eve", sender_name="ben")
    steps.mention("help")

    def numbers(*flags):
        return [int(line.split()[0]) for line in command("requests", *flags).splitlines()]

    assert (numbers(), numbers("--all"), numbers("--last", 2)) == ([1, 2, 3], [1, 2, 3, 4], [2, 3])
    for person in ("ben", "team:ben", "@BÉN ode"):
        assert numbers("--from", person) == [2]
    for channel in ("dev", "#Dev", "team:general"):
        assert numbers("--channel", channel) == [1, 3]
    assert numbers("--channel", "nowhere") == numbers("--from", "nobody") == []
    assert "ben (team:eve) #Dev three" in " ".join(command("requests", "--last", 1).split())
    lines = command("requests", "--json", "--from", "ana", "--last", 1).splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["help"]


def test_spend_is_added_up_by_person_channel_and_day(steps, command):
    assert "No agent has reported" in command("spend")
    for by, cost in (("ana", 1.5), ("ben", 0.25)):
        steps.clock.advance(86_400)
        steps.finish(steps.begin(steps.mention(by=by)), Answer("done", usage=Usage(10, 2, cost)))

    lines = [" ".join(line.split()) for line in command("spend").splitlines()]
    assert {"$1.50 1 10 2 Ana (team:ana)", "$1.75 2 20 4 #Dev (team:general)"} < {*lines}
    today = json.loads(command("spend", "--days", 1, "--json"))
    figures = {"requests": 1, "input_tokens": 10, "output_tokens": 2, "cost": 0.25}
    assert today["people"] == [{"person": "team:ben", "name": "Ben", **figures}]
    assert today["days"] == [{"day": "2026-01-07", **figures}]


def test_while_down_a_turn_is_called_interrupted_and_channels_have_names(steps, command):
    steps.begin(steps.mention())
    steps.mention(by="eve")
    steps.do(feeds.set_channel_error, "team", "general", "forbidden")

    status = command("status")
    assert "1 interrupted" in status and "1 running" not in status
    assert "cannot read the channel #Dev" in status and "1 not allowed" in status
    assert json.loads(command("status", "--json"))["counts"]["running"] == 1
    assert "It was interrupted" in command("why", 1)
    assert "in #Dev (team:general)" in command("why", 1)
    assert "Closed: not allowed" in command("why", 2)
    assert " interrupted " in command("requests")


def test_the_log_gives_names_and_escapes_once(steps, capsys, monkeypatch):
    monkeypatch.setitem(logs.channel_names, "team:general", "#Dev")
    monkeypatch.setattr(logs, "log", structlog.get_logger())
    monkeypatch.setattr(logs.logging, "basicConfig", lambda **_: None)
    request, before = steps.mention(sender_name="Ana Li"), structlog.get_config()
    try:
        logs.configure(as_json=False, verbose=False, secrets=Secrets())
        logs.log_event(Event(request, "admitted", "two\nlines \x1b[2J"))
    finally:
        structlog.configure(**before)

    said = r"sender_name='Ana Li' channel_name=#Dev detail='two\nlines \x1b[2J'"
    assert capsys.readouterr().err.endswith(f"{said}\n")

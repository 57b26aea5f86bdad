from datetime import timedelta

import pytest

from connector.pipeline.conversation.commands import HANDLERS
from connector.ports.markup import to_html
from connector.reports.history import CLOSED
from connector.rules import asking, wording
from connector.rules.command import COMMANDS, help_text, read_command
from connector.rules.question import Decision, Option, Question, read_plain_reply
from connector.rules.request import Closing, Reason
from connector.rules.units import parse_duration, parse_size

COLOURS = (Option("Red"), Option("No, thanks"), Option("Blue"))


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("90s", 90), ("4h", 14400), ("1h30m", 5400), (" 1H 30M ", 5400), (90, 90), ("0.5", 0.5)],
)
def test_durations(written, seconds):
    assert parse_duration(written) == timedelta(seconds=seconds)


@pytest.mark.parametrize("written", ["", "soon", "-1", "4 hours", "h", True, "9" * 11 + "d", "inf"])
def test_what_is_no_duration(written):
    with pytest.raises(ValueError, match=r"duration|too long"):
        parse_duration(written)


def test_sizes():
    assert [*map(parse_size, ["100kB", "25 mb", "4GiB", 7])] == [10**5, 25 * 10**6, 2**32, 7]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/1on1", ("1on1", "")),
        ("1ON1  off", ("1on1", "off")),
        ("`new`", ("new", "")),
        ("new feature", None),
        ("1on1 with me", None),
        ("please stop", None),
        ("/model opus", ("model", "opus")),
        ("model the data", None),
    ],
)
def test_a_command_is_the_whole_message(text, command):
    given = read_command(text)
    assert (given and (given.command.name, given.argument)) == command


def test_each_command_has_a_handler_and_a_line_in_the_help():
    at_once = {command.name for command in COMMANDS if not (command.queued or command.needs)}
    assert HANDLERS.keys() == at_once | {"model", "plan"}
    assert "- `1on1 [off]`: lock this thread" in help_text()
    assert help_text(to_an_admin=True).count("\n- ") == len(COMMANDS)


@pytest.mark.parametrize(
    ("question", "text", "decision"),
    [
        (Question("?"), "yes, but only the tests", None),
        (Question("?"), "always", Decision(True)),
        (Question("?", rule="r"), "Always!", Decision(True, always=True)),
        (Question("?", options=COLOURS), "yes", None),
        (Question("?", options=COLOURS), "3", Decision(True, ("Blue",))),
        (Question("?", options=COLOURS), "no, thanks", Decision(True, ("No, thanks",))),
        (Question("?", options=COLOURS), "1, 3", None),
        (Question("?", options=COLOURS, multiple=True), "1, blue", Decision(True, ("Red", "Blue"))),
    ],
)
def test_replies(question, text, decision):
    assert read_plain_reply(question, text) == decision


def test_a_question_shows_its_command_to_the_letter():
    asked = Question("Run *this*?", "echo '```\n# [hidden](x)'", rule="Bash(`x`)")
    html = to_html(asking.text(asked))
    assert "<pre><code>echo '```\n# [hidden](x)'\n</code></pre>" in html.replace("&#x27;", "'")
    assert "Run *this*?" in html and "<code>Bash(`x`)</code>" in html


def test_a_long_draft_keeps_its_end_and_its_code_block():
    html = to_html(wording.draft("Intro\n```\n" + "line\n" * 5000 + "last", "Bash"))
    assert len(html) < 4000
    assert "last\n</code></pre>" in html and "<em>Working:</em>" in html


def test_a_draft_shows_no_part_of_a_key_at_either_end():
    key = "sk-" + "x" * 40
    assert "xx" not in wording.draft(f"{key} {'. ' * 1480} {key[:30]}", None)


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_words_for_the_thread_and_for_the_operator(reason):
    assert wording.closed(Closing(reason, "{x}.")).endswith(".")
    assert CLOSED[reason].format(advice="", id=1, chat="c", detail="d").endswith(".")

"""Grants: `allow` and `disallow` in chat, and what a refused person is told."""

import pytest

from connector.ledger.tables import grants
from connector.pipeline import access
from connector.rules import asking, wording
from connector.rules.command import read_command
from connector.rules.post import Kind
from tests.support.steps import allow


@pytest.fixture
def steps(steps):
    steps.start(admins=allow("ana", "eve"), allow_from="`team.toml`")
    return steps


def test_an_admins_grant_lasts_until_it_is_taken_back_which_stops_the_turn(steps):
    assert steps.fate(steps.mention(by="eve")) == "not_allowed"

    said = steps.mention("Allow @Eve van Dyk.", mentions=("eve",)).answer
    steps.start()
    turn = steps.begin(steps.mention(by="eve"))

    assert said == "Eve (`eve`) may now ask."
    assert steps.do(grants.every)["team:eve"].by == "team:ana"
    assert steps.fate(steps.mention(by="ben")) == "queued"
    steps.mention("disallow team:eve")
    assert steps.fate(turn.request) == steps.fate(steps.mention(by="eve")) == "not_allowed"


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("allow @Eve", {}),  # only a display name
        ("allow @Eve", {"mentions": ("mallory",), "reply_to": "m0"}),
        ("allow", {}),
    ],
)
def test_nobody_is_let_in_unless_it_is_certain_who_is_meant(steps, text, more):
    assert steps.mention(text, **more).answer == wording.WHOM
    assert steps.do(grants.every) == {}


def test_a_replys_unseen_mention_is_not_let_in_with_a_link(steps):
    steps.mention("allow [Eve](https://chat.example/eve)", mentions=("eve", "zed"), reply_to="m0")
    assert list(steps.do(grants.every)) == ["team:eve"]


@pytest.mark.parametrize(
    "text", ["allow @ben to deploy", "allow empty names", "disallow\nall of it"]
)
def test_a_sentence_is_a_request(text):
    assert read_command(text) is None


def test_a_grant_makes_no_admin_or_approver_admits_no_bot_and_opens_no_narrowed_channel(steps):
    steps.start(approvers=allow("eve", "ben"), channel_allow={"team:ops": ["team:ana"]})
    steps.mention(by="ci", from_bot=True)

    assert "list of its own" in steps.mention("allow eve", channel="ops").answer
    assert "is a bot" in steps.mention("allow ci").answer
    for sender in ("eve", "ben"):
        assert steps.mention("allow zed", by=sender).answer.startswith("Only Ana can")
    assert steps.fate(steps.mention(by="eve", channel="ops")) == "not_allowed"
    assert steps.fate(steps.mention(by="eve", from_bot=True)) == "from_bot"
    request = steps.mention(by="eve")
    assert steps.do(lambda tx: asking.deciders(request, tx.policy)) == ["ben"]
    assert list(steps.do(grants.every)) == ["team:eve"]


def test_disallow_names_the_file_for_someone_in_it(steps):
    assert "allowed by `team.toml`" in steps.mention("disallow ben").answer
    assert steps.fate(steps.mention(by="ben")) == "queued"


def test_a_run_with_the_flag_keeps_grants_but_ignores_them(steps):
    steps.start(ignores_grants=True)

    assert "ignores all grants" in steps.do(access.allow, "team:eve", "the operator")
    assert steps.fate(steps.mention(by="eve")) == "not_allowed"
    steps.start(ignores_grants=False)
    assert steps.fate(steps.mention(by="eve")) == "queued"


def test_a_refused_person_is_told_once_ever_and_a_bot_never(steps):
    steps.mention("help")
    steps.start(tell_refused=True)
    for more in ({"by": "ci", "from_bot": True}, {"by": "zed"}, {"authors": ("yan",)}):
        steps.mention(**more)
    steps.start()
    steps.mention(by="zed")

    (told,) = steps.posts(Kind.REMARK)
    assert (told.sender, told.text) == ("zed", wording.whom_to_ask(["Ana"]))

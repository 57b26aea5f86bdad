import pytest

from connector.rules.question import Question, read_reply

RUN = Question("Run this command?", "make", rule="Bash(make)")


@pytest.mark.parametrize(
    "reply",
    [
        "yes please",
        "OK.",
        "go ahead!",
        "👍🏿",
        ":+1::skin-tone-3:",
        ", yes, thanks",
        " Sure, do it… ",
    ],
)
def test_an_everyday_yes_approves_this_once(reply):
    decision = read_reply(RUN, reply)
    assert (decision.granted, decision.always) == (True, False)


@pytest.mark.parametrize(
    "reply",
    ["ok?", "yes, but only staging", "yes if it passes", "not ok", "please", "~yes~", "yes no"],
)
def test_anything_else_refuses_and_reaches_the_agent(reply):
    decision = read_reply(RUN, reply)
    assert (decision.granted, decision.words) == (False, reply)
    assert reply in decision.why
